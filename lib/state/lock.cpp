#include "state/lock.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"
#include "base/ids.h"

namespace inlet {
namespace {

/// A name stands for one byte of the file.
struct flock range_of(std::string_view name) {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = std::stoll(digest(name).substr(0, 15), nullptr, 16);
  range.l_len = 1;
  return range;
}

}  // namespace

std::optional<Lock> Lock::try_acquire(const std::string& file, std::string_view name) {
  return try_lock(file, name, F_WRLCK);
}

std::optional<Lock> Lock::try_share(const std::string& file, std::string_view name) {
  return try_lock(file, name, F_RDLCK);
}

std::optional<Lock> Lock::try_lock(const std::string& file, std::string_view name, short type) {
  Descriptor opened(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), file);
  if (opened.number() < 0) throw system_error("open", file, errno);
  struct flock range = range_of(name);
  range.l_type = type;
  if (fcntl(opened.number(), F_OFD_SETLK, &range) == 0) return Lock(std::move(opened));
  if (errno == EAGAIN || errno == EACCES) return std::nullopt;
  throw system_error("lock", file, errno);
}

bool Lock::is_held(const std::string& file, std::string_view name) {
  const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC), file);
  struct flock range = range_of(name);
  return opened.number() >= 0 && fcntl(opened.number(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace inlet
