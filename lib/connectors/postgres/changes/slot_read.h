#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connectors/postgres/changes/table_feed.h"

namespace inlet::postgres {

/// By a layout's text, the facts that agreed with it at the end of the last read. They save the next a look.
using SeenTables = std::map<std::string, SeenTable>;

/// One ChangeStream::read: it stops the followers that cannot go on, and gives the others their changes.
class SlotRead {
 public:
  /// The arguments outlive it.
  SlotRead(StreamControl& control, std::span<Follower* const> followers, const SeenTables& seen);

  /// The lowest mark of the followers that go on, if any does.
  std::optional<Lsn> start() const;
  /// Stops those whose changes the slot does not have.
  void require_slot();
  void stop_all(const Error& error);

  /// `reader` is at or before the start.
  void read(SlotReader& reader, const ReadLimits& limits);
  /// Hands over the rest, and looks for DDL once more if the log has `moved`.
  SeenTables finish(Lsn position, bool moved);

 private:
  /// A feed is null once it has been stopped.
  using Feed = std::unique_ptr<TableFeed>;

  template <class Step>
  void tend(Feed& feed, const Step& step);
  void review(const std::vector<Feed*>& feeds);
  void review_all();
  void review_for_transaction();
  void find_routes();
  const std::vector<Feed*>& feeds_of(Oid part);

  void take(const LogMessage& message, const SlotReader& reader);
  void take_change(const LogMessage& change, const SlotReader& reader);
  void take_truncation(const std::vector<Oid>& parts);

  StreamControl& control_;
  std::vector<Feed> feeds_;
  /// By the oid of a table or partition. Empty for one that is known to be nobody's.
  std::map<Oid, std::vector<Feed*>> routes_;
  CommitStamp commit_;
  uint32_t transaction_ = 0;
  bool has_reviewed_transaction_ = false;
  uint64_t changes_ = 0;
  size_t unflushed_bytes_ = 0;
};

}  // namespace inlet::postgres
