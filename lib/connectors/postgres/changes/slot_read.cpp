#include "connectors/postgres/changes/slot_read.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/postgres/changes/publishing.h"

namespace inlet::postgres {
namespace {

/// Over all tables, each of which would otherwise keep a batch.
constexpr size_t unflushed_bytes_max = 16 << 20;

}  // namespace

template <class Step>
void SlotRead::tend(Feed& feed, const Step& step) {
  try {
    if (feed) step();
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == ErrorKind::connection) throw;
    control_.cancel().check();
    feed->follower().stop(error);
    feed.reset();
  }
}

SlotRead::SlotRead(StreamControl& control, std::span<Follower* const> followers, const SeenTables& seen)
    : control_(control) {
  const std::string server = control.use([](SourceConnection& connection) { return connection.server_id(); });
  for (Follower* follower : followers) {
    try {
      Feed feed = std::make_unique<TableFeed>(*follower, control);
      if (feed->layout().server() != server) throw gap_error("the table was loaded from another server");
      feeds_.push_back(std::move(feed));
    } catch (const Error& error) {
      follower->stop(error);
    }
  }
  std::vector<Feed*> unseen;
  for (Feed& feed : feeds_) {
    const auto found = seen.find(feed->follower().mark().layout.dump());
    if (found == seen.end()) {
      unseen.push_back(&feed);
    } else {
      tend(feed, [&] { feed->review(found->second); });
    }
  }
  review(unseen);
}

std::optional<Lsn> SlotRead::start() const {
  std::optional<Lsn> lowest;
  for (const Feed& feed : feeds_) {
    if (feed) lowest = std::min(lowest.value_or(feed->mark()), feed->mark());
  }
  return lowest;
}

void SlotRead::require_slot() {
  const std::optional<SlotFacts> slot = control_.fetch_slot();
  const std::string name = "the replication slot " + quote(control_.names().slot);
  if (!slot || !slot->fits) return stop_all(gap_error(name + " is gone"));
  if (slot->is_lost)
    return stop_all(gap_error(fmt::format("the server has removed log that {} needs", name)));
  for (Feed& feed : feeds_) {
    tend(feed, [&] {
      const std::string mark = format_lsn(feed->mark());
      if (feed->mark() < slot->confirmed) {
        throw gap_error(fmt::format("the table is at {}, but {} has been made again or advanced, to {}", mark,
                                    name, format_lsn(slot->confirmed)));
      }
      if (feed->mark() > slot->log_end)
        throw gap_error(fmt::format("the table is at {}, but the server has been set back to {}", mark,
                                    format_lsn(slot->log_end)));
    });
  }
}

void SlotRead::stop_all(const Error& error) {
  for (Feed& feed : feeds_) {
    if (feed) feed->follower().stop(error);
    feed.reset();
  }
}

void SlotRead::review(const std::vector<Feed*>& feeds) {
  std::vector<CapturedTable> tables;
  tables.reserve(feeds.size());
  for (const Feed* feed : feeds) tables.push_back((*feed)->follower().table());
  CatalogFacts catalog = tables.empty() ? CatalogFacts() : fetch_facts(control_, tables);
  bool harms = false;
  for (size_t i = 0; i < feeds.size(); ++i) {
    std::optional<TableFacts>& facts = catalog.tables[i];
    harms |=
        facts && facts->membership && facts->membership->has_all_changes && !facts->can_publish_updates();
    tend(*feeds[i], [&] {
      if (!facts) throw gap_error("the table has been dropped or renamed");
      (*feeds[i])->review({std::move(*facts), catalog.position});
    });
  }
  if (harms) withdraw_harmed_tables(control_);
  find_routes();
}

void SlotRead::review_all() {
  std::vector<Feed*> feeds;
  for (Feed& feed : feeds_) {
    if (feed) feeds.push_back(&feed);
  }
  review(feeds);
}

void SlotRead::review_for_transaction() {
  if (std::exchange(has_reviewed_transaction_, true)) return;
  control_.await_visibility(transaction_);
  review_all();
}

void SlotRead::find_routes() {
  for (auto& [part, feeds] : routes_) feeds.clear();
  for (Feed& feed : feeds_) {
    if (!feed) continue;
    for (const PartFacts& part : feed->seen().facts.parts) routes_[part.oid].push_back(&feed);
  }
}

