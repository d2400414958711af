#include "storage/scratch.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/environment.h"
#include "base/error.h"
#include "storage/local_only.h"

namespace inlet {
namespace {

Descriptor open_nameless() {
  // /tmp is often memory, which is what a scratch file is meant to spare.
  const char* chosen = filled_variable("TMPDIR");
  const char* folder = chosen != nullptr ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  int number = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (number >= 0) return {number, fmt::format("a scratch file in {}", folder)};
  // Not every file system has files without a name.
  std::string path = join_path(folder, "inlet-XXXXXX");
  number = mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) throw system_error("create a scratch file in", folder, errno);
  unlink(path.c_str());
  return {number, path};
}

}  // namespace

ScratchFile::ScratchFile(std::string name, size_t memory_max)
    : name_(std::move(name)), memory_max_(memory_max) {}

void ScratchFile::write(std::string_view bytes) {
  if (!file_ && memory_.size() + bytes.size() > memory_max_) {
    file_.emplace(open_nameless());
    file_->write(memory_);
    std::string().swap(memory_);
  }
  if (file_) {
    file_->write(bytes);
  } else {
    memory_ += bytes;
  }
  size_ += bytes.size();
}

void ScratchFile::read(uint64_t offset, size_t count, char* out) const {
  require_range(offset, count);
  if (file_) {
    file_->read_at(offset, count, out);
  } else {
    memory_.copy(out, count, offset);
  }
}

std::shared_ptr<ScratchFile> spool(int descriptor, const std::string& name, const CancelToken& cancel) {
  auto file = std::make_shared<ScratchFile>(name);
  std::string block(size_t{1} << 18, '\0');
  for (pollfd input{descriptor, POLLIN, 0};; cancel.check()) {
    if (poll(&input, 1, CancelToken::poll_ms) <= 0) continue;
    const ssize_t got = ::read(descriptor, block.data(), block.size());
    if (got == 0) break;
    if (got < 0 && errno != EINTR && errno != EAGAIN) throw system_error("read", name, errno);
    if (got > 0) file->write({block.data(), static_cast<size_t>(got)});
  }
  // Ctrl-C ends the writer of a pipe too, and what it left is not the whole input.
  cancel.check();
  return file;
}

std::string read_input(const std::string& path, const CancelToken& cancel) {
  if (path == "-") return spool(STDIN_FILENO, "stdin", cancel)->read_all();
  refuse_store(path, "a file of definitions, options or secrets");
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (file.number() < 0) throw system_error("open", path, errno);
  return spool(file.number(), path, cancel)->read_all();
}

}  // namespace inlet
