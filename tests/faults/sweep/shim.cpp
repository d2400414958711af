// A library for LD_PRELOAD that notes a process's operations on a test's files and servers, and makes one of
// them go wrong. shim.py sets its variables:
//
//   FAULT_PLACES      lines of "PLACE PREFIX", where PREFIX starts a path or is "127.0.0.1:PORT;"
//   FAULT_LOG         the file that gets a line for each operation: "PLACE CALL NUMBER DETAIL"
//   FAULT_AT          "PLACE CALL NUMBER" of the operation that goes wrong, which FAULT_KIND says how
//   FAULT_NO_TMPFILE  if set, no file can be without a name, as on NFS
//
// Each place and call has its own numbers, so that threads with different work do not disturb each other's.

#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace {

enum class Verdict {
  pass,
  /// It does not happen.
  fail,
  /// It happens, and is reported as failed.
  lose,
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

class Plan {
 public:
  Plan() : log_(syscall(SYS_openat, AT_FDCWD, variable("FAULT_LOG").c_str(), O_WRONLY | O_CLOEXEC)) {
    std::istringstream lines(variable("FAULT_PLACES"));
    for (std::string place, prefix; lines >> place >> std::ws && std::getline(lines, prefix);)
      places_.emplace_back(prefix, place);
  }

  /// Empty for what is not the test's own.
  std::string place_of(const std::string& name) const {
    for (const auto& [prefix, place] : places_) {
      if (name.starts_with(prefix)) return place;
    }
    return {};
  }

  Verdict judge(const std::string& place, const char* call, const std::string& detail) {
    if (place.empty()) return Verdict::pass;
    const std::scoped_lock lock(mutex_);
    std::string point = place + ' ' + call;
    point += ' ' + std::to_string(++counts_[point]);
    const std::string line = point + ' ' + detail + '\n';
    syscall(SYS_write, log_, line.data(), line.size());
    if (place == down_) return Verdict::fail;
    if (point != at_) return Verdict::pass;
    if (kind_ == "kill") raise(SIGKILL);
    if (kind_ == "outage") down_ = place;
    return kind_ == "fail" ? Verdict::fail : Verdict::lose;
  }

 private:
  long log_;
  std::vector<std::pair<std::string, std::string>> places_;
  std::string at_ = variable("FAULT_AT");
  std::string kind_ = variable("FAULT_KIND");
  std::mutex mutex_;
  std::map<std::string, int> counts_;
  std::string down_;
};

/// Never destroyed, since other libraries write as the process ends.
template <class State>
State& lasting() {
  static auto* const state = new State;
  return *state;
}

int failure(int error_number) {
  errno = error_number;
  return -1;
}

std::string path_of(int file) {
  char path[PATH_MAX];
  const std::string link = file == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/" + std::to_string(file);
  return {path, static_cast<size_t>(std::max<ssize_t>(readlink(link.c_str(), path, sizeof path), 0))};
}

std::string path_of(const char* path, int folder = AT_FDCWD) {
  return *path == '/' ? path : path_of(folder) + '/' + path;
}

Verdict judge_file(const char* call, const std::string& path) {
  return lasting<Plan>().judge(lasting<Plan>().place_of(path), call, path);
}

template <class Work>
auto on_file(const char* call, const std::string& path, int error_number, Work work) -> decltype(work()) {
  const Verdict verdict = judge_file(call, path);
  if (verdict == Verdict::pass) return work();
  if (verdict == Verdict::lose) work();
  return failure(verdict == Verdict::lose ? EIO : error_number);
}

template <class Work>
int on_open(const std::string& path, int flags, Work work) {
  const bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
  if (is_nameless && !variable("FAULT_NO_TMPFILE").empty()) return failure(EOPNOTSUPP);
  const bool creates = is_nameless || (flags & O_CREAT) != 0;
  return on_file(creates ? "create" : "open", path, creates ? ENOSPC : EIO, work);
}

/// The disk is not waited for, since a kill loses nothing that the kernel has.
template <class Work>
int on_sync(int file, Work /*work*/) {
  return on_file("sync", path_of(file), EIO, [] { return 0; });
}

/// The connections to the test's servers. A request is an operation, and its reply belongs to it.
class Network {
 public:
  template <class Work>
  int connect(int socket, const sockaddr* address, Work work) {
    const std::string name = name_of(address);
    const std::string place = lasting<Plan>().place_of(name);
    if (lasting<Plan>().judge(place, "connect", name) != Verdict::pass) return failure(ECONNREFUSED);
    const std::scoped_lock lock(mutex_);
    if (!place.empty()) connections_[inode_of(socket)] = {place};
    return work();
  }

  template <class Work>
  ssize_t send(int socket, std::string_view bytes, Work work) {
    return admits(socket, bytes) ? work() : hang_up(socket);
  }

  /// A reply that is lost breaks off in the middle of its first piece.
  template <class Work>
  ssize_t receive(int socket, Work work) {
    const ssize_t got = work();
    const int error_number = errno;
    const std::scoped_lock lock(mutex_);
    const auto found = connections_.find(inode_of(socket));
    if (found != connections_.end() && found->second.is_broken) return failure(ECONNRESET);
    errno = error_number;
    if (found == connections_.end() || !found->second.loses_reply || got <= 0) return got;
    found->second.is_broken = true;
    hang_up(socket);
    return got > 1 ? got / 2 : -1;
  }

 private:
  struct Connection {
    std::string place;
    bool is_http = false;
    bool loses_reply = false;
    bool is_broken = false;
  };

  static ino_t inode_of(int socket) {
    struct stat status{};
    return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
  }

