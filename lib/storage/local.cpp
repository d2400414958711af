#include "storage/local.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "storage/descriptor.h"
#include "storage/hidden.h"

namespace inlet {
namespace {

/// A link that leads only to itself is as good as one that leads nowhere.
bool is_missing(int error_number) {
  return error_number == ENOENT || error_number == ENOTDIR || error_number == ELOOP;
}

std::string parent_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

void sync_folder(const std::string& path) {
  const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
  if (folder.number() < 0) throw system_error("open", path, errno);
  folder.sync();
}

/// As rename, but fails with EEXIST if the name is taken.
int rename_if_free(const std::string& from, const std::string& to) {
  const int result = renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
  if (result == 0 || (errno != EINVAL && errno != EEXIST)) return result;
  // NFS has no such rename. A link stands in for it, and an earlier attempt may have got as far as that.
  std::error_code ignored;
  if (std::filesystem::equivalent(from, to, ignored) || link(from.c_str(), to.c_str()) == 0)
    return unlink(from.c_str());
  return -1;
}

/// A writer locks its hidden file, which shows that it is alive. The lock lies far beyond the content, since
/// SMB keeps readers out of what is locked.
bool lock_hidden(const Descriptor& file, short type) {
  struct flock range{};
  range.l_type = type;
  range.l_start = off_t{1} << 62;
  range.l_len = 1;
  return fcntl(file.number(), F_OFD_SETLK, &range) == 0;
}

/// A name may have 255 bytes, and is cut to leave room for the rest.
std::string new_hidden_path(std::string_view path) {
  constexpr size_t name_bytes_kept = 200;
  size_t end = std::min(path.size(), path.rfind('/') + 1 + name_bytes_kept);
  while (end < path.size() && end > 0 && continues_character(path[end])) --end;
  return hidden_path(path.substr(0, end), random_uuid());
}

FileInfo info_of(std::string path, const struct stat& status) {
  return {std::move(path), static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000 + status.st_mtim.tv_nsec / 1000, S_ISDIR(status.st_mode)};
}

class LocalReadFile : public ReadFile {
 public:
  LocalReadFile(Descriptor file, uint64_t size) : file_(std::move(file)), size_(size) {}

  const std::string& name() const override { return file_.name(); }
  uint64_t size() const override { return size_; }
  void read(uint64_t offset, size_t count, char* out) const override { file_.read_at(offset, count, out); }

 private:
  Descriptor file_;
  uint64_t size_;
};

/// Writes to a file with no name where the file system has those, so that even a killed process leaves
/// nothing; elsewhere to a hidden name beside the final one.
class LocalWriteFile : public WriteFile {
 public:
  explicit LocalWriteFile(const std::string& path)
      : folder_(parent_of(path)), hidden_(new_hidden_path(path)), file_(open_unseen(path), path) {
    if (is_named_) lock_hidden(file_, F_WRLCK);
  }
  LocalWriteFile(const LocalWriteFile&) = delete;
  LocalWriteFile& operator=(const LocalWriteFile&) = delete;
  ~LocalWriteFile() override {
    if (is_named_) unlink(hidden_.c_str());
  }

  void write(std::string_view bytes) override {
    file_.write(bytes);
    // Starting the disk early leaves little for the final sync. Failures show there.
    constexpr size_t step = size_t{8} << 20;
    unsynced_ += bytes.size();
    if (unsynced_ >= step) {
      sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
      unsynced_ = 0;
    }
  }

  bool publish(IfExists if_exists) override {
    file_.sync();
    const std::string& path = file_.name();
    if (if_exists == IfExists::replace) {
      if (!is_named_) name_hidden();
      if (rename(hidden_.c_str(), path.c_str()) != 0) throw system_error("create", path, errno);
      is_named_ = false;
    } else if (link_as(path) != 0) {
      if (errno == EEXIST) return false;
      throw system_error("create", path, errno);
    }
    if (is_named_ && unlink(hidden_.c_str()) == 0) is_named_ = false;
    sync_folder(folder_);
    return true;
  }

