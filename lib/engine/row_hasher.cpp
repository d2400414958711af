#include "engine/row_hasher.h"

#include <xxhash.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "columns/cast.h"
#include "columns/serialize.h"

namespace inlet {

std::vector<HashedColumn> identifying_columns(const Schema& schema, std::vector<std::string> key,
                                              const std::string& watermark) {
  if (key.empty()) key = names_of(schema);
  key.push_back(watermark);
  std::vector<HashedColumn> columns;
  for (const Field& field : schema) {
    if (std::count(key.begin(), key.end(), field.name) > 0)
      columns.push_back({field.name, to_string(field.type)});
  }
  return columns;
}

std::optional<RowHasher> RowHasher::over(const Schema& schema, const std::vector<HashedColumn>& columns) {
  RowHasher hasher;
  for (const HashedColumn& column : columns) {
    const std::optional<size_t> index = find_field(schema, column.name);
    if (!index) return std::nullopt;
    Input& input = hasher.inputs_.emplace_back(Input{*index, std::nullopt});
    if (to_string(schema[*index].type) == column.type) continue;
    input.former_type = parse_type(column.type);
    if (!input.former_type || !can_cast(schema[*index].type, *input.former_type)) return std::nullopt;
  }
  return hasher;
}

std::vector<RowHash> RowHasher::hash(const Batch& batch, std::span<const uint32_t> rows) const {
  std::vector<RowHash> hashes;
  if (rows.empty()) return hashes;
  std::deque<Column> converted;
  std::vector<const Column*> columns;
  for (const Input& input : inputs_) {
    if (input.former_type) cast(batch.columns[input.index], converted.emplace_back(*input.former_type));
    columns.push_back(input.former_type ? &converted.back() : &batch.columns[input.index]);
  }
  hashes.reserve(rows.size());
  Buffer bytes;
  for (const uint32_t row : rows) {
    bytes.clear();
    for (const Column* column : columns) serialize(bytes, *column, row);
    hashes.push_back(hash_bytes(bytes.view()));
  }
  return hashes;
}

std::vector<RowHash> RowHasher::hash(const Batch& batch) const {
  std::vector<uint32_t> rows(batch.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return hash(batch, rows);
}

RowHash hash_bytes(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

}  // namespace inlet
