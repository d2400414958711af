#include "base/error.h"
#include "engine/pass.h"
#include "engine/start.h"

namespace inlet {
namespace {

constexpr StartHints hints = {
    .gap = "merge all of the source's rows again with --adopt, or load it afresh with `inlet refresh`",
    .takeover =
        "merge all of the source's rows into it with --adopt, or append them with --allow-duplicates"};

ChangeLog& change_log_of(Source& source) {
  if (ChangeLog* log = source.change_log()) return *log;
  throw Error(ErrorKind::unsupported, "only a database or a Delta table has changes to follow",
              "load it by a watermark column, or in full");
}

/// Takes all rows the first time, and then what the source's log says has changed.
class ChangesPass : public Pass {
 public:
  ChangesPass(const PassInput& input, Takeover takeover)
      : open_(input.open), log_(change_log_of(*open_.source)) {
    const std::optional<Position>& position = input.destination.position;
    const std::optional<std::string> saved = change_position_of(position);
    start_ =
        choose_changes_start(open_, input.destination, saved.has_value(), takeover, input.context.findings);
    if (start_.from == Start::From::position) {
      if (position->state["server"] != Json(open_.identity.server)) {
        throw Error(ErrorKind::gap, "the source has been replaced since its changes were last loaded",
                    "load the destination afresh with `inlet refresh`");
      }
      after_ = saved;
    }
    log_.read_after(after_, marks_deletes());
  }

  bool overwrites() const override {
    return start_.truncates || open_.task.write.mode == WriteMode::overwrite;
  }
  bool marks_deletes() const final { return after_ && open_.task.write.merges(); }
  bool holds_changes(const Json& /*split*/) const override { return after_.has_value(); }
  bool commits_when_empty() const override { return start_.truncates || start_.adopts; }

  /// A source's column that has the name of the history's start does not say when a change was made.
  void shape_merge(Merge& merge) const override { merge.keeps_every_version &= merge.heeds_stored_order; }

  void prepare(ScanRequest& /*request*/, Schema& scanned) const override {
    if (marks_deletes()) scanned.push_back({"deleted", TypeId::boolean});
  }

  Position finish() override {
    return {
        open_.identity.name, true,
        Json::object({{"kind", "changes"}, {"server", open_.identity.server}, {"after", log_.position()}})};
  }

 private:
  const OpenTask& open_;
  ChangeLog& log_;
  Start start_;
  std::optional<std::string> after_;
};

}  // namespace

Start choose_changes_start(const OpenTask& open, const DestinationState& destination, bool has_position,
                           Takeover takeover, Findings& findings) {
  const Start start = choose_start(open, destination, has_position, takeover, hints, findings);
  if (start.from == Start::From::destination && !open.task.write.merges()) {
    throw Error(ErrorKind::unsupported,
                "an append cannot tell which of the source's changes the destination has",
                "merge with --mode upsert, or load it afresh with `inlet refresh`");
  }
  return start;
}

std::unique_ptr<Pass> begin_changes_pass(const PassInput& input, Takeover takeover) {
  return std::make_unique<ChangesPass>(input, takeover);
}

std::optional<std::string> change_position_of(const std::optional<Position>& position) {
  if (!position || position->state["kind"] != Json("changes")) return std::nullopt;
  return position->state["after"].as_string();
}

}  // namespace inlet