const std::vector<SlotRead::Feed*>& SlotRead::feeds_of(Oid part) {
  if (const auto found = routes_.find(part); found != routes_.end()) return found->second;
  // It may be a partition that is newer than the last look at the catalog.
  const auto is_partitioned = [](const Feed& feed) { return feed && feed->seen().facts.is_partitioned(); };
  if (std::ranges::any_of(feeds_, is_partitioned)) {
    control_.await_visibility(transaction_);
    const Result ancestors =
        control_.query(fmt::format("SELECT relid::oid FROM pg_partition_ancestors({}::oid)", part));
    for (size_t row = 0; row < ancestors.rows(); ++row) {
      const auto found = routes_.find(ancestors.integer(row, 0));
      if (found != routes_.end() && !found->second.empty()) review_for_transaction();
    }
  }
  return routes_[part];
}

void SlotRead::read(SlotReader& reader, const ReadLimits& limits) {
  const Lsn until = limits.until ? parse_lsn(*limits.until) : 0;
  double deadline = steady_seconds() + limits.wait_seconds;
  bool gathers = false;
  const auto is_over = [&] {
    if (limits.rows_max != 0 && changes_ >= limits.rows_max) return true;
    if (limits.until) return reader.position() >= until;
    if (changes_ > 0 && !std::exchange(gathers, true)) deadline = steady_seconds() + limits.gather_seconds;
    return steady_seconds() >= deadline;
  };
  if (limits.until && reader.position() >= until) return;
  do {
    if (const LogMessage* message = reader.next()) {
      take(*message, reader);
    } else {
      reader.ask_position();
    }
  } while (reader.is_in_transaction() || !is_over());
}

void SlotRead::take(const LogMessage& message, const SlotReader& reader) {
  using enum LogMessage::Kind;
  switch (message.kind) {
    case insert:
    case update:
    case remove: return take_change(message, reader);
    case truncate: return take_truncation(message.truncated);
    case begin:
      // Where the commit ends is told only after the rows.
      commit_ = {message.lsn + 1, format_lsn(message.lsn + 1), message.time};
      transaction_ = message.transaction;
      has_reviewed_transaction_ = false;
      return;
    case relation:
      if (const auto found = routes_.find(message.table); found != routes_.end()) {
        for (Feed* feed : found->second) tend(*feed, [&] { (*feed)->unbind(message.table); });
        // It may have become a partition.
        if (found->second.empty()) routes_.erase(found);
      }
      return;
    default: return;
  }
}

void SlotRead::take_change(const LogMessage& change, const SlotReader& reader) {
  const auto wants = [&](const Feed* feed) { return *feed && (*feed)->mark() < commit_.lsn; };
  const auto is_surprised = [&](const Feed* feed) {
    return wants(feed) && !(*feed)->is_bound(change.table) &&
           !(*feed)->knows(reader.columns_of(change.table));
  };
  const std::vector<Feed*>& feeds = feeds_of(change.table);
  if (std::ranges::any_of(feeds, is_surprised)) review_for_transaction();
  for (Feed* feed : feeds) {
    if (!wants(feed)) continue;
    ++changes_;
    unflushed_bytes_ += reader.message_size();
    tend(*feed, [&] {
      if (!(*feed)->is_bound(change.table)) (*feed)->bind(change.table, reader.columns_of(change.table));
      (*feed)->add(change, commit_);
    });
  }
  if (unflushed_bytes_ < unflushed_bytes_max) return;
  unflushed_bytes_ = 0;
  for (Feed& feed : feeds_) tend(feed, [&] { feed->flush(); });
}

void SlotRead::take_truncation(const std::vector<Oid>& parts) {
  std::set<Feed*> touched;
  for (const Oid part : parts) {
    for (Feed* feed : feeds_of(part)) touched.insert(feed);
  }
  for (Feed* feed : touched) {
    if (!*feed || (*feed)->mark() >= commit_.lsn) continue;
    ++changes_;
    tend(*feed, [&] { (*feed)->truncate(parts, commit_); });
  }
}

SeenTables SlotRead::finish(Lsn position, bool moved) {
  const auto reach = [&] {
    for (Feed& feed : feeds_) tend(feed, [&] { feed->reach(position); });
  };
  reach();
  if (moved) {
    review_all();
    reach();
  }
  SeenTables seen;
  for (const Feed& feed : feeds_) {
    if (feed) seen[feed->layout().to_json().dump()] = feed->seen();
  }
  return seen;
}

}  // namespace inlet::postgres
