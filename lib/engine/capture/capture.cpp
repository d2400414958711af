#include "engine/capture/capture.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/connector.h"
#include "engine/capture/session.h"

namespace inlet::capture {
namespace {

/// How long a continuous run waits for changes before it sees to other things.
constexpr double round_wait_seconds = 0.5;
constexpr double roundless_pause_seconds = 0.05;
constexpr double survey_seconds_min = 3;
constexpr double surveys_per_second_max = 20;

/// Equal for tasks of one group.
std::string group_key(const Task& task, const Connections& connections) {
  Endpoint database = task.source;
  database.schema.clear();
  database.table.clear();
  const CaptureSpec& spec = task.read.capture;
  return Json(std::vector{connections.describe(database), database.database, spec.slot, spec.publication,
                          spec.staging})
      .dump();
}

/// The limit of a run that ends: none unless all its tasks have one.
double timeout_of(const Job& job, const Group& group) {
  double longest = 0;
  for (const size_t task : group.tasks) {
    if (job.tasks[task].policy.timeout_seconds == 0) return 0;
    longest = std::max(longest, job.tasks[task].policy.timeout_seconds);
  }
  return longest;
}

/// A group's run. Its tables are on one stream, unless they were first loaded apart.
class GroupRun {
 public:
  GroupRun(std::deque<Member>& members, const Setting& setting, double timeout_seconds)
      : members_(members),
        setting_(setting),
        cancel_(&setting.environment.cancel, timeout_seconds),
        stream_of_(members.size()),
        snapshots_(setting) {}

  void run() {
    const CancelToken& cancel = setting_.environment.cancel;
    try {
      while (!cancel.is_cancelled() && step()) pause();
    } catch (const Error&) {
      if (!cancel.is_cancelled()) throw;
    }
    snapshots_.collect(true);
  }

 private:
  /// False if it was the last.
  bool step() {
    survey();
    std::map<std::string, Members> members_of;
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!stream_of_[i].empty()) members_of[stream_of_[i]].push_back(&members_[i]);
    }
    has_read_ = false;
    const double wait_seconds =
        round_wait_seconds / static_cast<double>(std::max<size_t>(members_of.size(), 1));
    for (const auto& [id, members] : members_of)
      has_read_ |= sessions_.at(id).advance(members, snapshots_, wait_seconds);
    snapshots_.collect(!setting_.trigger.repeats() && !has_backlog());
    return !setting_.is_dry() && !std::ranges::all_of(members_, &Member::has_ended);
  }

  /// Whether the next round has changes to read already.
  bool has_backlog() const {
    return has_read_ && std::ranges::any_of(members_, [](const Member& member) {
             return member.phase() == Member::Phase::following && !member.is_current();
           });
  }

  void pause() const {
    const CancelToken& cancel = setting_.environment.cancel;
    if (has_backlog()) return;
    if (setting_.trigger.kind == Trigger::Kind::interval) return cancel.sleep(setting_.trigger.seconds);
    double next = setting_.trigger.repeats() ? steady_seconds() + roundless_pause_seconds : never;
    for (const Member& member : members_) next = std::min(next, member.survey_at());
    if (next != never) cancel.sleep(next - steady_seconds());
  }

  void survey() {
    const double now = steady_seconds();
    std::vector<size_t> indexes;
    Members due;
    for (size_t i = 0; i < members_.size(); ++i) {
      if (members_[i].survey_at() > now) continue;
      indexes.push_back(i);
      due.push_back(&members_[i]);
    }
    for_each_member(due, setting_, &Member::survey);
    std::erase_if(indexes, [&](size_t i) { return members_[i].table() == nullptr; });
    // New tables join a stream that others have.
    std::ranges::stable_partition(indexes,
                                  [&](size_t i) { return !members_[i].table()->membership.stream.empty(); });
    for (const size_t i : indexes) seat(i);
  }

