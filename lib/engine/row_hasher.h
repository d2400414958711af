#pragma once

#include <optional>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "engine/row_set.h"

namespace inlet {

/// A column that identifies rows, and its type when they were hashed.
struct HashedColumn {
  std::string name;
  std::string type;

  bool operator==(const HashedColumn&) const = default;
};

/// The columns that tell rows apart: the key and the watermark, so that a row changed without a new stamp is
/// not appended again; without a key, all of them.
std::vector<HashedColumn> identifying_columns(const Schema& schema, std::vector<std::string> key,
                                              const std::string& watermark);

/// Destinations store these hashes, so the bytes that go into them never change. Thread-safe.
class RowHasher {
 public:
  /// None if the schema has lost one of the columns, or changed its type beyond converting back.
  static std::optional<RowHasher> over(const Schema& schema, const std::vector<HashedColumn>& columns);

  std::vector<RowHash> hash(const Batch& batch, std::span<const uint32_t> rows) const;
  /// Of all its rows.
  std::vector<RowHash> hash(const Batch& batch) const;

 private:
  struct Input {
    size_t index;
    /// The type to hash it in, if it has another now.
    std::optional<Type> former_type;
  };

  std::vector<Input> inputs_;
};

RowHash hash_bytes(std::string_view bytes);

}  // namespace inlet
