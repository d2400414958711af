#include "engine/filtered_source.h"

#include "base/error.h"
#include "base/text.h"
#include "columns/format.h"
#include "engine/scan.h"
#include "engine/watermark_value.h"

namespace inlet {
namespace {

/// Text rises only if it is laid out to. A file's column is text as soon as one value is no number or ISO
/// date.
class TextOrderCheck {
 public:
  explicit TextOrderCheck(std::string column) : column_(std::move(column)) {}

  void see(std::string_view value) {
    const size_t digits = std::min(value.find_first_not_of("0123456789"), value.size());
    const size_t separator = digits < value.size() ? value.find(value[digits], digits + 1) : 0;
    const bool is_local_date = digits > 0 && digits <= 2 && separator > digits + 1 && separator <= digits + 4;
    if (first_.empty()) first_ = value;
    has_number_ |= digits == value.size();
    if (value.size() != first_.size()) other_ = value;
    if (!is_local_date && (!has_number_ || other_.empty())) return;
    throw Error(ErrorKind::data,
                fmt::format("the watermark column {} is text, and values such as {} do not rise as text does",
                            quote(column_), is_local_date ? quote(value) : quote_all({first_, other_})),
                "correct the stray values, give --option dateFormat or timestampFormat, or map the column to "
                "a type in a task line");
  }

 private:
  std::string column_;
  std::string first_;
  /// Of another length than the first.
  std::string other_;
  bool has_number_ = false;
};

class ScannedWatermarks : public Watermarks {
 public:
  ScannedWatermarks(Source& source, const Schema& schema, size_t column)
      : source_(source), schema_(schema), column_(column) {}

  WatermarkProbe probe(const std::optional<std::string>& after, uint64_t /*step_rows*/,
                       const LoadContext& context) override {
    Column highest(type());
    Findings overlooked(overlook_faults());
    TextOrderCheck text_order(schema_[column_].name);
    if (after && type().is_bytes()) text_order.see(*after);
    scan_in_order(source_, schema_, {overlooked, context.cancel}, [&](const Batch& batch) {
      const Column& stamps = batch.columns[column_];
      for (size_t row = 0; type().is_bytes() && row < stamps.size(); ++row) {
        if (!stamps.bytes(row).empty()) text_order.see(stamps.bytes(row));
      }
      keep_highest(highest, stamps);
      return true;
    });
    if (highest.size() == 0) return {};
    return {.high = text_of(highest, 0), .settled = text_of(highest, 0)};
  }

  int compare(const std::string& a, const std::string& b) override {
    return compare_values(watermark_value(type(), a), 0, watermark_value(type(), b), 0);
  }

 private:
  const Type& type() const { return schema_[column_].type; }

  Source& source_;
  Schema schema_;
  size_t column_;
};

class RangeReader : public BatchReader {
 public:
  RangeReader(std::unique_ptr<BatchReader> reader, const Schema& schema, const WatermarkRange& range)
      : reader_(std::move(reader)), all_(schema), column_(*find_field(schema, range.column)) {
    const Type& type = schema[column_].type;
    if (range.floor) floor_ = watermark_value(type, range.floor->value);
    if (range.high) high_ = watermark_value(type, *range.high);
    if (range.next_floor) next_floor_ = watermark_value(type, *range.next_floor);
    floor_is_exclusive_ = range.floor && range.floor->exclusive;
  }

  bool read(Batch& batch) override {
    all_.clear();
    if (!reader_->read(all_)) return false;
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < all_.rows(); ++row) {
      const std::optional<Zone> zone = zone_of(all_.columns[column_], row);
      if (!zone) continue;
      rows.push_back(row);
      batch.columns.back().append(*zone);
    }
    for (size_t i = 0; i < all_.columns.size(); ++i) batch.columns[i].append_rows(all_.columns[i], rows);
    return true;
  }

 private:
  /// None if the row is out of range.
  std::optional<Zone> zone_of(const Column& column, size_t row) const {
    if (column.is_null(row)) return Zone::unstamped;
    if (!is_ordinary(column, row)) return Zone::recent;
    if (!high_ || compare_values(column, row, *high_, 0) > 0) return std::nullopt;
    if (floor_ && compare_values(column, row, *floor_, 0) < (floor_is_exclusive_ ? 1 : 0))
      return std::nullopt;
    return next_floor_ && compare_values(column, row, *next_floor_, 0) < 0 ? Zone::settled : Zone::recent;
  }

  std::unique_ptr<BatchReader> reader_;
  Batch all_;
  size_t column_;
  std::optional<Column> floor_;
  std::optional<Column> high_;
  std::optional<Column> next_floor_;
  bool floor_is_exclusive_;
};

class FilteredSource : public Source {
 public:
  explicit FilteredSource(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  SourceIdentity identity() const override { return source_->identity(); }
  std::vector<std::string> fetch_key() override { return source_->fetch_key(); }
  std::string file_of(const Json& split) const override { return source_->file_of(split); }
  std::string origin_of(const Json& split) const override { return source_->origin_of(split); }
  void rule_out_replan() override { source_->rule_out_replan(); }
  /// Files have no watermarks of their own, and the search for the highest would read them all.
  SharedScan* shared_scan() override {
    return source_->file_set() == nullptr ? source_->shared_scan() : nullptr;
  }
  void end_scan() override { source_->end_scan(); }

  Schema fetch_schema(const Schema& known) override { return schema_ = source_->fetch_schema(known); }

  std::unique_ptr<Watermarks> watermarks(const std::string& column) override {
    std::unique_ptr<Watermarks> own = source_->watermarks(column);
    filters_ = !own;
    if (own) return own;
    return std::make_unique<ScannedWatermarks>(*source_, schema_, *find_field(schema_, column));
  }

  ScanPlan plan(const ScanRequest& request) override {
    if (!filters_) return source_->plan(request);
    range_ = request.range;
    return source_->plan({request.workers});
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    std::unique_ptr<BatchReader> reader = source_->open(split, context);
    if (!range_) return reader;
    return std::make_unique<RangeReader>(std::move(reader), schema_, *range_);
  }

 private:
  std::unique_ptr<Source> source_;
  Schema schema_;
  bool filters_ = false;
  std::optional<WatermarkRange> range_;
};

}  // namespace

std::unique_ptr<Source> with_watermarks(std::unique_ptr<Source> source) {
  return std::make_unique<FilteredSource>(std::move(source));
}

}  // namespace inlet
