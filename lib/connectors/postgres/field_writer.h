#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/buffer.h"

namespace inlet::postgres {

/// Writes the fields that codec.h reads, into room that is known to be enough.
struct FieldWriter {
  template <class T>
  void put(T value) {
    const T swapped = load_big_endian<T>(&value);
    std::memcpy(at, &swapped, sizeof value);
    at += sizeof value;
  }

  void put_null() { put<int32_t>(-1); }
  /// Returns where the field's bytes go.
  char* start_field(size_t size) {
    put(static_cast<uint32_t>(size));
    return std::exchange(at, at + size);
  }
  template <class T>
  void put_number(T value) {
    put<int32_t>(sizeof value);
    put(value);
  }
  void put_bytes(std::string_view bytes) { bytes.copy(start_field(bytes.size()), bytes.size()); }

  char* at;
};

}  // namespace inlet::postgres
