#include "connectors/salesforce/records.h"

#include "base/text.h"
#include "columns/cast.h"
#include "columns/parse.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/watermark_values.h"

namespace inlet::salesforce {
namespace {

constexpr std::string_view decimals_cut = "digits beyond the 18th decimal cut";

/// A WatermarkRange of timestamps. A query's condition takes whole seconds, and so a little more.
class TimeRange {
 public:
  explicit TimeRange(const WatermarkRange& range) {
    const auto parse = [&](const std::string& text) {
      return sql::parse_time(range.column, TypeId::timestamp, text);
    };
    if (range.floor) lowest_ = parse(range.floor->value) + (range.floor->exclusive ? 1 : 0);
    if (range.high) highest_ = parse(*range.high);
    if (range.next_floor) next_floor_ = parse(*range.next_floor);
  }

  /// None if the stamp is out of range.
  std::optional<Zone> zone_of(const std::string& stamp) const {
    ParsedTimestamp time;
    if (!parse_timestamp(stamp, time)) return Zone::unstamped;
    if (time.micros < lowest_ || time.micros > highest_) return std::nullopt;
    return time.micros < next_floor_ ? Zone::settled : Zone::recent;
  }

 private:
  int64_t lowest_ = INT64_MIN;
  int64_t highest_ = INT64_MIN;
  int64_t next_floor_ = INT64_MIN;
};

/// Formulas give a double's digits, however small it is.
Fit append_cut_decimal(Column& column, std::string_view text) {
  Column whole(TypeId::string);
  whole.append_bytes(text);
  return cast(whole, column, {.truncates = true}).misfits.empty() ? Fit::cut : Fit::none;
}

Fit append_value(Column& column, std::string_view text) {
  if (text.empty()) {
    column.append_null();
    return Fit::exact;
  }
  const Fit fit = append_parsed(column, text);
  return fit == Fit::none && column.type().id == TypeId::decimal ? append_cut_decimal(column, text) : fit;
}

class RecordReader : public BatchReader {
 public:
  RecordReader(std::unique_ptr<Records> records, Schema schema, const std::optional<WatermarkRange>& range,
               const LoadContext& context)
      : records_(std::move(records)), schema_(std::move(schema)), context_(context), record_(schema_.size()) {
    if (!range) return;
    range_.emplace(*range);
    stamp_ = require_field(schema_, range->column, "watermark column");
  }

  bool read(Batch& batch) override {
    if (has_ended_) return false;
    context_.cancel.check();
    for (size_t rows = 0, bytes = 0; rows < Batch::rows_target && bytes < Batch::bytes_target; ++rows) {
      has_ended_ = !records_->next(record_);
      if (has_ended_) break;
      const std::optional<Zone> zone = range_ ? range_->zone_of(record_[stamp_]) : Zone::settled;
      if (!zone || !append_record(batch)) continue;
      if (range_) batch.columns.back().append(*zone);
      for (const std::string& value : record_) bytes += value.size() + sizeof(uint32_t);
    }
    return true;
  }

 private:
  bool append_record(Batch& batch) {
    const size_t rows = batch.rows();
    cut_.clear();
    for (size_t i = 0; i < schema_.size(); ++i) {
      const Fit fit = append_value(batch.columns[i], record_[i]);
      if (fit == Fit::cut) cut_.push_back(i);
      if (fit != Fit::none) continue;
      batch.truncate(rows);
      reject(i);
      return false;
    }
    for (const size_t i : cut_) {
      context_.findings.changed(schema_[i].name,
                                schema_[i].type.is_timestamp() ? change::digits_cut : decimals_cut);
    }
    return true;
  }

  void reject(size_t column) const {
    sql::RowText text{names_of(schema_), {}};
    for (const std::string& value : record_)
      text.values.push_back(value.empty() ? std::nullopt : std::optional(value));
    const std::optional<size_t> id = find_field(schema_, "Id");
    context_.findings.reject(
        text.bad_row(id ? std::vector{*id} : std::vector<size_t>(), column,
                     "does not fit type " + to_string(schema_[column].type),
                     "correct the value in Salesforce, or leave the field out with a query"));
  }

  std::unique_ptr<Records> records_;
  Schema schema_;
  LoadContext context_;
  std::optional<TimeRange> range_;
  size_t stamp_ = 0;
  Record record_;
  std::vector<size_t> cut_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<BatchReader> read_records(std::unique_ptr<Records> records, Schema schema,
                                          const std::optional<WatermarkRange>& range,
                                          const LoadContext& context) {
  return std::make_unique<RecordReader>(std::move(records), std::move(schema), range, context);
}

}  // namespace inlet::salesforce
