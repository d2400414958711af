#include <algorithm>

#include "connectors/postgres/changes/checks.h"
#include "connectors/postgres/changes/publishing.h"
#include "connectors/postgres/changes/slot_read.h"
#include "connectors/postgres/changes/slot_snapshot.h"
#include "connectors/postgres/connector.h"

namespace inlet::postgres {
namespace {

/// Whether the server has refused to decode because the slot, its log or a publication is gone.
bool tells_of_gap(const Error& error) {
  return error.code() == "42704" || error.code() == "55000" || error.code() == "58P01";
}

class SlotStream final : public ChangeStream {
 public:
  SlotStream(const Endpoint& database, const StreamName& name, const CancelToken& cancel)
      : control_(database.location, name, cancel), exports_(control_) {}

  std::vector<Obstacle> check(std::span<const CapturedTable> tables) override {
    return fetch_obstacles(control_, tables);
  }

  void attach(std::span<const CapturedTable> tables) override {
    withdraw_harmed_tables(control_);
    if (!publish_tables(control_, tables)) return;
    exports_.retire();
    // Some servers' senders never notice a table that is published while a transaction writes to it.
    reader_.reset();
  }

  void detach(const CapturedTable& table) override { withdraw_table(control_, table); }

  void release() override {
    reader_.reset();
    exports_.retire();
    drop_slot_and_publications(control_);
  }

  std::vector<std::string> fetch_kept_streams() override { return control_.fetch_own_streams(); }

  std::unique_ptr<TableSnapshot> open_snapshot(const CapturedTable& table) override {
    return open_slot_snapshot(table, control_, exports_);
  }

  LogPosition fetch_end() override { return format_lsn(control_.fetch_end()); }

  LogPosition read(std::span<Follower* const> followers, const ReadLimits& limits) override {
    exports_.retire();
    SlotRead read(control_, followers, seen_);
    try {
      if (const std::optional<Lsn> start = connect_for(read)) {
        read.read(*reader_, limits);
        reader_->rest();
        const Lsn position = reader_->position();
        seen_ = read.finish(position, position > *start);
        return format_lsn(position);
      }
    } catch (const Error& error) {
      reader_.reset();
      // A type without a binary form has come into a table, and the next reader will ask for text.
      if (error.code() == "42883") throw error.as_retryable();
      if (!tells_of_gap(error)) throw;
      read.stop_all(gap_error(error.message()));
    }
    reader_.reset();
    if (limits.until) return *limits.until;
    control_.cancel().sleep(limits.wait_seconds);
    return fetch_end();
  }

  void acknowledge(const LogPosition& position) override {
    const Lsn lsn = parse_lsn(position);
    // Some servers would move the slot back.
    if (lsn <= confirmed_) return;
    exports_.retire();
    if (!reader_ || !reader_->wake()) {
      reader_.reset();
      const std::optional<SlotFacts> slot = control_.fetch_slot();
      if (!slot || !slot->fits || slot->is_lost || lsn <= slot->confirmed) return;
      reader_ = std::make_unique<SlotReader>(control_, lsn);
    }
    reader_->confirm(lsn);
    reader_->rest();
    confirmed_ = lsn;
  }

  Json fetch_status(const CapturedTable& /*table*/, const TableMark& mark) override {
    const std::optional<SlotFacts> slot = control_.fetch_slot();
    if (!slot || slot->is_lost) return Json::object();
    const auto bytes_since = [&](Lsn lsn) { return slot->log_end - std::min(lsn, slot->log_end); };
    return Json::object({{"lag_bytes", bytes_since(parse_lsn(mark.position))},
                         {"retained_bytes", bytes_since(slot->restart)}});
  }

 private:
  /// Leaves a reader that is awake and not past the read's start, which it returns. None if no follower is
  /// left.
  std::optional<Lsn> connect_for(SlotRead& read) {
    std::optional<Lsn> start = read.start();
    if (start && reader_ && reader_->wake() && reader_->position() <= *start) return start;
    reader_.reset();
    read.require_slot();
    start = read.start();
    if (!start) return start;
    reader_ = std::make_unique<SlotReader>(control_, *start);
    // The server would start later without a word, had another process advanced the slot just now.
    confirmed_ = control_.fetch_slot().value_or(SlotFacts()).confirmed;
    if (confirmed_ > *start)
      throw Error(ErrorKind::source, "another process has advanced the slot", "run again").as_retryable();
    return start;
  }

  StreamControl control_;
  SnapshotExports exports_;
  std::unique_ptr<SlotReader> reader_;
  Lsn confirmed_ = 0;
  SeenTables seen_;
};

}  // namespace
}  // namespace inlet::postgres

namespace inlet {

std::unique_ptr<ChangeStream> open_postgres_stream(const Endpoint& database, const StreamName& name,
                                                   const CancelToken& cancel) {
  return std::make_unique<postgres::SlotStream>(database, name, cancel);
}

}  // namespace inlet
