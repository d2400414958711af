#include <deque>
#include <utility>

#include "base/buffer.h"
#include "storage/stores/objects.h"

namespace inlet::stores {
namespace {

/// A small object is one request. A larger one is sent in parts while the next are being written.
class ObjectWriter : public WriteFile {
 public:
  ObjectWriter(std::shared_ptr<Bucket> bucket, Write write)
      : bucket_(std::move(bucket)), write_(std::move(write)), transfers_(bucket_->threads()) {}
  ObjectWriter(const ObjectWriter&) = delete;
  ObjectWriter& operator=(const ObjectWriter&) = delete;

  ~ObjectWriter() override {
    transfers_.abandon();
    try {
      if (upload_) bucket_->abort_upload(*upload_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): remove_unpublished finds it later
    }
  }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (held_.size() == part_bytes()) send_part();
      const std::string_view piece = bytes.substr(0, part_bytes() - held_.size());
      // Pages that are never written cost nothing, and growing would copy.
      if (held_.size() + piece.size() > part_bytes() / 32) held_.reserve(part_bytes());
      held_.append(piece);
      bytes.remove_prefix(piece.size());
    }
  }

  bool publish(IfExists if_exists) override {
    write_.if_exists = if_exists;
    if (if_exists == IfExists::keep) bucket_->require_conditions(write_.key);
    if (!upload_) return bucket_->put(write_, held_.view());
    send_part();
    transfers_.finish();
    if (!bucket_->finish_upload(*upload_, {parts_.begin(), parts_.end()}, write_)) return false;
    upload_.reset();
    return true;
  }

 private:
  /// An object has at most 10,000 parts, so they grow.
  size_t part_bytes() const { return size_t{8} << (20 + parts_.size() / 1000); }

  void send_part() {
    transfers_.check();
    if (!upload_) upload_ = bucket_->begin_upload(write_);
    const auto bytes = std::make_shared<const Buffer>(std::exchange(held_, {}));
    std::string& part = parts_.emplace_back();
    const auto job = [this, bytes, &part, number = parts_.size()](const CancelToken& cancel) {
      cancel.check();
      part = bucket_->put_part(*upload_, number, bytes->view(), cancel);
    };
    transfers_.start(job, bucket_->errand().token(), bytes->size());
  }

  std::shared_ptr<Bucket> bucket_;
  Write write_;
  Buffer held_;
  std::optional<Upload> upload_;
  std::deque<std::string> parts_;
  Transfers transfers_;
};

}  // namespace

std::unique_ptr<WriteFile> write_object(std::shared_ptr<Bucket> bucket, std::string key, std::string mark) {
  return std::make_unique<ObjectWriter>(std::move(bucket), Write{std::move(key), std::move(mark)});
}

}  // namespace inlet::stores
