#pragma once

#include "definitions/job.h"
#include "engine/intake.h"
#include "engine/refresh.h"

// The refresh of a table that several tasks load. A commit moves one task's position, so the first task
// commits the rows of them all, with the others' new positions inside its own, and then hands these over. The
// others load nothing from the start of the refresh until they have theirs. Any of them can finish the
// handing over.
namespace inlet {

/// Throws unless all the other tasks that have a position at the inspected sink are among these.
void require_all_refreshed(Sink& sink, std::vector<std::string> names);

/// Throws if a task that is left out of the job appends or merges in full into a table that is to be
/// refreshed. The table itself knows only of incremental ones.
void require_none_left_out(const Job& job, const Connections& connections);

/// Records the run's request for all of LoadEnvironment::sharers, or throws if they cannot be refreshed
/// together. False if this run has made the table, so that there is nothing to replace.
bool request_together(OpenTask& open, const LoadEnvironment& environment, const LoadContext& context);

Error unfinished_joint_refresh();

/// Whether the position holds those of other tasks.
bool owes_positions(const DestinationState& destination);
/// Commits each position that the task with this key holds for another, and then its own without them.
void hand_positions_over(Sink& sink, const std::string& first_key, const LoadContext& context);

/// One attempt at the commit.
class JointRefresh {
 public:
  /// Opens every task of the request. The arguments outlive it.
  JointRefresh(OpenTask& first, const RefreshRequest& request, const LoadEnvironment& environment,
               const CancelToken& cancel);

  /// Stops the tasks' own loads. Null if the request has changed meanwhile.
  std::unique_ptr<Transaction> begin(const LoadContext& context);
  /// Writes the rows of all the tasks, and gives the commit without its receipts.
  Commit load(Transaction& transaction, TaskProgress& progress, Transferred& moved);

  uint64_t rows_rejected() const;
  std::vector<std::string> warnings() const;

 private:
  struct Member {
    Task task;
    std::optional<OpenTask> open = {};
    std::string run_id = {};
    DestinationState destination = {};
    std::unique_ptr<Reading> reading = {};
    std::unique_ptr<Intake> intake = {};
  };

  void prepare(Member& member);
  LoadRequest joined_request() const;

  OpenTask& first_;
  const RefreshRequest& request_;
  const LoadEnvironment& environment_;
  const CancelToken& cancel_;
  /// The first task comes first.
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace inlet
