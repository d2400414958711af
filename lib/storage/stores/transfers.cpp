#include "storage/stores/transfers.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/parallel.h"

namespace inlet::stores {

class TransferThreads {
 public:
  TransferThreads() = default;
  TransferThreads(const TransferThreads&) = delete;
  TransferThreads& operator=(const TransferThreads&) = delete;

  ~TransferThreads() {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
    has_job_.notify_all();
  }

 private:
  friend class Transfers;

  static constexpr size_t threads_max = 64;

  struct Queued {
    Transfers* owner;
    Transfers::Job job;
    size_t bytes;
  };

  bool has_room_for(size_t bytes) const {
    static const size_t bytes_max = std::clamp<size_t>(24 * available_cores(), 48, 256) << 20;
    return bytes == 0 || bytes_ == 0 || bytes_ + bytes <= bytes_max;
  }

  void add(Queued queued) {
    if (queue_.size() >= idle_ && threads_.size() < threads_max) threads_.emplace_back([this] { work(); });
    bytes_ += queued.bytes;
    ++queued.owner->unfinished_;
    queue_.push_back(std::move(queued));
    has_job_.notify_one();
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      has_job_.wait(lock, [&] { return is_ending_ || !queue_.empty(); });
      --idle_;
      if (queue_.empty()) return;
      Queued next = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      std::exception_ptr failure;
      try {
        next.job(*next.owner->cancel_);
      } catch (...) {
        failure = std::current_exception();
      }
      next.job = nullptr;
      lock.lock();
      if (failure && !next.owner->failure_) {
        next.owner->failure_ = failure;
        next.owner->cancel_->cancel();
      }
      bytes_ -= next.bytes;
      --next.owner->unfinished_;
      has_ended_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::condition_variable has_ended_;
  std::deque<Queued> queue_;
  size_t bytes_ = 0;
  size_t idle_ = 0;
  bool is_ending_ = false;
  std::vector<std::jthread> threads_;
};

std::shared_ptr<TransferThreads> transfer_threads() {
  static std::mutex mutex;
  static std::weak_ptr<TransferThreads> known;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<TransferThreads> threads = known.lock();
  if (!threads) known = threads = std::make_shared<TransferThreads>();
  return threads;
}

void Transfers::start(Job job, const CancelToken* parent, size_t bytes) {
  std::unique_lock lock(threads_->mutex_);
  while (!threads_->has_room_for(bytes)) {
    if (parent != nullptr) parent->check();
    threads_->has_ended_.wait_for(lock, std::chrono::milliseconds(CancelToken::poll_ms));
  }
  if (unfinished_ == 0) cancel_.emplace(parent);
  threads_->add({this, std::move(job), bytes});
}

void Transfers::check() const {
  const std::scoped_lock lock(threads_->mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Transfers::finish() {
  std::unique_lock lock(threads_->mutex_);
  threads_->has_ended_.wait(lock, [&] { return unfinished_ == 0; });
  if (failure_) std::rethrow_exception(failure_);
}

void Transfers::abandon() {
  std::unique_lock lock(threads_->mutex_);
  if (unfinished_ > 0) cancel_->cancel();
  threads_->has_ended_.wait(lock, [&] { return unfinished_ == 0; });
}

}  // namespace inlet::stores
