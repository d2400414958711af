#include "columns/pack.h"

#include <cstring>
#include <utility>

namespace inlet {
namespace {

bool packs_offsets(const Type& type) { return type.width() == 0 && type.id != TypeId::structure; }

const char* take_packed(const char*& in, size_t count) { return std::exchange(in, in + count); }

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

void unpack(const char*& in, Column& column) {
  const auto rows = load<uint64_t>(take_packed(in, 8));
  const auto bytes = load<uint64_t>(take_packed(in, 8));
  const auto nulls = load<uint64_t>(take_packed(in, 8));
  column.data().append({take_packed(in, bytes), bytes});
  if (packs_offsets(column.type())) {
    std::memcpy(column.extend_offsets(rows), take_packed(in, rows * sizeof(uint32_t)),
                rows * sizeof(uint32_t));
  } else {
    // This only counts the rows, so it serves values of a fixed width too.
    column.end_struct(rows);
  }
  for (uint64_t i = 0; i < nulls; ++i) column.set_null(load<uint32_t>(take_packed(in, 4)));
  for (Column& child : column.children()) unpack(in, child);
}

}  // namespace inlet
