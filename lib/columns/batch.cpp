#include "columns/batch.h"

namespace inlet {

Batch::Batch(const Schema& schema) {
  columns.reserve(schema.size());
  for (const Field& field : schema) columns.emplace_back(field.type);
}

size_t Batch::byte_size() const {
  size_t total = 0;
  for (const Column& column : columns) total += column.byte_size();
  return total;
}

void Batch::truncate(size_t rows) {
  for (Column& column : columns) column.truncate(rows);
}

void Batch::keep(std::span<const uint32_t> rows) {
  for (Column& column : columns) {
    Column kept(column.type());
    kept.append_rows(column, rows);
    column = std::move(kept);
  }
}

std::vector<const Column*> Batch::views() const {
  std::vector<const Column*> all;
  all.reserve(columns.size());
  for (const Column& column : columns) all.push_back(&column);
  return all;
}

}  // namespace inlet
