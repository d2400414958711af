#include "queues/leases.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/error.h"
#include "base/parallel.h"
#include "base/time.h"

namespace inlet::queues {
namespace {

constexpr size_t calls_at_once = 16;
constexpr double farewell_seconds = 2;

void for_each_call(const MessageQueue& queue, std::span<std::string> receipts,
                   const std::function<void(std::span<std::string>)>& call) {
  if (receipts.empty()) return;
  const size_t step = queue.limits().per_call;
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t) {
    for (size_t first = 0; (first = next.fetch_add(step)) < receipts.size();)
      call(receipts.subspan(first, std::min(step, receipts.size() - first)));
  };
  run_in_parallel(std::min(calls_at_once, (receipts.size() + step - 1) / step), work,
                  [&] { next = receipts.size(); });
}

void hide_all(MessageQueue& queue, std::span<std::string> receipts, int seconds, const CancelToken& cancel) {
  for_each_call(queue, receipts, [&](std::span<std::string> some) { queue.hide(some, seconds, cancel); });
}

}  // namespace

Leases::Leases(MessageQueue& queue, int hide_seconds, const CancelToken& cancel)
    : queue_(queue), hide_seconds_(hide_seconds), cancel_(cancel), stop_(&cancel), keeper_([this] {
        keep_hidden();
      }) {}

Leases::~Leases() { give_all_back(); }

double Leases::next_renewal() const { return steady_seconds() + hide_seconds_ / 3.0; }

void Leases::hold(const std::string& id, std::string receipt) {
  const std::scoped_lock lock(mutex_);
  leases_[id] = {std::move(receipt), next_renewal()};
}

std::vector<std::string> Leases::let_go(const std::vector<std::string>& ids) {
  std::vector<std::string> receipts;
  if (ids.empty()) return receipts;
  const std::lock_guard renewing(renewing_);
  const std::lock_guard lock(mutex_);
  for (const std::string& id : ids) {
    if (auto lease = leases_.extract(id)) receipts.push_back(std::move(lease.mapped().receipt));
  }
  return receipts;
}

void Leases::remove(const std::vector<std::string>& ids) {
  std::vector<std::string> receipts = let_go(ids);
  for_each_call(queue_, receipts, [&](std::span<std::string> some) { queue_.remove(some, cancel_); });
}

void Leases::give_back(const std::vector<std::string>& ids) {
  std::vector<std::string> receipts = let_go(ids);
  hide_all(queue_, receipts, 0, cancel_);
}

bool Leases::give_all_back() noexcept {
  try {
    std::unique_lock lock(mutex_);
    stop_.cancel();
    lock.unlock();
    stopped_.notify_one();
    if (keeper_.joinable()) keeper_.join();
    std::vector<std::string> receipts;
    for (auto& [id, lease] : std::exchange(leases_, {})) receipts.push_back(std::move(lease.receipt));
    hide_all(queue_, receipts, 0, CancelToken(nullptr, farewell_seconds));
    return true;
  } catch (...) {
    return false;
  }
}

void Leases::keep_hidden() {
  const std::chrono::duration<double> tick(hide_seconds_ / 6.0);
  for (;;) {
    std::unique_lock lock(mutex_);
    if (stopped_.wait_for(lock, tick, [&] { return stop_.is_cancelled(); })) return;
    lock.unlock();
    renew();
  }
}

void Leases::renew() {
  const std::lock_guard renewing(renewing_);
  std::vector<std::string> ids;
  std::vector<std::string> receipts;
  std::unique_lock lock(mutex_);
  for (const auto& [id, lease] : leases_) {
    if (lease.renew_at > steady_seconds()) continue;
    ids.push_back(id);
    receipts.push_back(lease.receipt);
  }
  lock.unlock();

  const std::vector<std::string> earlier = receipts;
  const double renew_at = next_renewal();
  try {
    hide_all(queue_, receipts, hide_seconds_, CancelToken(&stop_, std::max(hide_seconds_, 10)));
  } catch (...) {  // NOLINT(bugprone-empty-catch): a lease that lapses only makes its message come twice
  }
  lock.lock();
  for (size_t i = 0; i < ids.size(); ++i) {
    // It may have been received again meanwhile.
    if (Lease& lease = leases_[ids[i]]; lease.receipt == earlier[i])
      lease = {std::move(receipts[i]), renew_at};
  }
}

}  // namespace inlet::queues
