#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "engine/capture/spool.h"
#include "engine/capture/staging/demand.h"

namespace inlet::capture {

/// A ChangeStream for the rounds and for the snapshots that go on beside them. It is opened at first use, and
/// again after a failure. With a staging area, changes come from there as far as a gateway has staged them,
/// and from the source only while no gateway wants it. Thread-safe.
class SharedStream {
 public:
  struct Reader {
    Spool* spool;
    std::string track;
  };

  /// `cancel` outlives it.
  SharedStream(Endpoint database, StreamName name, std::optional<StagingArea> area,
               const CancelToken& cancel);

  /// Callers take turns, in the order in which they come. `work` calls none of the three below on the stream.
  void use(const std::function<void(ChangeStream&)>& work);
  /// These take a turn too. A read finishes the spools, and returns a position that all have reached.
  LogPosition read(const std::vector<Reader>& readers, const ReadLimits& limits);
  void acknowledge(const LogPosition& position);
  void release();

  /// For snapshots, and the other calls that ChangeStream lets any thread make at any time.
  std::shared_ptr<ChangeStream> peek();

  /// Null without a staging area.
  DemandKeeper* demand() { return demand_ ? &*demand_ : nullptr; }
  /// Lets go of what a gateway is waiting for, as far as no snapshot needs it.
  void make_way();

 private:
  /// An open stream. Its locks outlast its connections.
  struct Link {
    std::shared_ptr<Lock> source_lock;
    std::optional<Lock> snapshot_lock;
    std::unique_ptr<ChangeStream> stream;
  };

  void take_turn(const std::function<void()>& work);
  void end_turn(bool has_failed);
  /// The mutex is held.
  const std::shared_ptr<Link>& link();
  /// The stream, if the source's log is not the gateway's to read.
  std::shared_ptr<ChangeStream> claim_source();
  LogPosition read_in_turn(const std::vector<Reader>& readers, const ReadLimits& limits);

  Endpoint database_;
  StreamName name_;
  std::optional<StagingArea> area_;
  std::optional<DemandKeeper> demand_;
  const CancelToken& cancel_;
  std::mutex mutex_;
  std::condition_variable turned_;
  uint64_t tickets_ = 0;
  uint64_t turn_ = 0;
  std::shared_ptr<Link> link_;
  /// An earlier link may still have it, for a snapshot.
  std::weak_ptr<Lock> source_lock_;
};

}  // namespace inlet::capture
