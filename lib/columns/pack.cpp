#include "columns/pack.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace inlet {
namespace {

bool packs_offsets(const Type& type) { return type.width() == 0 && type.id != TypeId::structure; }

void require_packed(bool condition) {
  if (!condition) throw Error(ErrorKind::data, "stored columns are damaged");
}

const char* take_packed(std::string_view& in, uint64_t count, size_t width) {
  require_packed(count <= in.size() / width);
  const char* start = in.data();
  in.remove_prefix(count * width);
  return start;
}

void take_column(std::string_view& in, Column& column) {
  const char* head = take_packed(in, 3, sizeof(uint64_t));
  const auto rows = load<uint64_t>(head);
  const auto bytes = load<uint64_t>(head + 8);
  const auto nulls = load<uint64_t>(head + 16);
  require_packed(rows <= INT32_MAX);
  column.data().append({take_packed(in, bytes, 1), bytes});
  size_t inner = rows;
  if (packs_offsets(column.type())) {
    const char* offsets = take_packed(in, rows, sizeof(uint32_t));
    std::memcpy(column.extend_offsets(rows), offsets, rows * sizeof(uint32_t));
    require_packed(std::ranges::is_sorted(column.offsets()));
    inner = column.offsets().back();
  } else {
    // This only counts the rows, so it serves values of a fixed width too.
    column.end_struct(rows);
  }
  require_packed(bytes == (column.type().is_bytes() ? inner : rows * column.type().width()));
  const char* null_rows = take_packed(in, nulls, sizeof(uint32_t));
  for (Column& child : column.children()) {
    take_column(in, child);
    require_packed(child.size() == inner);
  }
  for (uint64_t i = 0; i < nulls; ++i) {
    const auto row = load<uint32_t>(null_rows + i * sizeof(uint32_t));
    require_packed(row < rows);
    column.set_null(row);
  }
}

}  // namespace

void pack(const Column& column, Buffer& out) {
  out.push<uint64_t>(column.size());
  out.push<uint64_t>(column.data().size());
  out.push<uint64_t>(column.null_count());
  out.append(column.data().view());
  if (packs_offsets(column.type())) {
    out.append(
        {reinterpret_cast<const char*>(column.offsets().data() + 1), column.size() * sizeof(uint32_t)});
  }
  for (uint32_t row = 0; column.null_count() > 0 && row < column.size(); ++row) {
    if (column.is_null(row)) out.push(row);
  }
  for (const Column& child : column.children()) pack(child, out);
}

void unpack(std::string_view bytes, Column& column) { take_column(bytes, column); }

void unpack(std::string_view bytes, Batch& batch) {
  for (Column& column : batch.columns) {
    take_column(bytes, column);
    require_packed(column.size() == batch.rows());
  }
}

}  // namespace inlet
