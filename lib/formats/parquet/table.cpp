#include "formats/parquet/table.h"

#include <numeric>

#include "formats/parquet/reader.h"
#include "formats/typed/calendar.h"
#include "formats/typed/table.h"

namespace inlet::parquet {
namespace {

class TableFile : public typed::File {
 public:
  TableFile(const std::shared_ptr<const ReadFile>& bytes, const typed::Calendar& calendar)
      : file_(bytes), calendar_(calendar.of_file(file_.spark_notes())) {}

  const Schema& schema() const override { return file_.schema(); }

  std::vector<typed::Part> fetch_parts(const CancelToken& /*cancel*/) const override {
    return typed::numbered_parts(file_.row_groups());
  }

  std::unique_ptr<BatchReader> read(const typed::Part& part, const LoadContext& context) const override {
    if (part.begin >= file_.row_groups().size()) throw file_changed(file_.name());
    std::vector<size_t> columns(schema().size());
    std::iota(columns.begin(), columns.end(), 0);
    return calendar_.apply(file_.read(part.begin, columns, context), schema(), file_.name());
  }

 private:
  parquet::File file_;
  typed::Calendar calendar_;
};

}  // namespace

std::unique_ptr<FileTable> open_table(std::vector<InputFile> files, OptionReader& options,
                                      const CancelToken& cancel) {
  // The files' schemas are always merged.
  options.take_bool("mergeSchema");
  const auto open = [calendar = typed::Calendar(options, true), &cancel](const InputFile& file) {
    return std::make_unique<TableFile>(unpack(file.open(), file.compression, cancel), calendar);
  };
  return typed::open_table(std::move(files), open, cancel);
}

}  // namespace inlet::parquet
