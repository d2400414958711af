#include "base/text.h"
#include "columns/parse.h"
#include "engine/refresh.h"
#include "engine/verify/horizon.h"
#include "engine/watermark_state.h"
#include "engine/watermark_value.h"

namespace inlet::verify {
namespace {

/// A row is loaded if it lies below the floor or is remembered.
///
/// Where inlet knows the column's order, the scan has no range, whose upper end would hide a row that changes
/// just as the scan begins. Only the source knows the order of text.
class WatermarkHorizon : public Horizon {
 public:
  WatermarkHorizon(const Workplace& place, const DestinationState& destination)
      : place_(place),
        read_(place.open.task.read),
        saved_(watermark_state_of(destination.position)
                   .value_or(initial_state(place.open.identity, read_.column))),
        // What inlet has written back to a control table is no start value, and a refresh heeds none.
        has_start_(read_.start && !(read_.copy && read_.copy->commit) &&
                   !last_refresh_micros(destination.position)) {
    if (const std::string changed = what_changed(saved_, place.open.identity, read_.column);
        !changed.empty()) {
      throw Error(ErrorKind::gap, fmt::format("{} has changed since the task last loaded", changed),
                  "load it afresh with `inlet refresh`, or carry on from a value with `inlet watermark set`");
    }
  }

  void prepare(ScanRequest& request, Schema& scanned) override {
    column_ = require_field(scanned, read_.column, "watermark column");
    const Field field = scanned[column_];
    require_watermark_type(field);
    loaded_.emplace(saved_.remembered.get());
    hasher_ = RowHasher::over(scanned, saved_.hashed);
    if (!hasher_) {
      throw Error(ErrorKind::gap,
                  "the source has lost or retyped a column by which the rows last loaded are recognised",
                  place_.open.task.write.merges() ? "load it with `inlet run` first"
                                                  : "load it afresh with `inlet refresh`");
    }
    start_.emplace(field.type);
    if (has_start_) append_parsed(*start_, *read_.start);
    floor_.emplace(field.type);
    if (!saved_.floor) return;
    const Fit fit = append_parsed(*floor_, saved_.floor->value);
    takes_floor_ = saved_.floor->exclusive && fit == Fit::exact;
    is_zoned_ = field.type.is_bytes() || fit == Fit::none;
    if (!is_zoned_) return;
    name_ = field.name;
    high_ = probe_high();
    request.range = WatermarkRange{name_, std::nullopt, high_, saved_.floor->value};
    scanned.push_back({"zone", TypeId::int8});
  }

  void judge(const Batch& batch, const Json& /*split*/, std::span<Role> roles) override {
    const Column& stamps = batch.columns[column_];
    std::vector<uint32_t> recent;
    for (uint32_t row = 0; row < roles.size(); ++row) {
      if (start_->size() > 0 && is_ordinary(stamps, row) && compare_values(stamps, row, *start_, 0) <= 0) {
        roles[row] = Role::optional;
      } else if (!is_settled(batch, row)) {
        recent.push_back(row);
      }
    }
    const std::vector<RowHash> hashes =
        hasher_->hash(batch, loaded_->empty() ? std::vector<uint32_t>() : recent);
    for (size_t i = 0; i < recent.size(); ++i) {
      if (!hashes.empty() && loaded_->take(hashes[i])) continue;
      const bool is_passed_over = stamps.is_null(recent[i]) && (saved_.started || has_start_);
      roles[recent[i]] = is_passed_over ? Role::excused : Role::pending;
      if (is_passed_over) ++unstamped_;
    }
  }

  Beyond look_beyond(Prints& /*prints*/) override {
    if (unstamped_ > 0) {
      place_.context.findings.warn(
          fmt::format("left out {} with NULL in the watermark column {}, which no load takes",
                      count_of(unstamped_, "row"), quote(read_.column)));
    }
    return {.passed_over = unstamped_};
  }

  bool has_moved() override { return is_zoned_ && probe_high() != high_; }

 private:
  std::optional<std::string> probe_high() const {
    return place_.open.source->watermarks(name_)->probe(std::nullopt, 0, place_.context).high;
  }

  bool is_settled(const Batch& batch, uint32_t row) const {
    if (is_zoned_ && batch.columns.back().value<Zone>(row) == Zone::settled) return true;
    const Column& stamps = batch.columns[column_];
    if (floor_->size() == 0 || stamps.is_null(row)) return false;
    const int order = compare_values(stamps, row, *floor_, 0);
    return order == 0 ? takes_floor_ : order < 0 && !is_zoned_ && is_ordinary(stamps, row);
  }

  const Workplace& place_;
  const ReadSpec& read_;
  WatermarkState saved_;
  bool has_start_;

  // Of the scan at hand.
  size_t column_ = 0;
  std::optional<RowSet> loaded_;
  std::optional<RowHasher> hasher_;
  /// Each has one value or none.
  std::optional<Column> start_;
  std::optional<Column> floor_;
  /// Rows at the floor itself are done with too.
  bool takes_floor_ = false;
  /// The source says which rows lie below the floor, and gives none above `high_`.
  bool is_zoned_ = false;
  std::string name_;
  std::optional<std::string> high_;
  std::atomic<uint64_t> unstamped_ = 0;
};

}  // namespace

std::unique_ptr<Horizon> watermark_horizon(const Workplace& place, const DestinationState& destination) {
  return std::make_unique<WatermarkHorizon>(place, destination);
}

}  // namespace inlet::verify
