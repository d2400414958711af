#include "engine/joint_refresh.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/definition_notes.h"
#include "engine/position_edit.h"

namespace inlet {
namespace {

constexpr const char* owed_note = "handover";

Error cannot_share(std::string_view reason) {
  return {ErrorKind::unsupported,
          fmt::format("the destination's tasks cannot be refreshed together: {}", reason),
          "give each a destination of its own, or remove this one to load it afresh"};
}

Error takes_rows_of(const std::string& name) {
  return {ErrorKind::destination,
          fmt::format("a refresh would take away the rows that {} loaded", quote(name)),
          "refresh all the tasks of this table in one run"};
}

/// Empty for a task that cannot run, and for a folder, where each source's files are replaced apart.
std::string table_of(const Task& task, const Connections& connections) {
  if (!task.refusal.empty() || OptionReader(task.destination.options).take("format")) return {};
  try {
    return destination_of(task, connections);
  } catch (const Error&) {
    return {};
  }
}

void require_joinable(const OpenTask& other, const OpenTask& open) {
  if (!other.task.refresh.is_requested) throw takes_rows_of(other.identity.name);
  if (kind_of(*open.sink) == DestinationKind::files) throw cannot_share("it is a folder of files");
  if (other.task.read.method == ReadMethod::changes && other.source->change_log() == nullptr)
    throw cannot_share(fmt::format("{} follows a database's log", quote(other.identity.name)));
  if ((other.task.write.merges() || open.task.write.merges()) &&
      other.task.write.mode != open.task.write.mode)
    throw cannot_share("they write in different modes");
}

/// Puts what another task's commit would have held into the first task's.
void pack_position(const std::string& key, Commit part, const std::string& id, Commit& whole) {
  const Position& position = *part.position;
  Json owed = Json::object({{"key", key},
                            {"id", id},
                            {"task", position.task},
                            {"incremental", position.incremental},
                            {"state", position.state},
                            {"dropped", part.dropped_annexes}});
  std::vector<std::string> names;
  for (Annex& annex : part.annexes) {
    names.push_back(annex.name);
    whole.annexes.push_back(std::move(annex));
  }
  owed.set("annexes", names);
  if (position.attachment) {
    whole.annexes.push_back({random_uuid(), position.attachment});
    owed.set("attachment", whole.annexes.back().name);
  }
  Json all = whole.position->state[owed_note];
  all.push(std::move(owed));
  whole.position->state.set(owed_note, std::move(all));
}

/// From the sink as the first task sees it. None if another run has finished the handing over.
std::optional<Commit> unpack_position(const Json& owed, Sink& sink) {
  Commit commit{.position = Position{owed["task"].as_string(), owed["incremental"].as_bool(), owed["state"]},
                .dropped_annexes = owed["dropped"].as_strings()};
  for (const std::string& name : owed["annexes"].as_strings()) {
    commit.annexes.push_back({.name = name, .content = sink.open_annex(name), .is_repeated = true});
    if (!commit.annexes.back().content) return std::nullopt;
  }
  if (owed["attachment"].is_null()) return commit;
  commit.position->attachment = sink.open_annex(owed["attachment"].as_string());
  return commit.position->attachment ? std::optional(std::move(commit)) : std::nullopt;
}

/// The first task's position alone.
std::optional<Commit> without_owed(const DestinationState& destination, const Json& handed) {
  if (!owes_positions(destination) || destination.position->state[owed_note] != handed) return std::nullopt;
  Commit commit{.position = destination.position};
  commit.position->state.erase(owed_note);
  for (const Json& owed : handed.items()) {
    std::ranges::move(owed["annexes"].as_strings(), std::back_inserter(commit.dropped_annexes));
    if (!owed["attachment"].is_null()) commit.dropped_annexes.push_back(owed["attachment"].as_string());
  }
  return commit;
}

/// A column that some task lacks is NULL in its rows.
void join_columns(Schema& all, const Schema& more) {
  for (Field& field : all) {
    const std::optional<size_t> index = find_field(more, field.name);
    field.nullable = field.nullable || !index || more[*index].nullable;
  }
  for (const Field& field : more) {
    if (find_field(all, field.name)) continue;
    all.push_back(field);
    all.back().nullable = true;
  }
}

bool merge_alike(const std::optional<Merge>& a, const std::optional<Merge>& b) {
  if (!a || !b) return a.has_value() == b.has_value();
  return a->keys == b->keys && a->history == b->history && a->heeds_stored_order == b->heeds_stored_order &&
         a->order_by == b->order_by;
}

}  // namespace

void require_all_refreshed(Sink& sink, std::vector<std::string> names) {
  std::vector<std::string> others;
  for (std::string& name : sink.fetch_other_tasks()) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      others.push_back(std::move(name));
    } else {
      names.erase(found);
    }
  }
  if (others.empty()) return;
  throw Error(ErrorKind::destination,
              fmt::format("a refresh would take away the rows that {} loaded", quote_all(others)),
              "refresh all the tasks of this table in one run, or give up such a position with `inlet "
              "watermark reset`");
}

