#include <algorithm>

#include "engine/pass.h"

namespace inlet {
namespace {

/// How far back a repeated --run-id is recognised.
constexpr size_t run_ids_kept = 100;

std::vector<std::string> run_ids_of(const std::optional<Position>& position) {
  return position ? position->state["runs"].as_strings() : std::vector<std::string>();
}

class FullPass : public Pass {
 public:
  FullPass(const PassInput& input, Takeover takeover, const std::string& run_id)
      : name_(input.open.identity.name),
        overwrites_(takeover == Takeover::refresh || input.open.task.write.mode == WriteMode::overwrite ||
                    (input.open.task.write.truncate_first && !input.destination.position)),
        run_ids_(run_ids_of(input.destination.position)) {
    run_ids_.insert(run_ids_.begin(), run_id);
    run_ids_.resize(std::min(run_ids_.size(), appends_in_full(input.open.task) ? run_ids_kept : 1));
  }

  bool overwrites() const override { return overwrites_; }
  bool commits_when_empty() const override { return overwrites_; }
  Position finish() override { return {name_, false, Json::object({{"kind", "full"}, {"runs", run_ids_}})}; }

 private:
  std::string name_;
  bool overwrites_;
  std::vector<std::string> run_ids_;
};

}  // namespace

std::unique_ptr<Pass> begin_full_pass(const PassInput& input, Takeover takeover, const std::string& run_id) {
  return std::make_unique<FullPass>(input, takeover, run_id);
}

bool has_run(const std::optional<Position>& position, const std::string& run_id) {
  const std::vector<std::string> run_ids = run_ids_of(position);
  return std::find(run_ids.begin(), run_ids.end(), run_id) != run_ids.end();
}

}  // namespace inlet
