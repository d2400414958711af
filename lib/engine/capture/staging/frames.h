#pragma once

#include <memory>
#include <string>

#include "base/buffer.h"
#include "base/json.h"
#include "storage/storage.h"

// The form of every staged file, as inlet-gateway(7) describes it: a line with the version, then frames.
namespace inlet::capture {

constexpr std::string_view staged_signature = "inlet staging 1\n";

struct Frame {
  Json note;
  Buffer payload = {};
};

std::string encode_frame(Json note, std::string_view payload = {});

/// Throws a gap error for a file that is damaged or ends too soon.
class FrameReader {
 public:
  explicit FrameReader(std::shared_ptr<ReadFile> file);

  Frame next();

 private:
  std::string take(uint64_t count);
  [[noreturn]] void refuse() const;

  std::shared_ptr<ReadFile> file_;
  /// Of the first byte that has not been taken.
  uint64_t offset_ = 0;
  /// The bytes from there on that have been read already, since each read may be a request.
  std::string ahead_;
};

}  // namespace inlet::capture
