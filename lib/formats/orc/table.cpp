#include "formats/orc/table.h"

#include <algorithm>

#include "base/text.h"
#include "formats/orc/columns.h"
#include "formats/orc/types.h"
#include "formats/typed/table.h"
#include "formats/typed/values.h"

namespace inlet::orc {
namespace {

bool has_fields(const Footer& footer) { return footer.types[0].kind == Kind::structure; }

class StripeReader : public BatchReader {
 public:
  StripeReader(const ReadFile& file, const Footer& footer, const Stripe& stripe, const Schema& schema,
               const LoadContext& load)
      : context_{file, footer, fetch_stripe_footer(file, footer, stripe), load},
        reader_(open_column(context_, 0, has_fields(footer) ? "" : schema[0].name)),
        root_(Type::structure(schema)),
        rows_left_(stripe.rows) {}

  bool read(Batch& batch) override {
    if (rows_left_ == 0) return false;
    context_.load.cancel.check();
    std::swap(root_.children(), batch.columns);
    try {
      fill();
    } catch (const Error& error) {
      std::swap(root_.children(), batch.columns);
      const std::string_view path = context_.current;
      typed::rethrow_naming(context_.file.name(),
                            path.empty() ? error : error.within(fmt::format("column {}", quote(path))));
    }
    std::swap(root_.children(), batch.columns);
    root_.clear();
    return true;
  }

 private:
  void fill() {
    Column& out = has_fields(context_.footer) ? root_ : root_.children()[0];
    const size_t columns = context_.footer.types.size();
    const size_t rows_max = typed::batch_rows_for(columns);
    const size_t bytes = typed::step_bytes_for(columns);
    do {
      const size_t wanted = std::min<uint64_t>(rows_left_, rows_max - out.size());
      const size_t rows = std::max<size_t>(reader_->rows_within(wanted, bytes), 1);
      reader_->read(rows, {}, out);
      rows_left_ -= rows;
    } while (rows_left_ > 0 && out.size() < rows_max && out.byte_size() < Batch::bytes_target);
  }

  StripeContext context_;
  std::unique_ptr<ColumnReader> reader_;
  /// Borrows the batch's columns as its fields.
  Column root_;
  uint64_t rows_left_;
};

class File : public typed::File {
 public:
  explicit File(std::shared_ptr<const ReadFile> bytes) : bytes_(std::move(bytes)) {
    // Hive leaves a file of no bytes for a bucket with no rows.
    if (bytes_->size() == 0) return;
    try {
      footer_ = fetch_footer(*bytes_);
      Type root = root_type(footer_.types);
      schema_ = has_fields(footer_) ? std::move(root.children) : Schema{{"value", root}};
      for (size_t i = 0; i < schema_.size(); ++i) {
        // Old versions of Hive kept the real names only in their catalog.
        if (schema_[i].name == fmt::format("_col{}", i)) schema_[i].declared = typed::unnamed;
      }
      if (schema_.empty() && std::ranges::any_of(footer_.stripes, &Stripe::rows))
        throw Error(ErrorKind::data, "it has no columns", "leave the file out");
    } catch (const Error& error) {
      typed::rethrow_naming(bytes_->name(), error);
    }
  }

  const Schema& schema() const override { return schema_; }

  std::vector<typed::Part> fetch_parts(const CancelToken& /*cancel*/) const override {
    std::vector<uint64_t> rows;
    rows.reserve(footer_.stripes.size());
    for (const Stripe& stripe : footer_.stripes) rows.push_back(stripe.rows);
    return typed::numbered_parts(rows);
  }

  std::unique_ptr<BatchReader> read(const typed::Part& part, const LoadContext& context) const override {
    if (part.begin >= footer_.stripes.size()) throw file_changed(bytes_->name());
    try {
      return std::make_unique<StripeReader>(*bytes_, footer_, footer_.stripes[part.begin], schema_, context);
    } catch (const Error& error) {
      typed::rethrow_naming(bytes_->name(), error);
    }
  }

 private:
  std::shared_ptr<const ReadFile> bytes_;
  Footer footer_;
  Schema schema_;
};

}  // namespace

std::unique_ptr<FileTable> open_table(std::vector<InputFile> files, OptionReader& options,
                                      const CancelToken& cancel) {
  // The files' schemas are always merged.
  options.take_bool("mergeSchema");
  const auto open = [&cancel](const InputFile& file) {
    return std::make_unique<File>(unpack(file.open(), file.compression, cancel));
  };
  return typed::open_table(std::move(files), open, cancel);
}

}  // namespace inlet::orc