void require_none_left_out(const Job& job, const Connections& connections) {
  std::set<std::string> refreshed;
  for (const Task& task : job.tasks) refreshed.insert(table_of(task, connections));
  refreshed.erase("");
  for (const Task& task : job.left_out) {
    if (task.read.method == ReadMethod::full && refreshed.contains(table_of(task, connections)))
      throw takes_rows_of(label_of(task));
  }
}

bool request_together(OpenTask& open, const LoadEnvironment& environment, const LoadContext& context) {
  RefreshRequest request{environment.run_id, true};
  std::vector<std::string> names;
  std::vector<std::string> others;
  for (const Task* task : environment.sharers) {
    const OpenTask other(*task, environment.connections, context.cancel);
    if (std::ranges::count(request.together, other.key) > 0) continue;
    const DestinationState destination = other.sink->inspect(other.key);
    if (has_met_refresh(destination.position, request.id)) return false;
    require_joinable(other, open);
    require_history_given_up(*task, destination, task->refresh.discards_history);
    request.discards_history = request.discards_history && task->refresh.discards_history;
    request.together.push_back(other.key);
    names.push_back(other.identity.name);
    if (other.key != open.key && destination.position) others.push_back(destination.position->task);
  }
  require_all_refreshed(*open.sink, others);
  for (size_t i = 0; i < names.size() && environment.run != nullptr; ++i)
    record_refresh(*open.sink, request.together[i], names[i], request, context);
  return true;
}

Error unfinished_joint_refresh() {
  return {ErrorKind::destination, "a refresh of all the tasks that load this table is unfinished",
          "run them all together, or ask for it again with `inlet refresh`"};
}

bool owes_positions(const DestinationState& destination) {
  // After a gap they no longer describe the table.
  return destination.gap.empty() && destination.position && !destination.position->state[owed_note].is_null();
}

void hand_positions_over(Sink& sink, const std::string& first_key, const LoadContext& context) {
  const DestinationState first = sink.inspect(first_key);
  if (!owes_positions(first)) return;
  const Json& all = first.position->state[owed_note];
  // With a new request, the others may as well wait for that.
  for (const Json& owed : pending_refresh(first.position) ? std::vector<Json>() : all.items()) {
    if (!owed["annexes"].items().empty() || !owed["attachment"].is_null()) sink.inspect(first_key);
    const std::optional<Commit> commit = unpack_position(owed, sink);
    edit_position(sink, owed["key"].as_string(), context, [&](const DestinationState& other) {
      const std::optional<RefreshRequest> request = pending_refresh(other.position);
      return request && request->has_begun && request->id == owed["id"].as_string() ? commit : std::nullopt;
    });
  }
  edit_position(sink, first_key, context,
                [&](const DestinationState& now) { return without_owed(now, all); });
}

