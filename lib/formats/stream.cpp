#include "formats/stream.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/buffer.h"
#include "base/error.h"

namespace inlet {
namespace {

class FileStream : public ByteStream {
 public:
  FileStream(std::shared_ptr<const ReadFile> file, uint64_t offset)
      : file_(std::move(file)), offset_(std::min(offset, file_->size())) {}

  size_t read(char* out, size_t count) override {
    count = std::min<uint64_t>(count, file_->size() - offset_);
    if (count > 0) file_->read(offset_, count, out);
    offset_ += count;
    return count;
  }
  uint64_t file_offset() const override { return offset_; }

 private:
  std::shared_ptr<const ReadFile> file_;
  uint64_t offset_;
};

class AheadStream : public ByteStream {
 public:
  explicit AheadStream(std::unique_ptr<ByteStream> bytes)
      : bytes_(std::move(bytes)), thread_([this] { produce(); }) {}
  AheadStream(const AheadStream&) = delete;
  AheadStream& operator=(const AheadStream&) = delete;
  ~AheadStream() override {
    update([&] { stopped_ = true; });
    thread_.join();
  }

  size_t read(char* out, size_t count) override {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return drained_ < filled_ || stopped_; });
      if (drained_ == filled_ && failure_) std::rethrow_exception(failure_);
      if (drained_ == filled_) return 0;
    }
    const Slot& slot = slots_[drained_ % slot_count];
    const size_t got = slot.bytes.view().copy(out, count, used_);
    used_ += got;
    file_offset_ = slot.file_offset;
    if (used_ == slot.bytes.size()) {
      used_ = 0;
      update([&] { ++drained_; });
    }
    return got;
  }
  uint64_t file_offset() const override { return file_offset_; }

 private:
  // Enough to keep going while the reader's thread compresses a row group.
  static constexpr size_t slot_count = 16;
  static constexpr size_t slot_bytes = size_t{1} << 20;

  struct Slot {
    Buffer bytes;
    uint64_t file_offset = 0;
  };

  template <class Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return filled_ - drained_ < slot_count || stopped_; });
    return !stopped_;
  }

  void produce() {
    try {
      while (wait_for_room()) {
        Slot& slot = slots_[filled_ % slot_count];
        slot.bytes.reserve(slot_bytes);
        slot.bytes.resize(bytes_->read(slot.bytes.data(), slot_bytes));
        slot.file_offset = bytes_->file_offset();
        if (slot.bytes.empty()) break;
        update([&] { ++filled_; });
      }
    } catch (...) {
      update([&] { failure_ = std::current_exception(); });
    }
    update([&] { stopped_ = true; });
  }

  std::unique_ptr<ByteStream> bytes_;
  Slot slots_[slot_count];
  size_t used_ = 0;
  uint64_t file_offset_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t filled_ = 0;
  uint64_t drained_ = 0;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace

std::string first_bytes(ByteStream& stream, size_t count) {
  constexpr size_t read_bytes_min = 16;
  std::string bytes(count + read_bytes_min, '\0');
  size_t size = 0;
  while (size < count) {
    const size_t got = stream.read(bytes.data() + size, bytes.size() - size);
    if (got == 0) break;
    size += got;
  }
  bytes.resize(size);
  return bytes;
}

void drain(ByteStream& from, ScratchFile& to, const CancelToken& cancel) {
  Buffer bytes;
  bytes.resize(size_t{256} << 10);
  while (const size_t size = from.read(bytes.data(), bytes.size())) {
    cancel.check();
    to.write({bytes.data(), size});
  }
}

std::shared_ptr<const ReadFile> unpack(std::shared_ptr<const ReadFile> file, std::optional<Compression> given,
                                       const CancelToken& cancel) {
  const Compression compression = compression_of(*file, given);
  if (compression == Compression::none) return file;
  const auto plain = std::make_shared<ScratchFile>(file->name());
  drain(*decompress(std::move(file), compression), *plain, cancel);
  return plain;
}

std::unique_ptr<ByteStream> stream_from(std::shared_ptr<const ReadFile> file, uint64_t offset) {
  return std::make_unique<FileStream>(std::move(file), offset);
}

std::unique_ptr<ByteStream> read_ahead(std::unique_ptr<ByteStream> bytes) {
  return std::make_unique<AheadStream>(std::move(bytes));
}

}  // namespace inlet
