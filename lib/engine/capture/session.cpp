#include "engine/capture/session.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"

namespace inlet::capture {
namespace {

/// In a continuous run, changes that come within this time of the first share a commit.
constexpr double gather_seconds = 0.5;
/// Idle tables are visited for at most a tenth of the time, and at most this often.
constexpr double tend_seconds_min = 2;
/// So many between two rounds, so that a thousand do not hold up the busy ones.
constexpr size_t tended_at_once_max = 50;

Members in_phase(const Members& members, Member::Phase phase) {
  Members chosen;
  std::ranges::copy_if(members, std::back_inserter(chosen),
                       [&](const Member* member) { return member->phase() == phase; });
  return chosen;
}

/// Those that are not waiting for a snapshot of their destination.
Members free_to_load(Members chosen, const Members& all) {
  std::set<std::string> taken;
  for (const Member* member : in_phase(all, Member::Phase::in_snapshot))
    taken.insert(member->table()->destination);
  std::erase_if(chosen, [&](const Member* member) {
    return member->table() == nullptr || taken.contains(member->table()->destination);
  });
  return chosen;
}

std::vector<CapturedTable> tables_of(const Members& members) {
  std::vector<CapturedTable> tables;
  for (const Member* member : members) tables.push_back(member->table()->captured);
  return tables;
}

/// One error that tells of all that stand in this table's way.
std::optional<Error> obstacles_of(size_t table, const std::vector<ChangeStream::Obstacle>& obstacles) {
  std::optional<Error> all;
  for (const auto& [index, error] : obstacles) {
    if (index && *index != table) continue;
    all = !all ? error
               : Error(all->kind(), fmt::format("{}; {}", all->message(), error.message()),
                       fmt::format("{}\n{}", all->hint(), error.hint()));
  }
  return all;
}

}  // namespace

Session::Session(const std::string& id, const Member& first, const Setting& setting,
                 const CancelToken& cancel)
    : id_(id),
      spec_(first.task().read.capture),
      setting_(setting),
      lock_name_(stream_lock_name(id, first.table()->identity)),
      stream_(
          database_of(first.table()->captured), stream_name(spec_, id),
          StagingArea::open(spec_.staging, id, setting.environment.connections, setting.environment.state),
          cancel) {}

bool Session::advance(const Members& members, Snapshots& snapshots, double wait_seconds) {
  if (!setting_.is_dry() && !take_lock(members)) return false;
  begin_snapshots(members, snapshots);
  if (setting_.is_dry()) return false;
  update_roster(members);
  stream_.make_way();
  if (!revise_demand(members, false)) return false;
  const bool has_read = read_round(members, wait_seconds);
  if (setting_.environment.cancel.is_cancelled()) return has_read;
  if (!setting_.trigger.repeats() || steady_seconds() >= tend_at_) {
    update_roster(members);
    if (tend(members) && revise_demand(members, true)) acknowledge(members);
  }
  if (has_attached_) release_if_unused(members);
  return has_read;
}

bool Session::attempt(const Members& members, const std::function<void()>& work) {
  if (members.empty()) return false;
  try {
    work();
    return true;
  } catch (const StreamBusy& busy) {
    for (Member* member : members) member->give_way(busy.message());
  } catch (...) {
    const Error error = current_error();
    for (Member* member : members) member->fail(error, true);
  }
  return false;
}

bool Session::take_lock(const Members& members) {
  if (lock_) return true;
  Members active = in_phase(members, Member::Phase::following);
  std::ranges::copy(in_phase(members, Member::Phase::wants_snapshot), std::back_inserter(active));
  if (std::ranges::all_of(members, &Member::is_left_out)) return false;
  if (auto taken = Lock::try_acquire(setting_.environment.state.lock_file(), lock_name_)) {
    lock_.emplace(std::move(*taken));
    return true;
  }
  for (Member* member : active) member->give_way("another run on this machine is reading the table's stream");
  return false;
}

void Session::check(const Members& members) {
  std::vector<ChangeStream::Obstacle> obstacles;
  const auto find_obstacles = [&](ChangeStream& stream) { obstacles = stream.check(tables_of(members)); };
  if (!attempt(members, [&] { stream_.use(find_obstacles); })) return;
  for (size_t i = 0; i < members.size(); ++i) {
    if (const std::optional<Error> error = obstacles_of(i, obstacles)) members[i]->fail(*error);
  }
}

void Session::begin_snapshots(const Members& members, Snapshots& snapshots) {
  const auto wanting = [&] {
    Members chosen = in_phase(members, Member::Phase::wants_snapshot);
    if (setting_.is_dry())
      std::ranges::copy(in_phase(members, Member::Phase::following), std::back_inserter(chosen));
    return chosen;
  };
  check(wanting());
  const Members fit = wanting();
  const auto attach = [&](ChangeStream& stream) { stream.attach(tables_of(fit)); };
  if (!setting_.is_dry() && !attempt(fit, [&] { stream_.use(attach); })) return;
  has_attached_ = true;
  for (const Member* member : fit) {
    roster_.enrol(member->seat());
    detached_.erase(member->seat());
  }
  const Json roster = roster_.to_json();
  for (Member* member : fit) snapshots.begin(*member, member->begin_snapshot(id_, roster), stream_);
}

bool Session::read_round(const Members& members, double wait_seconds) {
  const Members following = free_to_load(in_phase(members, Member::Phase::following), members);
  ScratchFile file = make_spool_file();
  std::map<const Member*, std::unique_ptr<Spool>> spools;
  std::vector<SharedStream::Reader> readers;
  for (const Member* member : following) {
    readers.push_back({(spools[member] = member->begin_round(file)).get(),
                       track_id(member->seat(), *member->table()->standing)});
  }

  LogPosition end;
  const bool has_read = attempt(following, [&] {
    if (setting_.trigger.kind != Trigger::Kind::continuous && !until_)
      stream_.use([&](ChangeStream& stream) { until_ = stream.fetch_end(); });
    end = stream_.read(readers, {until_, wait_seconds, gather_seconds, setting_.environment.commit_rows});
  });
  if (!has_read) return false;
  const bool is_last = until_ && end >= *until_;
  if (is_last) until_.reset();

  Members busy;
  for (Member* member : following) {
    const Spool& spool = *spools[member];
    if (spool.is_idle()) {
      member->end_round(spool, saved_roster_, stream_, is_last);
    } else {
      busy.push_back(member);
    }
  }
  for_each_member(busy, setting_, [&](Member& member) {
    member.end_round(*spools.at(&member), saved_roster_, stream_, is_last);
  });
  return true;
}

void Session::update_roster(const Members& members) {
  std::map<std::string, const Member*> seated;
  for (const Member* member : members) {
    seated[member->seat()] = member;
    if (member->has_position()) roster_.enrol(member->seat());
  }
  for (const auto& [seat, since] : roster_.behind_since()) {
    const auto member = seated.find(seat);
    const std::optional<bool> is_behind = member == seated.end() ? true : member->second->is_behind();
    if (is_behind) roster_.set_behind(seat, *is_behind);
  }
  saved_roster_ = roster_.to_json();
}

bool Session::revise_demand(const Members& members, bool is_urgent) {
  DemandKeeper* demand = stream_.demand();
  if (demand == nullptr) return true;
  DemandKeeper::Census census;
  for (const auto& [seat, since] : roster_.behind_since())
    (has_expired(since) ? census.settled : census.unsettled).insert(seat);
  for (const Member* member : members) {
    const std::string& seat = member->seat();
    const Table* table = member->table();
    const bool is_given_up = census.settled.erase(seat) > 0 && member->phase() != Member::Phase::following;
    if (table != nullptr && !table->standing) census.unsettled.erase(seat);
    // Its snapshot has a track that its destination may not tell of yet.
    if (table == nullptr || member->phase() == Member::Phase::in_snapshot) continue;
    census.settled.insert(seat);
    if (!table->standing || is_given_up) continue;
    census.tracks.emplace(track_id(seat, *table->standing),
                          Track{seat, table->captured, table->standing->mark});
  }
  try {
    demand->revise(census, is_urgent);
    return true;
  } catch (const Error& error) {
    for (Member* member : in_phase(members, Member::Phase::following)) member->fail(error, true);
    return false;
  }
}

bool Session::tend(const Members& members) {
  const double began = steady_seconds();
  Members chosen;
  while (tended_ < members.size() && (chosen.size() < tended_at_once_max || !setting_.trigger.repeats()))
    chosen.push_back(members[tended_++]);
  for_each_member(free_to_load(chosen, members), setting_,
                  [&](Member& member) { member.tend(saved_roster_); });
  tend_seconds_ += steady_seconds() - began;
  if (tended_ < members.size()) return false;
  tended_ = 0;
  tend_at_ = steady_seconds() + std::max(tend_seconds_min, 10 * std::exchange(tend_seconds_, 0));
  return true;
}

void Session::release_if_unused(const Members& members) {
  const auto has_failed_first = [&](const auto& seat) {
    return std::ranges::any_of(members, [&](const Member* member) {
      return member->seat() == seat.first && member->table() != nullptr && !member->has_position() &&
             member->has_ended();
    });
  };
  if (!std::ranges::all_of(roster_.behind_since(), has_failed_first)) return;
  has_attached_ = false;
  try {
    stream_.release();
  } catch (const Error& error) {
    warn_once(members,
              "no table was loaded, and the source may still keep its log for them: " + error.message());
  }
}

bool Session::has_expired(int64_t behind_since) const {
  return behind_since != 0 &&
         static_cast<double>(now_micros() - behind_since) >= spec_.detach_after_seconds * micros_per_second;
}

void Session::warn_once(const Members& members, const std::string& warning) {
  const auto heard = std::ranges::find_if_not(members, &Member::is_left_out);
  if (heard != members.end() && warned_.insert(warning).second) (*heard)->warn(warning);
}

void Session::acknowledge(const Members& members) {
  std::map<std::string, const Member*> seated;
  for (const Member* member : members) {
    // A snapshot's place in the log is not known until it is committed.
    if (member->phase() == Member::Phase::in_snapshot) return;
    seated[member->seat()] = member;
  }
  std::optional<LogPosition> lowest;
  bool has_stragglers = false;
  for (const auto& [seat, since] : roster_.behind_since()) {
    const auto member = seated.find(seat);
    if (has_expired(since)) {
      has_stragglers |= member != seated.end() && member->second->has_position();
    } else if (member == seated.end()) {
      const auto limit = static_cast<int64_t>(spec_.detach_after_seconds);
      return warn_once(members,
                       fmt::format("the stream also feeds tables that this run lacks, so the source keeps "
                                   "its log for them until {}",
                                   format_instant((since / micros_per_second + limit) * micros_per_second)));
    } else if (member->second->table() == nullptr) {
      return;
    } else if (const std::optional<Standing>& standing = member->second->table()->standing) {
      lowest = std::min(lowest.value_or(standing->mark.position), standing->mark.position);
    }
  }
  const bool follows = !in_phase(members, Member::Phase::following).empty();
  if (!has_stragglers && (!follows || !lowest || *lowest <= acknowledged_)) return;
  try {
    if (!lowest) stream_.use([&](ChangeStream& stream) { lowest = stream.fetch_end(); });
    if (*lowest > acknowledged_) stream_.acknowledge(*lowest);
    acknowledged_ = std::max(acknowledged_, *lowest);
    detach_expired(members);
  } catch (const Error& error) {
    if (setting_.environment.cancel.is_cancelled()) return;
    warn_once(members, "the source could not be told that it may release its log: " + error.message());
  }
}

void Session::detach_expired(const Members& members) {
  const auto is_expired = [&](const Member* member) {
    const auto seat = roster_.behind_since().find(member->seat());
    return seat != roster_.behind_since().end() && has_expired(seat->second);
  };
  for (const Member* member : members) {
    const Table* table = member->table();
    // Once the stream is past its mark, the table's gap shows whether or not its destination can be told.
    if (table == nullptr || !table->standing || !is_expired(member) ||
        table->standing->mark.position >= acknowledged_ || !detached_.insert(member->seat()).second)
      continue;
    const bool is_needed = std::ranges::any_of(members, [&](const Member* other) {
      return !is_expired(other) && other->table() != nullptr &&
             other->table()->identity.object == table->identity.object;
    });
    if (!is_needed) stream_.use([&](ChangeStream& stream) { stream.detach(table->captured); });
    if (table->standing->is_detached) continue;
    warn_once(members, fmt::format("{} has been behind for too long, so it is detached and needs a refresh",
                                   quote(table->identity.name)));
  }
}

}  // namespace inlet::capture
