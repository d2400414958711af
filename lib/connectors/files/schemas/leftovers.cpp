#include "connectors/files/schemas/leftovers.h"

#include "base/text.h"
#include "connectors/files/schemas/partitions.h"

namespace inlet {
namespace {

using Malformed = SchemaOptions::Malformed;

std::string describe(const BadRow& row) { return fault_of(row) + (row.hint.empty() ? "" : "; " + row.hint); }

class LeftoverReader : public BatchReader {
 public:
  LeftoverReader(FileTable& table, const FileSplit& split, const LeftoverPlan& plan, const Origin& origin,
                 const LoadContext& context)
      : table_(table),
        file_(split.file),
        plan_(plan),
        origin_(origin),
        findings_(context.findings),
        caught_(findings_, [this](const BadRow& row) { return catch_row(row); }),
        reader_(table.open(split, {caught_, context.cancel})) {}

  bool read(Batch& batch) override {
    // The inner reader gets the caller's own columns, so that a small file costs no new batch.
    const size_t own = (plan_.has_corrupt_column ? 1 : 0) + (rescues() ? 1 : 0);
    if (own == 0) batch.columns.emplace_back(TypeId::string);
    if (own == 2) batch.columns.pop_back();
    const bool has_more = reader_->read(batch);

    if (own == 0) batch.columns.pop_back();
    if (rescues()) add_file_path(batch.columns.back());
    if (own == 2) batch.columns.emplace(batch.columns.end() - 1, TypeId::string)->append_nulls(batch.rows());
    const bool has_corrupt = !corrupt_.empty();
    for (const std::string& record : std::exchange(corrupt_, {})) append_corrupt(batch, record);
    if (has_corrupt) fill_from_folders(table_, file_, batch);
    return has_more || has_corrupt;
  }

  std::string where(size_t row) override { return reader_->where(row); }

 private:
  bool rescues() const { return !plan_.rescue_column.empty(); }

  bool catch_row(const BadRow& row) {
    const bool has_place = plan_.has_corrupt_column || rescues();
    if (plan_.malformed == Malformed::fail) {
      findings_.reject(row);
    } else if (plan_.malformed == Malformed::keep && has_place && is_utf8(row.raw)) {
      const std::string& column = plan_.has_corrupt_column ? plan_.corrupt_column : plan_.rescue_column;
      findings_.tally(fmt::format("kept only as text in {}", quote(column)), 1, describe(row));
      corrupt_.push_back(row.raw);
    } else {
      findings_.tally("left out as malformed", 1, describe(row));
      if (plan_.bad_records) plan_.bad_records->add(origin_, row);
      BadRow tolerated = row;
      tolerated.is_tolerated = true;
      findings_.reject(tolerated);
    }
    return true;
  }

  void add_file_path(Column& rescued) const {
    const size_t count = rescued.size() - rescued.null_count();
    if (count == 0) return;
    findings_.tally(fmt::format("with values in {}", quote(plan_.rescue_column)), count,
                    fmt::format("in '{}'", origin_.location));
    const std::string path = json_member("_file_path", origin_.location);
    const Column leftovers = std::exchange(rescued, Column(TypeId::string));
    for (size_t row = 0; row < leftovers.size(); ++row) {
      if (leftovers.is_null(row)) {
        rescued.append_null();
      } else {
        append_leftovers(rescued, leftovers.bytes(row), path);
      }
    }
  }

  void append_corrupt(Batch& batch, const std::string& record) const {
    const size_t place = batch.columns.size() - (plan_.has_corrupt_column && rescues() ? 2 : 1);
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      if (i != place) batch.columns[i].append_null();
    }
    if (plan_.has_corrupt_column) return batch.columns[place].append_bytes(record);
    append_leftovers(
        batch.columns[place], "",
        json_member(plan_.corrupt_column, record) + ',' + json_member("_file_path", origin_.location));
  }

  const FileTable& table_;
  size_t file_;
  const LeftoverPlan& plan_;
  const Origin& origin_;
  Findings& findings_;
  Findings caught_;
  std::vector<std::string> corrupt_;
  std::unique_ptr<BatchReader> reader_;
};

}  // namespace

std::unique_ptr<BatchReader> open_with_leftovers(FileTable& table, const FileSplit& split,
                                                 const LeftoverPlan& plan, const Origin& origin,
                                                 const LoadContext& context) {
  return std::make_unique<LeftoverReader>(table, split, plan, origin, context);
}

}  // namespace inlet