  void seat(size_t index) {
    Member& member = members_[index];
    const Table& table = *member.table();
    const CaptureSpec& spec = member.task().read.capture;
    std::string& id = stream_of_[index];
    if (spec.slot.empty() && !table.membership.stream.empty()) {
      id = table.membership.stream;
    } else if (member.is_left_out() && table.membership.stream.empty()) {
      return;
    } else if (id.empty()) {
      id = spec.slot.empty() && !sessions_.empty() ? sessions_.begin()->first : choose_stream(member);
    }
    Session& session = sessions_.try_emplace(id, id, member, setting_, cancel_).first->second;
    if (id == table.membership.stream) session.hear(member);
  }

  /// A stream that one of the tables has founded before, and that no position names any more, would make the
  /// source keep its log for ever. So it is taken again. If its founder has left, only the user can tell it
  /// from another job's.
  std::string choose_stream(Member& first) const {
    const CaptureSpec& spec = first.task().read.capture;
    std::string fresh = new_stream_id(spec, first.table()->id);
    if (!spec.slot.empty()) return fresh;
    try {
      const std::vector<std::string> kept =
          open_change_stream(database_of(first.table()->captured), stream_name(spec, fresh), cancel_)
              ->fetch_kept_streams();
      for (const Member& member : members_) {
        if (member.table() == nullptr) continue;
        if (std::string id = new_stream_id(spec, member.table()->id); std::ranges::count(kept, id) > 0)
          return id;
      }
      if (!kept.empty()) {
        first.warn(
            fmt::format("starting a new stream, while the source also keeps its log for {}; "
                        "drop the slot of any stream that no table follows",
                        quote_all(kept)));
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the session meets it too, and reports it
    }
    return fresh;
  }

  std::deque<Member>& members_;
  const Setting& setting_;
  CancelToken cancel_;
  /// For each member; empty until it has one.
  std::vector<std::string> stream_of_;
  std::map<std::string, Session> sessions_;
  Snapshots snapshots_;
  bool has_read_ = false;
};

}  // namespace

std::vector<Group> find_groups(const Job& job, const Connections& connections) {
  std::vector<Group> groups;
  std::map<std::string, size_t> group_of;
  for (size_t i = 0; i < job.tasks.size(); ++i) {
    if (!is_captured(job.tasks[i], connections)) continue;
    const size_t group = group_of.emplace(group_key(job.tasks[i], connections), groups.size()).first->second;
    if (group == groups.size()) groups.emplace_back();
    groups[group].tasks.push_back(i);
  }
  for (size_t i = 0; i < job.left_out.size(); ++i) {
    if (!is_captured(job.left_out[i], connections)) continue;
    const auto group = group_of.find(group_key(job.left_out[i], connections));
    if (group != group_of.end()) groups[group->second].left_out.push_back(i);
  }
  return groups;
}

std::vector<TaskReport> run_group(const Job& job, const Group& group, const Trigger& trigger, size_t jobs,
                                  const LoadEnvironment& environment, std::deque<TaskProgress>& progress,
                                  const std::function<void(const TaskReport&)>& on_report) {
  const double started = steady_seconds();
  const Setting setting{
      environment, trigger, jobs,
      std::max(survey_seconds_min, static_cast<double>(group.tasks.size()) / surveys_per_second_max),
      on_report};
  std::deque<Member> members;
  for (const size_t task : group.tasks) members.emplace_back(job.tasks[task], setting, &progress[task]);
  for (const size_t task : group.left_out) members.emplace_back(job.left_out[task], setting, nullptr);
  GroupRun(members, setting, trigger.repeats() ? 0 : timeout_of(job, group)).run();
  std::vector<TaskReport> reports;
  for (size_t i = 0; i < group.tasks.size(); ++i) {
    reports.push_back(members[i].finish());
    // Reading the stream has taken the time of all its tables.
    if (!trigger.repeats()) reports.back().seconds = steady_seconds() - started;
  }
  return reports;
}

}  // namespace inlet::capture
