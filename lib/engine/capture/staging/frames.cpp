#include "engine/capture/staging/frames.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "formats/compression.h"

namespace inlet::capture {
namespace {

constexpr size_t frame_size_digits = 16;
constexpr size_t frame_digest_digits = 32;
constexpr uint64_t read_ahead_min = uint64_t{16} << 10;
constexpr uint64_t read_ahead_max = uint64_t{1} << 20;
constexpr int staged_zstd_level = 1;

std::string frame_prefix(std::string_view body) {
  return fmt::format("{:0{}x} {}\n", body.size(), frame_size_digits, digest(body));
}

}  // namespace

std::string encode_frame(Json note, std::string_view payload) {
  if (!payload.empty()) note.set("bytes", payload.size());
  Buffer body;
  body.append(note.dump());
  body.push('\n');
  if (!payload.empty()) compress(Codec::zstd, payload, body, 0, staged_zstd_level);
  return frame_prefix(body.view()).append(body.view());
}

FrameReader::FrameReader(std::shared_ptr<ReadFile> file) : file_(std::move(file)) {
  const std::string signature = take(staged_signature.size());
  if (signature == staged_signature) return;
  const size_t version_at = staged_signature.rfind(' ') + 1;
  if (!signature.starts_with(staged_signature.substr(0, version_at)) || !is_digit(signature[version_at]))
    refuse();
  throw Error(ErrorKind::unsupported,
              fmt::format("{} was staged by a later version of inlet", quote(file_->name())),
              "use that version for the gateway and its pipelines");
}

Frame FrameReader::next() {
  const std::string prefix = take(frame_size_digits + frame_digest_digits + 2);
  uint64_t size = 0;
  std::from_chars(prefix.data(), prefix.data() + frame_size_digits, size, 16);
  const std::string body = take(size);
  if (prefix != frame_prefix(body)) refuse();
  const std::string_view bytes = body;
  const size_t line_end = bytes.find('\n');
  Frame frame{Json::parse(bytes.substr(0, line_end))};
  if (const int64_t payload_size = frame.note["bytes"].int_or(0); payload_size > 0)
    decompress(Codec::zstd, bytes.substr(line_end + 1), payload_size, frame.payload);
  return frame;
}

std::string FrameReader::take(uint64_t count) {
  if (count > file_->size() - offset_) refuse();
  if (const size_t had = ahead_.size(); had < count) {
    ahead_.resize(
        std::min(count + std::clamp(offset_, read_ahead_min, read_ahead_max), file_->size() - offset_));
    file_->read(offset_ + had, ahead_.size() - had, ahead_.data() + had);
  }
  std::string bytes = ahead_.substr(0, count);
  ahead_.erase(0, count);
  offset_ += count;
  return bytes;
}

void FrameReader::refuse() const {
  throw Error(ErrorKind::gap, fmt::format("the staged file {} is damaged", quote(file_->name())));
}

}  // namespace inlet::capture
