#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "task/change_stream.h"

namespace inlet::capture {

/// A ChangeStream for the rounds and for the snapshots that go on beside them. It is opened at first use, and
/// again after a failure. Thread-safe.
class SharedStream {
 public:
  /// `cancel` outlives it.
  SharedStream(Endpoint database, StreamName name, const CancelToken& cancel)
      : database_(std::move(database)), name_(std::move(name)), cancel_(cancel) {}

  /// Callers take turns, in the order in which they come.
  void use(const std::function<void(ChangeStream&)>& work);
  /// For the calls that ChangeStream lets any thread make at any time.
  std::shared_ptr<ChangeStream> peek();

 private:
  void end_turn(bool has_failed);

  Endpoint database_;
  StreamName name_;
  const CancelToken& cancel_;
  std::mutex mutex_;
  std::condition_variable turned_;
  uint64_t tickets_ = 0;
  uint64_t turn_ = 0;
  std::shared_ptr<ChangeStream> stream_;
};

}  // namespace inlet::capture
