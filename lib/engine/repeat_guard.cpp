#include "engine/repeat_guard.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "engine/stored_rows.h"

namespace inlet {
namespace {

/// Bounds what joining a large table costs.
constexpr uint64_t rows_compared_max = 200'000;

}  // namespace

RepeatGuard::RepeatGuard(const PassInput& input) {
  StoredRows table(input.open, input.schema, input.context.cancel);
  const std::vector<HashedColumn> columns = identifying_columns(table.schema(), {}, "");
  const RowHasher hasher = *RowHasher::over(table.schema(), columns);
  RowSetBuilder rows;
  table.scan([&](const Batch& batch) {
    rows.add(hasher.hash(batch));
    rows_stored_ += batch.rows();
    return rows_stored_ < rows_compared_max;
  });
  stored_.emplace(rows.finish().get());
  hasher_ = RowHasher::over(input.schema, columns);
}

void RepeatGuard::see(const Batch& batch) {
  rows_seen_ += batch.rows();
  for (const RowHash hash : hasher_->hash(batch)) rows_found_ += stored_->take(hash) ? 1 : 0;
}

void RepeatGuard::check(std::string_view remedy) const {
  if (2 * rows_found_ <= std::min<uint64_t>(rows_seen_, rows_stored_)) return;
  throw Error(ErrorKind::destination,
              fmt::format("the destination already has {} of this first load, from another task",
                          count_of(rows_found_, "row")),
              fmt::format("if the source was renamed or moved, {}; if they are other rows that only look "
                          "alike, pass --allow-duplicates",
                          remedy));
}

}  // namespace inlet
