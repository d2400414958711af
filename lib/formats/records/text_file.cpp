#include "formats/records/text_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/encoding.h"

namespace inlet {
namespace {

// Small enough to stay in the second-level cache beside a batch.
constexpr size_t read_bytes = size_t{128} << 10;
/// See ByteStream::read.
constexpr uint64_t read_bytes_min = 16;

/// Drops the first bytes of a stream that cannot seek.
class LateStream : public ByteStream {
 public:
  LateStream(std::unique_ptr<ByteStream> bytes, uint64_t skipped)
      : bytes_(std::move(bytes)), left_(skipped) {}

  size_t read(char* out, size_t count) override {
    while (true) {
      const size_t got = bytes_->read(out, count);
      const size_t dropped = std::min<uint64_t>(got, left_);
      left_ -= dropped;
      if (dropped > 0) std::memmove(out, out + dropped, got - dropped);
      if (got == 0 || got > dropped) return got - dropped;
    }
  }
  uint64_t file_offset() const override { return bytes_->file_offset(); }

 private:
  std::unique_ptr<ByteStream> bytes_;
  uint64_t left_;
};

}  // namespace

TextFile::TextFile(InputFile file, std::string encoding) : file_(std::move(file)) {
  const std::shared_ptr<const ReadFile> bytes = file_.open();
  compression_ = compression_of(*bytes, file_.compression);
  encoding_ = choose_encoding(first_bytes(*decompress(bytes, compression_), encoding_head_bytes),
                              std::move(encoding));
}

std::unique_ptr<ByteStream> TextFile::open(uint64_t offset) const {
  if (is_plain()) return stream_from(file_.open(), offset);
  std::unique_ptr<ByteStream> stream = decompress(file_.open(), compression_);
  if (!encoding_.empty()) stream = decode(std::move(stream), encoding_, name());
  return std::make_unique<LateStream>(std::move(stream), offset);
}

std::string TextFile::head() const {
  const std::string text = first_bytes(*open(0), 4096);
  return text.substr(text.starts_with(utf8_mark) ? utf8_mark.size() : 0);
}

std::string LineCounter::where(uint64_t offset, const CancelToken& cancel) {
  if (!stream_) start_near(offset);
  while (offset_ < offset) {
    if (unread_.empty()) {
      cancel.check();
      unread_ = {buffer_.data(), stream_->read(buffer_.data(), read_bytes)};
      if (unread_.empty()) break;
    }
    const std::string_view text = unread_.substr(0, offset - offset_);
    unread_.remove_prefix(text.size());
    count(text);
  }
  return fmt::format("'{}' line {}", file_.name(), line_);
}

void LineCounter::start_near(uint64_t offset) {
  const std::scoped_lock lock(file_.mutex_);
  std::tie(offset_, line_) = *std::prev(file_.lines_.upper_bound(offset));
  stream_ = file_.open(offset_);
  buffer_.reserve(read_bytes);
}

void LineCounter::count(std::string_view text) {
  for (size_t at = text.find('\r'); at != npos; at = text.find('\r', at + 1)) ++line_;
  for (size_t at = text.find('\n'); at != npos; at = text.find('\n', at + 1)) {
    if (at == 0 ? !after_return_ : text[at - 1] != '\r') ++line_;
  }
  after_return_ = text.ends_with('\r');

  constexpr uint64_t spacing = uint64_t{4} << 20;
  const uint64_t before = std::exchange(offset_, offset_ + text.size());
  if (file_.is_plain() && !after_return_ && before / spacing != offset_ / spacing) {
    const std::scoped_lock lock(file_.mutex_);
    file_.lines_.emplace(offset_, line_);
  }
}

Window::Window(const TextFile& file, uint64_t offset, const CancelToken& cancel, bool ahead)
    : file_(file), cancel_(cancel), stream_(file.open(offset)), offset_(offset) {
  if (ahead && !file.is_plain()) stream_ = read_ahead(std::move(stream_));
  buffer_.reserve(1);
}

double Window::stored_share() const {
  const uint64_t text_bytes = offset_ + text().size();
  return text_bytes == 0 ? 1 : static_cast<double>(stream_->file_offset()) / static_cast<double>(text_bytes);
}

void Window::grow() {
  if (text().size() >= record_bytes_max) {
    throw Error(ErrorKind::data,
                fmt::format("{}: the record is longer than {} MiB", where(offset_), record_bytes_max >> 20),
                "look there for a quote or a bracket that is never closed");
  }
  want(std::min(2 * text().size() + 1, record_bytes_max));
}

void Window::read_more(size_t count) {
  cancel_.check();
  const size_t kept = buffer_.size() - used_;
  if (used_ > 0) std::memmove(buffer_.data(), buffer_.data() + used_, kept);
  used_ = 0;
  buffer_.resize(kept);
  // A small file gets a small buffer.
  const uint64_t left = file_.is_plain() ? file_.size() - stream_->file_offset() : UINT64_MAX;
  const size_t room = std::min(std::max(read_bytes, count - kept), std::max(left, read_bytes_min));
  const size_t got = stream_->read(buffer_.extend(room), room);
  buffer_.resize(kept + got);
  is_last_ = got == 0 || got == left;
}

}  // namespace inlet
