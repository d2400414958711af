#include "engine/row_choice.h"

#include <algorithm>

#include "base/error.h"

namespace inlet {
namespace {

std::optional<RowTest> test_for(const std::string& condition, const Schema& source, std::string_view role) {
  if (condition.empty()) return std::nullopt;
  try {
    return RowTest(Predicate::parse(condition), source);
  } catch (const Error& error) {
    throw error.within(role);
  }
}

std::vector<size_t> spare_columns(const Schema& source, const MappedSchema& mapped, const Merge& merge) {
  std::vector<bool> is_needed(source.size() + mapped.audit.size());
  for (size_t i = 0; i < mapped.fields.size(); ++i) {
    const std::string& name = mapped.fields[i].name;
    if (std::ranges::count(merge.keys, name) + std::ranges::count(merge.order_by, name) > 0 ||
        (merge.history && merge.history->start == name))
      is_needed[mapped.origins[i]] = true;
  }
  std::vector<size_t> spare;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!is_needed[i] && !source[i].type.is_nested()) spare.push_back(i);
  }
  return spare;
}

}  // namespace

RowChoice::RowChoice(const ReadSpec& read, const Schema& source)
    : filter_(test_for(read.filter, source, "the filter")),
      deleted_when_(test_for(read.deleted_when, source, "the condition for deletes")) {}

RowChoice::RowChoice(const PassInput& input, const Pass& pass, const MappedSchema& mapped,
                     const std::optional<Merge>& merge)
    : RowChoice(input.open.task.read, input.schema) {
  if (!merge) return;
  const Task& task = input.open.task;
  has_marks_ = pass.marks_deletes();
  // A primary key comes once in a scan, so into an empty table there is nothing that it could delete.
  const bool starts_empty = pass.overwrites() || !input.destination.has_rows;
  deletes_ = has_marks_ || !starts_empty || !task.write.keys.empty();
  deletes_others_ = deletes_ && task.read.method != ReadMethod::full;
  spare_ = spare_columns(input.schema, mapped, *merge);
}

void RowChoice::blank(Batch& batch, size_t row) const {
  for (const size_t index : spare_) {
    if (!batch.columns[index].is_null(row)) batch.columns[index].set_null(row);
  }
}

std::vector<uint8_t> RowChoice::apply(Batch& batch) const {
  std::vector<uint8_t> deletes(batch.rows());
  if (has_marks_) std::ranges::copy(batch.columns.back().values<uint8_t>(), deletes.begin());
  if (!filter_ && !deleted_when_) return deletes;

  const std::vector<uint8_t> wanted = filter_ ? filter_->run(batch) : std::vector<uint8_t>(batch.rows(), 1);
  const std::vector<uint8_t> gone =
      deleted_when_ ? deleted_when_->run(batch) : std::vector<uint8_t>(batch.rows());
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < deletes.size(); ++row) {
    // The source's own delete may hold only a key, which no condition can judge.
    const bool is_removal = deletes[row] != 0;
    const bool is_unwanted = !is_removal && (wanted[row] == 0 || gone[row] != 0);
    if (is_unwanted && !(gone[row] != 0 ? deletes_ : deletes_others_)) continue;
    if (is_unwanted) blank(batch, row);
    deletes[kept.size()] = is_removal || is_unwanted ? 1 : 0;
    kept.push_back(row);
  }
  if (kept.size() < deletes.size()) batch.keep(kept);
  deletes.resize(kept.size());
  return deletes;
}

}  // namespace inlet
