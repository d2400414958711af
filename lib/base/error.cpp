#include "base/error.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <system_error>

#include "base/secrets.h"

namespace inlet {
namespace {

/// Under cron or systemd, the working folder is seldom the one that the user has in mind.
std::string folder_of_relative(std::string_view path) {
  std::error_code failure;
  const std::string folder = std::filesystem::current_path(failure).string();
  if (failure || path.starts_with('/') || path.find("://") != std::string_view::npos) return {};
  return fmt::format(", which is relative to '{}'", folder);
}

}  // namespace

std::string_view name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::usage: return "usage";
    case ErrorKind::config: return "config";
    case ErrorKind::unsupported: return "unsupported";
    case ErrorKind::connection: return "connection";
    case ErrorKind::source: return "source";
    case ErrorKind::data: return "data";
    case ErrorKind::destination: return "destination";
    case ErrorKind::gap: return "gap";
    case ErrorKind::io: return "io";
    case ErrorKind::timeout: return "timeout";
    case ErrorKind::cancelled: return "cancelled";
    case ErrorKind::internal: break;
  }
  return "internal";
}

Error::Error(ErrorKind kind, std::string message, std::string hint)
    : kind_(kind), message_(hide_secrets(std::move(message))), hint_(hide_secrets(std::move(hint))) {}

Error Error::with_code(std::string code) const {
  Error copy = *this;
  copy.code_ = std::move(code);
  return copy;
}

Error Error::as_retryable() const {
  Error copy = *this;
  copy.retryable_ = true;
  return copy;
}

Error Error::within(std::string_view context) const {
  Error copy = *this;
  copy.message_ = hide_secrets(fmt::format("{}: {}", context, message_));
  return copy;
}

Error system_error(std::string_view action, std::string_view subject, int error_number) {
  std::string hint;
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG: hint = "free some space there, then run again"; break;
    case EACCES:
    case EPERM:
    case EROFS: hint = "check the permissions of this path and its folders"; break;
    case ENOENT:
    case ENOTDIR: hint = "check the path" + folder_of_relative(subject); break;
    case EMFILE: hint = "raise the limit on open files (ulimit -n), or lower --jobs"; break;
    default: break;
  }
  return {ErrorKind::io,
          fmt::format("cannot {} '{}': {}", action, subject, std::generic_category().message(error_number)),
          hint};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::internal, "out of memory", "lower --jobs or --threads"};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, error.what(), "this is a fault in inlet; please report it"};
  }
}

void broken_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "inlet: internal fault at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace inlet