JointRefresh::JointRefresh(OpenTask& first, const RefreshRequest& request, const LoadEnvironment& environment,
                           const CancelToken& cancel)
    : first_(first), request_(request), environment_(environment), cancel_(cancel) {
  members_.resize(request.together.size());
  for (const Task* task : environment.sharers) {
    auto member = std::make_unique<Member>(Member{*task});
    const OpenTask& open = member->open.emplace(member->task, environment.connections, cancel);
    const size_t place = std::ranges::find(request.together, open.key) - request.together.begin();
    if (place == members_.size() || members_[place]) continue;
    prepare(*member);
    members_[place] = std::move(member);
  }
  if (std::count(members_.begin(), members_.end(), nullptr) > 0) throw unfinished_joint_refresh();
}

void JointRefresh::prepare(Member& member) {
  OpenTask& open = *member.open;
  add_origin_columns(member.task, open.key);
  // Each attempt opens it afresh, so it would never profit from what it has learnt.
  open.source->rule_out_replan();
  member.run_id = environment_.run_id;
  if (appends_in_full(member.task))
    member.run_id = environment_.run->open_load(open.id, environment_.resumes).value_or(member.run_id);
  member.destination = open.sink->inspect(open.key);
  look_past_request(member.destination);

  // Without the task's lock, its index of files must stay as it is, as in a dry run.
  LoadEnvironment aside = environment_;
  aside.run = nullptr;
  aside.standby = nullptr;
  aside.takeover = Takeover::refresh;
  member.reading = begin_reading(open, aside, member.run_id, cancel_);
  member.reading->choose(member.destination);
  member.intake = std::make_unique<Intake>(open, *member.reading, member.destination, true, cancel_);
  // Its rows go through the first task's connection.
  open.sink.reset();
}

LoadRequest JointRefresh::joined_request() const {
  LoadRequest request = members_[0]->intake->request();
  for (const std::unique_ptr<Member>& member : members_) {
    const LoadRequest& more = member->intake->request();
    if (!merge_alike(request.merge, more.merge)) throw cannot_share("they merge by different columns");
    join_columns(request.schema, more.schema);
  }
  return request;
}

std::unique_ptr<Transaction> JointRefresh::begin(const LoadContext& context) {
  const LoadRequest joined = joined_request();
  RefreshRequest begun = request_;
  begun.has_begun = true;
  for (const std::unique_ptr<Member>& member : members_)
    record_refresh(*first_.sink, member->open->key, member->open->identity.name, begun, context);
  const std::optional<RefreshRequest> now = pending_refresh(first_.sink->inspect(first_.key).position);
  if (!now || now->id != request_.id) return nullptr;
  require_all_refreshed(*first_.sink, {});
  return first_.sink->begin(joined);
}

Commit JointRefresh::load(Transaction& transaction, TaskProgress& progress, Transferred& moved) {
  Commit whole;
  for (const std::unique_ptr<Member>& member : members_) {
    Intake& intake = *member->intake;
    intake.share_rejected(*members_[0]->intake);
    intake.fit(transaction.schema());
    intake.transfer(transaction, {now_micros(), member->run_id}, environment_.cores, progress, moved.rows,
                    moved);
    intake.report(transaction.schema(), true, false);
    Commit part = intake.finish();
    if (!whole.position) {
      whole = std::move(part);
      continue;
    }
    whole.rejected = part.rejected;
    note_definition(member->task, std::nullopt, *part.position);
    mark_refreshed(*part.position, request_.id);
    pack_position(member->open->key, std::move(part), request_.id, whole);
  }
  return whole;
}

uint64_t JointRefresh::rows_rejected() const {
  uint64_t rows = 0;
  for (const std::unique_ptr<Member>& member : members_)
    rows += member->intake->input().context.findings.rows_rejected();
  return rows;
}

std::vector<std::string> JointRefresh::warnings() const {
  std::vector<std::string> all = {
      fmt::format("refreshed together with {} of this table, whose rows are counted here",
                  count_of(members_.size() - 1, "other task"))};
  for (const std::unique_ptr<Member>& member : members_) {
    for (const auto& some :
         {member->reading->warnings(), member->intake->input().context.findings.report()}) {
      for (const std::string& warning : some) all.push_back(member->open->identity.name + ": " + warning);
    }
  }
  return all;
}

}  // namespace inlet
