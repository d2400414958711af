#pragma once

#include "engine/coverage.h"
#include "engine/event_paths.h"
#include "engine/open_task.h"
#include "engine/trigger.h"
#include "queues/source_queues.h"
#include "state/runs.h"

namespace inlet {

/// The options with their references resolved. They hold secrets.
queues::QueueOptions resolve_queue_options(const Options& options);
/// For a task that has a queue.
queues::Owner queue_owner_of(const OpenTask& open);
/// Throws if two of the tasks want the same messages.
void refuse_rival_readers(const std::vector<Task>& tasks);

/// A task's queue of notifications, and the reasons to list its files all the same. Each `take` begins a
/// round, which is a listing or some messages. After an error it connects again.
class FileQueue : public Arrivals {
 public:
  /// The references outlive the queue.
  struct Setting {
    const Connections& connections;
    RunRecord& run;
    const CancelToken& cancel;
    Trigger::Kind trigger;
  };

  /// Sends nothing yet, and may outlive `open`, whose source is files.
  FileQueue(const OpenTask& open, const Setting& setting);
  ~FileQueue() override;

  const std::string& task_id() const { return owner_.id; }

  /// Goes by what the destination says, rather than by earlier rounds.
  void start_from(const Coverage& coverage) { settled_ = pending_ = coverage; }
  /// Whatever `take` has said, the round is a listing that begins now.
  void note_listing();
  /// Whether another round should follow without a pause.
  bool has_more() const { return has_more_; }
  /// The round's files are committed, or left for good, so its messages are deleted. A failure is a warning.
  void settle(Findings& findings);

  /// For a commit, which may end the round.
  const Coverage& coverage(bool ends_round) const { return ends_round ? pending_ : settled_; }
  /// After a round with nothing to commit: whether a later run would list for lack of it.
  bool is_worth_saving(const Coverage& saved) const;

  /// Only a cancellation is thrown; the next `take` throws any other error.
  void wait(double seconds, const CancelToken& cancel) override;
  News take() override;
  bool is_unfinished(const FileInfo& file) override;
  void remind(const std::string& path) override;

 private:
  void connect();
  void disconnect();
  /// Adds those since the last call to the counts of the load at hand, which the connection may outlive.
  void pass_on_requests();
  Error break_off(const Error& error);
  int64_t listing_due() const;
  News gather();
  void expect_lost_messages();

  Setting setting_;
  queues::QueueOptions options_;
  queues::Owner owner_;
  std::optional<StoreLocation> store_;
  /// Null unless the source is a mount.
  std::shared_ptr<Storage> mount_;
  EventPaths paths_;
  std::string rules_;
  size_t files_max_;
  double backfill_seconds_;

  // Of the connection.
  std::unique_ptr<queues::Inbox> inbox_;
  std::shared_ptr<const RequestCounts> requests_;
  int64_t requests_passed_on_ = 0;
  queues::QueueFacts facts_{};
  int64_t reliable_from_micros_ = 0;
  std::string basis_;
  bool was_read_ = false;
  std::optional<Error> fault_;
  std::vector<std::string> notices_;

  Coverage settled_;
  Coverage pending_;
  bool has_listed_ = false;
  /// A listing is not followed by another just because that is due already.
  bool was_listing_ = false;

  // Of the round.
  bool is_unsettled_ = false;
  bool is_listing_ = false;
  bool has_messages_ = false;
  bool has_more_ = false;

  /// Messages that were received and lost sight of are back by this steady time; 0 if there are none.
  double lost_until_ = 0;
  bool is_at_end_ = false;
  int waits_for_lost_ = 0;
};

}  // namespace inlet