  static std::string name_of(const sockaddr* address) {
    if (address->sa_family != AF_INET) return {};
    const auto* inet = reinterpret_cast<const sockaddr_in*>(address);
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &inet->sin_addr, host, sizeof host);
    return std::string(host) + ':' + std::to_string(ntohs(inet->sin_port)) + ';';
  }

  static std::string legible(std::string_view bytes) {
    std::string text(bytes.substr(0, 600));
    std::erase_if(text, [](char letter) { return letter < ' ' || letter > '~'; });
    return text;
  }

  static int hang_up(int socket) {
    shutdown(socket, SHUT_RDWR);
    return failure(ECONNRESET);
  }

  bool admits(int socket, std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = connections_.find(inode_of(socket));
    if (found == connections_.end()) return true;
    Connection& connection = found->second;
    if (connection.is_broken) return false;
    const std::string_view first_line = bytes.substr(0, bytes.find("\r\n"));
    const bool is_http = first_line.ends_with(" HTTP/1.1");
    // The pieces of a body are as large as the socket happens to take.
    if (connection.is_http && !is_http) return true;
    connection.is_http = is_http;
    const std::string request = legible(is_http ? first_line : bytes);
    // libcurl would hide the fault, by sending the request again on a new connection.
    const Verdict verdict = is_http && request == refused_
                                ? Verdict::fail
                                : lasting<Plan>().judge(connection.place, "send", request);
    refused_ = verdict == Verdict::fail ? request : "";
    connection.loses_reply |= verdict == Verdict::lose;
    connection.is_broken = verdict == Verdict::fail;
    return !connection.is_broken;
  }

  std::mutex mutex_;
  std::map<ino_t, Connection> connections_;
  std::string refused_;
};

}  // namespace

// Defines the C library's function `name`, in whose body `real()` calls the original with the same arguments.
// The label keeps it apart from the library's own declarations, which vary.
// NOLINTBEGIN(bugprone-macro-parentheses): it takes declarations and statements
#define HOOK(Result, name, parameters, arguments, ...)                                          \
  Result hook_##name parameters __asm__(#name);                                                 \
  Result hook_##name parameters {                                                               \
    static const auto next = reinterpret_cast<decltype(&hook_##name)>(dlsym(RTLD_NEXT, #name)); \
    const auto real = [&] { return next arguments; };                                           \
    return __VA_ARGS__;                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define HOOK_AND_64(Result, name, ...) HOOK(Result, name, __VA_ARGS__) HOOK(Result, name##64, __VA_ARGS__)

// clang-format off
HOOK_AND_64(int, open, (const char* path, int flags, mode_t mode), (path, flags, mode),
            on_open(path_of(path), flags, real))
HOOK_AND_64(int, openat, (int folder, const char* path, int flags, mode_t mode), (folder, path, flags, mode),
            on_open(path_of(path, folder), flags, real))
HOOK_AND_64(int, mkostemp, (char* path, int flags), (path, flags), on_open(path_of(path), O_CREAT, real))
HOOK_AND_64(int, stat, (const char* path, void* out), (path, out), on_file("stat", path_of(path), EIO, real))
HOOK_AND_64(int, fstatat, (int folder, const char* path, void* out, int flags), (folder, path, out, flags),
            on_file("stat", path_of(path, folder), EIO, real))
HOOK(int, access, (const char* path, int mode), (path, mode), on_file("stat", path_of(path), EIO, real))
HOOK(DIR*, opendir, (const char* path), (path),
     judge_file("list", path_of(path)) == Verdict::pass ? real() : (failure(EIO), nullptr))
HOOK(ssize_t, read, (int file, void* out, size_t size), (file, out, size),
     on_file("read", path_of(file), EIO, real))
HOOK_AND_64(ssize_t, pread, (int file, void* out, size_t size, off_t offset), (file, out, size, offset),
            on_file("read", path_of(file), EIO, real))
HOOK(ssize_t, write, (int file, const void* bytes, size_t size), (file, bytes, size),
     on_file("write", path_of(file), ENOSPC, real))
HOOK_AND_64(ssize_t, pwrite, (int file, const void* bytes, size_t size, off_t offset), (file, bytes, size, offset),
            on_file("write", path_of(file), ENOSPC, real))
HOOK_AND_64(int, ftruncate, (int file, off_t size), (file, size), on_file("write", path_of(file), EIO, real))
HOOK(int, fsync, (int file), (file), on_sync(file, real))
HOOK(int, fdatasync, (int file), (file), on_sync(file, real))
HOOK(int, mkdir, (const char* path, mode_t mode), (path, mode), on_file("mkdir", path_of(path), ENOSPC, real))
HOOK(int, link, (const char* from, const char* to), (from, to), on_file("link", path_of(to), ENOSPC, real))
HOOK(int, linkat, (int old_folder, const char* from, int folder, const char* to, int flags),
     (old_folder, from, folder, to, flags), on_file("link", path_of(to, folder), ENOSPC, real))
HOOK(int, rename, (const char* from, const char* to), (from, to), on_file("rename", path_of(to), ENOSPC, real))
HOOK(int, renameat2, (int old_folder, const char* from, int folder, const char* to, unsigned flags),
     (old_folder, from, folder, to, flags), on_file("rename", path_of(to, folder), ENOSPC, real))
HOOK(int, unlink, (const char* path), (path), on_file("unlink", path_of(path), EIO, real))
HOOK(int, connect, (int socket, const sockaddr* address, socklen_t size), (socket, address, size),
     lasting<Network>().connect(socket, address, real))
HOOK(ssize_t, send, (int socket, const char* bytes, size_t size, int flags), (socket, bytes, size, flags),
     lasting<Network>().send(socket, {bytes, size}, real))
HOOK(ssize_t, recv, (int socket, void* out, size_t size, int flags), (socket, out, size, flags),
     lasting<Network>().receive(socket, real))
// clang-format on