 private:
  int open_unseen(const std::string& path) {
    make_folders(folder_);
    static const bool can_link_unnamed = access("/proc/self/fd", X_OK) == 0;
    int number = can_link_unnamed ? ::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    if (number < 0) {
      number = ::open(hidden_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
      if (number < 0) throw system_error("create", path, errno);
      is_named_ = true;
    }
    return number;
  }

  void name_hidden() {
    lock_hidden(file_, F_WRLCK);
    const int result = link_as(hidden_);
    // A link that is reported as failed may be there.
    is_named_ = true;
    if (result != 0) throw system_error("create", file_.name(), errno);
  }

  /// Gives the file a name that must be free.
  int link_as(const std::string& path) const {
    if (!is_named_) {
      const std::string self = fmt::format("/proc/self/fd/{}", file_.number());
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
    }
    const int result = link(hidden_.c_str(), path.c_str());
    if (result == 0 || (errno != EPERM && errno != EOPNOTSUPP)) return result;
    return renameat2(AT_FDCWD, hidden_.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE);
  }

  std::string folder_;
  std::string hidden_;
  bool is_named_ = false;
  size_t unsynced_ = 0;
  Descriptor file_;
};

/// An open folder's entries, without "." and "..".
class FolderReader {
 public:
  explicit FolderReader(std::string location)
      : location_(std::move(location)), entries_(opendir(location_.c_str()), closedir) {
    if (!entries_ && !is_missing(errno)) throw system_error("list", location_, errno);
  }

  /// Null at the end.
  const dirent* next() {
    while (entries_) {
      errno = 0;
      const dirent* entry = readdir(entries_.get());
      if (entry == nullptr && errno != 0) throw system_error("list", location_, errno);
      if (entry == nullptr) break;
      if (const std::string_view name = entry->d_name; name != "." && name != "..") return entry;
    }
    return nullptr;
  }

  /// Follows links. False if the entry is gone.
  bool look_at(const char* name, struct stat& status) const {
    if (fstatat(dirfd(entries_.get()), name, &status, 0) == 0) return true;
    if (is_missing(errno)) return false;
    throw system_error("look at", join_path(location_, name), errno);
  }

 private:
  std::string location_;
  std::unique_ptr<DIR, int (*)(DIR*)> entries_;
};

class LocalStorage : public Storage {
 public:
  explicit LocalStorage(std::string root) : root_(std::move(root)) {}

  std::string location_of(std::string_view path) const override { return join_path(root_, path); }

  std::optional<FileInfo> stat(std::string_view path) const override {
    const std::string full = location_of(path);
    struct stat status{};
    if (::stat(full.c_str(), &status) == 0) return info_of(std::string(path), status);
    if (is_missing(errno)) return std::nullopt;
    throw system_error("look at", full, errno);
  }

  std::vector<FileInfo> list(std::string_view folder, const ListOptions& options) const override {
    std::vector<FileInfo> files;
    if (options.recursive) {
      const auto keep = [&](FileInfo& file) {
        if (file.path > options.start_after) files.push_back(std::move(file));
      };
      walk(folder, [](std::string_view) { return true; }, keep);
      return files;
    }
    FolderReader reader(location_of(folder));
    while (const dirent* entry = reader.next()) {
      std::string path = join_path(folder, entry->d_name);
      if (struct stat status{}; path > options.start_after && reader.look_at(entry->d_name, status))
        files.push_back(info_of(std::move(path), status));
    }
    std::ranges::sort(files, {}, &FileInfo::path);
    return files;
  }

  void walk(std::string_view folder, const FolderFilter& enters, const FileVisit& visit) const override {
    if (folder.ends_with('/')) folder.remove_suffix(1);
    if (folder.empty() || (!leads_back(folder) && enters(folder)))
      walk_below(folder, !folder.empty(), enters, visit);
  }

