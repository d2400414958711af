#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/time.h"
#include "connectors/sqlserver/dblib/handle.h"
#include "connectors/sqlserver/transport.h"

namespace inlet::sqlserver::dblib {

/// db-lib counts days from 1900.
constexpr int32_t days_to_1970 = 25'567;

/// The bytes of a DBNUMERIC's magnitude, which is big-endian and follows its sign.
constexpr size_t magnitude_bytes(int precision) {
  // The bits of 10^precision.
  return (static_cast<size_t>(precision) * 3'321'929 / 1'000'000 + 8) / 8;
}

/// The header has no name for it.
constexpr int guid_type = 36;

Wire wire_of(int type);
/// Takes a value as db-lib holds it. False for text and bytes, which need no decoding.
bool decode_fixed(int type, const BYTE* data, Cell& cell);

/// The process outlives the copy.
std::unique_ptr<BulkCopy> start_bulk_copy(DBPROCESS* process, const std::string& table,
                                          const CancelToken& cancel);

}  // namespace inlet::sqlserver::dblib
