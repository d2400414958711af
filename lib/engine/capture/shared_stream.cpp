#include "engine/capture/shared_stream.h"

#include "connectors/connector.h"

namespace inlet::capture {

void SharedStream::use(const std::function<void(ChangeStream&)>& work) {
  {
    std::unique_lock lock(mutex_);
    const uint64_t ticket = tickets_++;
    turned_.wait(lock, [&] { return turn_ == ticket; });
  }
  try {
    work(*peek());
  } catch (...) {
    end_turn(true);
    throw;
  }
  end_turn(false);
}

std::shared_ptr<ChangeStream> SharedStream::peek() {
  const std::scoped_lock lock(mutex_);
  if (!stream_) stream_ = open_change_stream(database_, name_, cancel_);
  return stream_;
}

void SharedStream::end_turn(bool has_failed) {
  const std::scoped_lock lock(mutex_);
  if (has_failed) stream_.reset();
  ++turn_;
  turned_.notify_all();
}

}  // namespace inlet::capture
