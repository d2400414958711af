#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <map>
#include <mutex>

#include "base/abandon.h"
#include "base/text.h"
#include "connectors/sqlserver/dblib/handle.h"

namespace inlet::sqlserver::dblib {
namespace {

/// db-lib takes its TLS settings only from a file, in the section that is named as the server is, and reads
/// no other file if it finds that. This is such a file, in memory. Azure routes by that name, so it is the
/// host's, and logins to one host with different settings take turns.
class SettingsFile {
 public:
  static SettingsFile& get() {
    // A login that was left behind may outlive the process's statics.
    static auto* const file = new SettingsFile();
    return *file;
  }

  void enter(const std::string& host, const std::string& settings) {
    std::unique_lock lock(mutex_);
    Section& section = sections_[to_lower(host)];
    left_.wait(lock, [&] { return section.users == 0 || section.settings == settings; });
    if (section.settings != settings) {
      section.settings = settings;
      rewrite();
    }
    ++section.users;
  }

  void leave(const std::string& host) {
    const std::scoped_lock lock(mutex_);
    --sections_[to_lower(host)].users;
    left_.notify_all();
  }

 private:
  struct Section {
    std::string settings;
    size_t users = 0;
  };

  SettingsFile() : descriptor_(create("")) {
    // These would overrule the file, or write the traffic to another.
    for (const char* name : {"TDSVER", "TDSHOST", "TDSPORT", "TDSDUMP", "TDSDUMPCONFIG"}) unsetenv(name);
    std::string path = fmt::format("/proc/self/fd/{}", descriptor_);
    if (access(path.c_str(), R_OK) != 0) throw system_error("read", path, errno);
    Call::set_up();
    dbsetifile(path.data());
  }

  static int create(const std::string& content) {
    const int descriptor = memfd_create("freetds.conf", MFD_CLOEXEC);
    if (descriptor >= 0 && write(descriptor, content.data(), content.size()) == std::ssize(content))
      return descriptor;
    throw system_error("create", "the settings of FreeTDS", errno);
  }

  /// In one step, since other logins may be reading.
  void rewrite() const {
    std::string content;
    for (const auto& [host, section] : sections_) content += fmt::format("[{}]\n{}", host, section.settings);
    const int fresh = create(content);
    INLET_CHECK(dup3(fresh, descriptor_, O_CLOEXEC) >= 0);
    close(fresh);
  }

  int descriptor_;
  std::mutex mutex_;
  std::condition_variable left_;
  std::map<std::string, Section> sections_;
};

std::string settings_of(const Address& address) {
  std::string settings = fmt::format(
      "host = {}\n{}\ntds version = 7.4\nconnect timeout = {}\nencryption = {}\nread-only intent = {}\n",
      address.host,
      address.port == 0 ? "instance = " + address.instance : fmt::format("port = {}", address.port),
      address.connect_timeout_seconds, address.encrypts ? "require" : "request",
      address.is_read_only ? "yes" : "no");
  if (!address.encrypts || address.trusts_certificate) return settings;
  const std::string& path = address.authorities;
  // The file's lines are short, and it has no quotes.
  if (path.find_first_of(";#\t\r\n") != npos || path.find("  ") != npos || path.size() > 200)
    throw wrong_option("ServerCertificate", path, "give a path of up to 200 bytes, with no ; or # in it");
  if (!path.empty() && access(path.c_str(), R_OK) != 0) throw system_error("read", path, errno);
  return settings +
         fmt::format("ca file = {}\ncheck certificate hostname = yes\n", path.empty() ? "system" : path);
}

Handle open_session(const Address& address, const std::string& settings) {
  constexpr int packet_bytes = 32'767;
  SettingsFile& file = SettingsFile::get();
  const CancelToken never;
  const Call call(never);
  const std::unique_ptr<LOGINREC, void (*)(LOGINREC*)> login(dblogin(), dbloginfree);
  for (const auto& [which, value] : {std::pair(DBSETUSER, address.user),
                                     {DBSETPWD, address.password},
                                     {DBSETDBNAME, address.database},
                                     {DBSETAPP, address.application},
                                     {DBSETCHARSET, "UTF-8"}}) {
    if (dbsetlname(login.get(), value.c_str(), which) == SUCCEED) continue;
    throw Error(ErrorKind::config, "the user, the password or the database is longer than 128 bytes",
                "shorten it");
  }
  dbsetllong(login.get(), packet_bytes, DBSETPACKET);
  dbsetlbool(login.get(), TRUE, DBSETBCP);
  file.enter(address.host, settings);
  Handle handle(tdsdbopen(login.get(), address.host.c_str(), TRUE), dbclose);
  file.leave(address.host);
  if (!handle) call.fail_login(address);
  Call::watch(handle.get());
  return handle;
}

}  // namespace

Handle log_in(const Address& address, const CancelToken& cancel) {
  struct Attempt {
    Handle handle{nullptr, dbclose};
    std::exception_ptr failure;
  };
  const auto attempt = std::make_shared<Attempt>();
  run_abandonably(
      [attempt, address, settings = settings_of(address)] {
        try {
          attempt->handle = open_session(address, settings);
        } catch (...) {
          attempt->failure = std::current_exception();
        }
      },
      cancel);
  if (attempt->failure) std::rethrow_exception(attempt->failure);
  return std::move(attempt->handle);
}

}  // namespace inlet::sqlserver::dblib
