#include <atomic>

#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"
#include "engine/pass.h"
#include "engine/repeat_guard.h"
#include "engine/watermark_start.h"
#include "engine/watermark_value.h"
#include "task/shared_scan.h"

namespace inlet {
namespace {

/// A floor that rises while nothing is new is noted apart from any commit, if that spares later passes so
/// many rows. Without it they would read the last burst of changes again and again.
constexpr uint64_t spared_rows_min = 1000;
constexpr const char* floor_note = "floor";

/// A note holds for the commit that it was made after.
WatermarkStart with_noted_floor(WatermarkStart start, const DestinationState& destination) {
  const Json& note = destination.progress[floor_note];
  if (!start.truncates && !start.adopted && start.state.floor && destination.position &&
      !note["commit"].is_null() && note["commit"] == destination.position->state["commit"])
    start.state.floor = WatermarkBound{note["value"].as_string()};
  return start;
}

class WatermarkPass : public Pass {
 public:
  WatermarkPass(const PassInput& input, size_t column, WatermarkStart start, uint64_t step_rows)
      : input_(input),
        column_(column),
        start_(with_noted_floor(std::move(start), input.destination)),
        next_(start_.state),
        loaded_(start_.state.remembered.get()),
        loaded_high_(field().type) {
    next_.column = field().name;
    next_.hashed = identifying_columns(input.schema, identifying_key(input), field().name);
    hasher_ = RowHasher::over(input.schema, next_.hashed);
    if (!loaded_.empty() && last().hashed != next_.hashed) recall_former_columns();
    // A rowversion moves with each change to its row, so no new row has an old one.
    if (last().high && field().type.id != TypeId::binary) append_parsed(loaded_high_, *last().high);
    if (start_.joins && !input.open.task.write.merges()) repeats_.emplace(input);
    // Replacing rows takes one commit.
    advance(overwrites() ? 0 : step_rows);
  }

  WatermarkPass(const PassInput& input, size_t column, WatermarkState last, WatermarkState next)
      : input_(input),
        column_(column),
        start_{std::move(last)},
        next_(std::move(next)),
        loaded_(nullptr),
        loaded_high_(field().type),
        hasher_(RowHasher::over(input.schema, next_.hashed)) {}

  bool overwrites() const final {
    return start_.truncates || input_.open.task.write.mode == WriteMode::overwrite;
  }
  bool commits_when_empty() const override { return start_.truncates || start_.adopted; }
  bool has_more() const override { return more_; }

  void prepare(ScanRequest& request, Schema& scanned) const override {
    request.range = WatermarkRange{field().name, last().floor, next_.high, std::nullopt};
    if (next_.floor) request.range->next_floor = next_.floor->value;
    scanned.push_back({"zone", TypeId::int8});
  }

  void filter(Batch& batch) override {
    if (repeats_) repeats_->see(batch);
    const std::span<const Zone> zones = batch.columns.back().values<Zone>();
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < zones.size(); ++row) {
      if (zones[row] != Zone::settled || may_be_loaded(batch.columns[column_], row)) rows.push_back(row);
    }
    if (rows.empty()) return;
    const std::vector<RowHash> hashes = hasher_->hash(batch, rows);
    const std::vector<RowHash> former = former_hasher_ ? former_hasher_->hash(batch, rows) : hashes;

    std::vector<RowHash> to_remember;
    std::vector<bool> dropped(zones.size());
    uint64_t spared = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Zone zone = zones[rows[i]];
      const bool is_loaded = !loaded_.empty() && loaded_.take(former[i]);
      if (is_loaded && zone == Zone::settled) ++spared;
      if (!is_loaded && zone == Zone::unstamped && input_.open.task.read.fails_on_null)
        throw null_watermark();
      const bool is_passed_over = !is_loaded && zone == Zone::unstamped && last().started && !has_forgotten_;
      dropped[rows[i]] = is_loaded || is_passed_over;
      if (is_passed_over) ++unstamped_;
      if (!dropped[rows[i]] && is_old(batch.columns[column_], rows[i])) ++new_with_old_stamps_;
      if (!is_passed_over && zone != Zone::settled) to_remember.push_back(hashes[i]);
    }
    remembered_.add(to_remember);
    spared_ += spared;
    drop(batch, dropped);
  }

