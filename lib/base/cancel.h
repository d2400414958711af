#pragma once

#include <atomic>

namespace inlet {

/// Tells work to stop. Loops call check() once a batch, and waits wake every `poll_ms` to call it.
/// Thread-safe; a token must not outlive its parent.
class CancelToken {
 public:
  static constexpr int poll_ms = 50;

  /// Cancelled when `parent` is, or after `timeout_seconds` if that is positive.
  explicit CancelToken(const CancelToken* parent = nullptr, double timeout_seconds = 0);

  /// Safe in a signal handler.
  void cancel() { cancelled_ = true; }
  /// Replaces the timeout, which then counts from now. 0 is none.
  void set_timeout(double seconds);
  bool is_cancelled() const;
  /// Throws a `cancelled` or `timeout` error if work should stop.
  void check() const;
  /// Throws as check() does, without finishing the sleep.
  void sleep(double seconds) const;

 private:
  bool timed_out() const;

  const CancelToken* parent_;
  std::atomic<double> timeout_seconds_ = 0;
  std::atomic<double> started_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace inlet
