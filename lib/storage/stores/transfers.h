#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "base/cancel.h"

namespace inlet::stores {

/// Threads that wait for the network, so that workers need not. They end with the last that holds them.
class TransferThreads;
std::shared_ptr<TransferThreads> transfer_threads();

/// One file's requests in the background. Those that are left when it is destroyed are cancelled and waited
/// for. Thread-safe.
class Transfers {
 public:
  using Job = std::function<void(const CancelToken&)>;

  explicit Transfers(std::shared_ptr<TransferThreads> threads) : threads_(std::move(threads)) {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers() { abandon(); }

  /// The job is called even if it is cancelled first. `parent` may be null. If the job holds `bytes` of
  /// memory, this waits until the process's jobs have room for them.
  void start(Job job, const CancelToken* parent, size_t bytes = 0);
  /// Throws what the first job to fail has thrown.
  void check() const;
  /// Waits for all, and checks.
  void finish();
  void abandon();

 private:
  friend class TransferThreads;

  std::shared_ptr<TransferThreads> threads_;
  // Guarded by the threads' mutex.
  size_t unfinished_ = 0;
  std::optional<CancelToken> cancel_;
  std::exception_ptr failure_;
};

}  // namespace inlet::stores