  bool is_new(const BadRow& row) override {
    // Its zone is unknown, so it is remembered for as long as it is read.
    const RowHash hash = hash_bytes("bad row " + row.raw);
    remembered_.add({&hash, 1});
    return loaded_.empty() || !loaded_.take(hash);
  }

  Json share() const override {
    if (repeats_) throw Indivisible{RepeatGuard::why_indivisible};
    // Each remembered row stands for one row of the source, whichever part has it.
    if (!loaded_.empty()) throw Indivisible{"it carries on from an earlier watermark"};
    return Json::object({{"last", to_position(last(), "").state}, {"next", to_position(next_, "").state}});
  }

  Json lesson() override {
    const std::shared_ptr<const ReadFile> hashes = remembered_.finish();
    if (hashes && hashes->size() > lesson_bytes_max)
      throw Indivisible{"too many of its rows have the latest watermarks, or none"};
    return Json::object(
        {{"remembered", hashes ? to_base64(hashes->read_all()) : ""}, {"unstamped", unstamped_.load()}});
  }

  void learn(const Json& lesson) override {
    const std::optional<std::string> bytes = from_base64(lesson["remembered"].as_string());
    if (!bytes || bytes->size() % sizeof(RowHash) != 0)
      throw Error(ErrorKind::data, "its list of remembered rows is damaged");
    std::vector<RowHash> hashes(bytes->size() / sizeof(RowHash));
    bytes->copy(reinterpret_cast<char*>(hashes.data()), bytes->size());
    remembered_.add(hashes);
    unstamped_ += lesson["unstamped"].as_int();
  }

  Position finish() override {
    if (repeats_) repeats_->check("give the old task's position to `inlet watermark set`");
    warn_of_changed_rows();
    if (unstamped_ > 0) {
      input_.context.findings.warn(fmt::format(
          "{} with NULL in the watermark column {} {} not loaded; only a first load takes such rows",
          count_of(unstamped_, "row"), quote(field().name), unstamped_ == 1 ? "was" : "were"));
    }
    next_.remembered = remembered_.finish();
    next_.started = last().started || next_.high || next_.remembered;
    return to_position(next_, input_.open.identity.name);
  }

  void note_progress(Json& notes) const override {
    const std::optional<Position>& position = input_.destination.position;
    if (spared_ < spared_rows_min || !position) return;
    notes.set(floor_note,
              Json::object({{"commit", position->state["commit"]}, {"value", next_.floor->value}}));
  }

 private:
  const Field& field() const { return input_.schema[column_]; }
  const WatermarkState& last() const { return start_.state; }

  Error null_watermark() const {
    return {ErrorKind::data, fmt::format("a row has NULL in the watermark column {}", quote(field().name)),
            "give every row a value, or set nullWatermarkBehavior to Skip"};
  }

  void recall_former_columns() {
    former_hasher_ = RowHasher::over(input_.schema, last().hashed);
    // Merging a row once more repeats nothing.
    has_forgotten_ = !former_hasher_ && input_.open.task.write.merges();
    if (former_hasher_ || has_forgotten_) return;
    throw Error(
        ErrorKind::gap,
        "the source has lost or retyped a column by which the rows last loaded are recognised",
        fmt::format(
            "load it afresh with `inlet refresh`, or carry on with `inlet watermark set` and the value {}",
            quote(last().high.value_or(""))));
  }

  /// Spares most new rows their hash. Only the source knows the order of text.
  bool may_be_loaded(const Column& stamps, size_t row) const {
    if (loaded_.empty()) return false;
    return stamps.type().is_bytes() || loaded_high_.size() == 0 || stamps.is_null(row) || is_old(stamps, row);
  }

  bool is_old(const Column& stamps, size_t row) const {
    return loaded_high_.size() > 0 && !stamps.is_null(row) &&
           compare_values(stamps, row, loaded_high_, 0) <= 0;
  }