  /// The kernel refuses a lease on a file that is open for writing, but grants any only to the file's owner.
  std::optional<bool> is_being_written(std::string_view path) const override {
    const Descriptor file(::open(location_of(path).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "");
    struct statfs system{};
    // A writer that comes while the lease is held sends a signal; by default this one does nothing.
    if (file.number() < 0 || fstatfs(file.number(), &system) != 0 || !is_own_file_system(system.f_type) ||
        fcntl(file.number(), F_SETSIG, SIGURG) != 0)
      return std::nullopt;
    if (fcntl(file.number(), F_SETLEASE, F_RDLCK) == 0) return false;
    return errno == EAGAIN ? std::optional(true) : std::nullopt;
  }

  std::shared_ptr<ReadFile> open_if_exists(std::string_view path) const override {
    const std::string full = location_of(path);
    Descriptor file(::open(full.c_str(), O_RDONLY | O_CLOEXEC), full);
    if (file.number() < 0 && is_missing(errno)) return nullptr;
    struct stat status{};
    if (file.number() < 0 || fstat(file.number(), &status) != 0) throw system_error("open", full, errno);
    if (!S_ISREG(status.st_mode)) throw system_error("open", full, S_ISDIR(status.st_mode) ? EISDIR : ESPIPE);
    return std::make_shared<LocalReadFile>(std::move(file), status.st_size);
  }

  std::unique_ptr<WriteFile> create(std::string_view path) override {
    return std::make_unique<LocalWriteFile>(location_of(path));
  }

  void remove(std::string_view path) override {
    const std::string full = location_of(path);
    if (unlink(full.c_str()) != 0 && !is_missing(errno)) throw system_error("remove", full, errno);
  }

  bool move(std::string_view from, std::string_view to, IfExists if_exists) override {
    if (!stat(from)) return true;
    const std::string source = location_of(from);
    const std::string target = location_of(to);
    make_folders(parent_of(target));
    const int result = if_exists == IfExists::replace ? rename(source.c_str(), target.c_str())
                                                      : rename_if_free(source, target);
    if (const int fault = errno; result != 0 && stat(from)) {
      if (fault == EEXIST && if_exists == IfExists::keep) return false;
      throw system_error("create", target, fault);
    }
    sync_folder(parent_of(target));
    return true;
  }

  void remove_unpublished(std::string_view folder, const FileChoice& is_abandoned) override {
    const auto visit = [&](FileInfo& file) {
      std::optional<std::string> path = path_behind(file.path);
      if (!path) return;
      const std::string hidden = std::exchange(file.path, std::move(*path));
      if (!is_abandoned(file)) return;
      const Descriptor found(::open(location_of(hidden).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), hidden);
      if (found.number() < 0 && !is_missing(errno)) throw system_error("open", location_of(hidden), errno);
      if (lock_hidden(found, F_RDLCK)) remove(hidden);
    };
    walk(folder, [](std::string_view) { return true; }, visit);
  }

 private:
  /// Whether a folder is one of those above it, as a link can make it. A walk into it would never end.
  bool leads_back(std::string_view folder) const {
    struct stat own{};
    if (::stat(location_of(folder).c_str(), &own) != 0) return false;
    for (size_t end = 0; end != std::string_view::npos; end = folder.find('/', end + 1)) {
      struct stat above{};
      if (::stat(location_of(folder.substr(0, end)).c_str(), &above) == 0 && above.st_ino == own.st_ino &&
          above.st_dev == own.st_dev)
        return true;
    }
    return false;
  }

  void walk_below(std::string_view folder, bool may_loop, const FolderFilter& enters,
                  const FileVisit& visit) const {
    FolderReader reader(location_of(folder));
    struct stat status{};
    // A folder's name ends in '/', so that it sorts as its files' paths do.
    std::vector<std::string> names;
    while (const dirent* entry = reader.next()) {
      const bool may_be_link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
      if (may_be_link && !reader.look_at(entry->d_name, status)) continue;
      const bool is_folder = may_be_link ? S_ISDIR(status.st_mode) : entry->d_type == DT_DIR;
      may_loop |= is_folder && may_be_link;
      if (is_folder || visit) names.emplace_back(entry->d_name).append(is_folder ? "/" : "");
    }
    std::ranges::sort(names);
    const std::string prefix = folder.empty() ? "" : std::string(folder) + '/';
    for (const std::string& name : names) {
      std::string path;
      path.reserve(prefix.size() + name.size());
      path.append(prefix).append(name);
      if (path.ends_with('/')) {
        path.pop_back();
        if (!(may_loop && leads_back(path)) && enters(path)) walk_below(path, may_loop, enters, visit);
      } else if (reader.look_at(name.c_str(), status) && !S_ISDIR(status.st_mode)) {
        FileInfo file = info_of(std::move(path), status);
        visit(file);
      }
    }
  }

  std::string root_;
};

}  // namespace

std::shared_ptr<Storage> open_local_storage(std::string_view root) {
  return std::make_shared<LocalStorage>(root.empty() ? "." : std::string(root));
}

bool is_own_file_system(int64_t type) {
  constexpr uint32_t zfs = 0x2FC12FC1;
  constexpr uint32_t bcachefs = 0xCA451A4E;
  constexpr uint32_t types[] = {
      EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, zfs,
      TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC,       bcachefs};
  return std::ranges::count(types, static_cast<uint32_t>(type)) > 0;
}

bool path_exists(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (is_missing(errno)) return false;
  throw system_error("look at", path, errno);
}

std::string canonical_path(std::string_view path) {
  std::error_code fault;
  std::string result =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, fault), fault).string();
  if (fault) throw system_error("resolve", path, fault.value());
  if (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

void make_folders(const std::string& path, unsigned mode) {
  int result = mkdir(path.c_str(), mode);
  if (result != 0 && errno == ENOENT && parent_of(path) != path) {
    make_folders(parent_of(path), mode);
    result = mkdir(path.c_str(), mode);
  }
  if (result != 0 && errno != EEXIST) throw system_error("create the folder", path, errno);
  if (result == 0) sync_folder(parent_of(path));
}

}  // namespace inlet
