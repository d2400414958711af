#include "base/cancel.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/time.h"

namespace inlet {

CancelToken::CancelToken(const CancelToken* parent, double timeout_seconds) : parent_(parent) {
  set_timeout(timeout_seconds);
}

void CancelToken::set_timeout(double seconds) {
  started_ = steady_seconds();
  timeout_seconds_ = seconds;
}

bool CancelToken::timed_out() const {
  const double limit = timeout_seconds_;
  return limit > 0 && steady_seconds() - started_ > limit;
}

bool CancelToken::is_cancelled() const {
  return cancelled_ || timed_out() || (parent_ != nullptr && parent_->is_cancelled());
}

void CancelToken::check() const {
  if (parent_ != nullptr) parent_->check();
  if (cancelled_) throw Error(ErrorKind::cancelled, "cancelled", "run it again to carry on");
  if (timed_out()) {
    throw Error(ErrorKind::timeout, fmt::format("stopped at the time limit of {} s", timeout_seconds_.load()),
                "raise the job's timeout");
  }
}

void CancelToken::sleep(double seconds) const {
  const double end = steady_seconds() + seconds;
  for (check(); steady_seconds() < end; check()) {
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::min(end - steady_seconds(), poll_ms / 1000.0)));
  }
}

}  // namespace inlet