  /// Without a key, a row that has changed looks like one that has gone and another that has come.
  void warn_of_changed_rows() const {
    const bool is_keyless = !input_.open.task.write.merges() && identifying_key(input_).empty();
    if (!is_keyless || start_.adopted || new_with_old_stamps_ == 0 || loaded_.left() == 0) return;
    input_.context.findings.warn(
        fmt::format("{} loaded before changed or went, and {} with no newer stamp came: if they are the same "
                    "rows, they are now there twice; "
                    "name the columns that identify a row with --mode append --key",
                    count_of(loaded_.left(), "row"), new_with_old_stamps_.load()));
  }

  /// Sets the next high and floor. Neither ever falls: rows below the old floor are not remembered.
  void advance(uint64_t step_rows) {
    const std::unique_ptr<Watermarks> order = input_.open.source->watermarks(field().name);
    const WatermarkProbe probe = order->probe(last().high, step_rows, input_.context);
    more_ = probe.more;
    if (!probe.high) return;
    const int rise = last().high ? order->compare(*probe.high, *last().high) : 1;
    if (rise > 0) next_.high = probe.high;
    if (rise < 0 && !(last().floor && last().floor->exclusive)) {
      input_.context.findings.warn(
          fmt::format("the source's highest {} is {}, below the {} already loaded; if the source was "
                      "restored, its new rows "
                      "are being missed until `inlet watermark set` goes back",
                      field().name, quote(*probe.high), quote(*last().high)));
    }

    std::optional<std::string> floor = probe.settled;
    if (const std::string& lookback = input_.open.task.read.lookback; !lookback.empty()) {
      const std::optional<std::string> earlier = step_back(field().type, *next_.high, lookback);
      if (earlier && order->compare(*earlier, *next_.high) > 0) {
        throw Error(ErrorKind::config,
                    fmt::format("cannot look back in {}, whose numbers sort as text", quote(field().name)),
                    "cast the column to a number in a query");
      }
      if (earlier && last().floor && !last().floor->exclusive &&
          order->compare(*earlier, last().floor->value) < 0) {
        input_.context.findings.warn(
            fmt::format("the look-back reaches only to {} so far, since earlier rows are not remembered",
                        quote(last().floor->value)));
      }
      if (!earlier || (floor && order->compare(*earlier, *floor) < 0)) floor = earlier;
    }
    if (floor && (!last().floor || order->compare(*floor, last().floor->value) > 0))
      next_.floor = WatermarkBound{*floor};
  }

  static void drop(Batch& batch, const std::vector<bool>& dropped) {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < dropped.size(); ++row) {
      if (!dropped[row]) kept.push_back(row);
    }
    if (kept.size() < dropped.size()) batch.keep(kept);
  }

  PassInput input_;
  size_t column_;
  WatermarkStart start_;
  WatermarkState next_;
  bool more_ = false;

  RowSet loaded_;
  Column loaded_high_;
  std::optional<RowHasher> hasher_;
  /// Set if the loaded rows were hashed over other columns than rows are now.
  std::optional<RowHasher> former_hasher_;
  /// The loaded rows can no longer be recognised, so all that are read are taken.
  bool has_forgotten_ = false;
  RowSetBuilder remembered_;
  std::optional<RepeatGuard> repeats_;
  /// Loaded rows that lie below the next floor.
  std::atomic<uint64_t> spared_ = 0;
  std::atomic<uint64_t> unstamped_ = 0;
  std::atomic<uint64_t> new_with_old_stamps_ = 0;
};

}  // namespace

std::unique_ptr<Pass> begin_watermark_pass(const PassInput& input, Takeover takeover, uint64_t step_rows) {
  const size_t column = require_field(input.schema, input.open.task.read.column, "watermark column");
  require_watermark_type(input.schema[column]);
  return std::make_unique<WatermarkPass>(input, column, find_start(input, input.schema[column], takeover),
                                         step_rows);
}

std::unique_ptr<Pass> join_watermark_pass(const PassInput& input, const Json& shared) {
  const auto state = [&](std::string_view name) {
    return watermark_state_of(Position{"", true, shared[name]}).value();
  };
  const size_t column = require_field(input.schema, input.open.task.read.column, "watermark column");
  return std::make_unique<WatermarkPass>(input, column, state("last"), state("next"));
}

}  // namespace inlet
