#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inlet {

class Error;

struct FileInfo {
  /// Relative to the storage's root, with '/' between folders.
  std::string path;
  uint64_t size = 0;
  int64_t modified_micros = 0;
  bool is_folder = false;
  /// An ETag or the like, which changes with the content. Empty where the storage has none.
  std::string version = {};
};

/// Bytes at any offset. Thread-safe.
class ReadFile {
 public:
  virtual ~ReadFile() = default;

  /// For messages.
  virtual const std::string& name() const = 0;
  /// As it was when the file was opened.
  virtual uint64_t size() const = 0;
  /// Reads exactly `count` bytes, or throws.
  virtual void read(uint64_t offset, size_t count, char* out) const = 0;
  /// Says that these bytes will be read soon, so that they can be on their way. Never waits or fails.
  virtual void expect(uint64_t /*offset*/, uint64_t /*count*/) const {}

  std::string read_all() const;

 protected:
  /// Throws unless the file has all of those bytes.
  void require_range(uint64_t offset, size_t count) const;
};

enum class IfExists { keep, replace };

/// A file that nobody sees until it is published, and that leaves nothing behind if it is destroyed first.
/// Writes are not buffered.
class WriteFile {
 public:
  virtual ~WriteFile() = default;

  virtual void write(std::string_view bytes) = 0;
  /// Makes the file durable and lets it appear whole. Returns false if the name is taken and is to be kept.
  /// After an exception the file may or may not have appeared.
  virtual bool publish(IfExists if_exists) = 0;
};

struct ListOptions {
  /// A recursive listing holds files only.
  bool recursive = false;
  /// Only paths that sort after this one.
  std::string start_after = {};
};

/// Whether to look into the folder on this path.
using FolderFilter = std::function<bool(std::string_view path)>;
/// It may move from the file.
using FileVisit = std::function<void(FileInfo& file)>;
using FileChoice = std::function<bool(const FileInfo& file)>;

/// The files under one root. Folders come into being with their files. Failures are `io` errors that name the
/// path. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  /// The location of `path`, without a store's settings, and so without a secret. "" is the root.
  virtual std::string location_of(std::string_view path) const = 0;
  /// The root's location, the same for every spelling of it.
  virtual std::string canonical_root() const;
  /// A location that location_of or a file has given, as open_storage takes it: with this store's settings,
  /// if it is on the same service. It may hold a secret. Throws if it brings settings of its own.
  virtual std::string with_settings(std::string_view location) const;

  virtual std::optional<FileInfo> stat(std::string_view path) const = 0;
  /// Sorted by the bytes of the path. A missing folder is empty.
  virtual std::vector<FileInfo> list(std::string_view folder, const ListOptions& options = {}) const = 0;
  /// Visits the files at any depth, sorted by the bytes of the path, without holding them all. `enters`
  /// is asked about each folder but the root before it is read. `visit` may be null.
  virtual void walk(std::string_view folder, const FolderFilter& enters, const FileVisit& visit) const;
  /// Whether some process has the file open for writing. None if that cannot be told.
  virtual std::optional<bool> is_being_written(std::string_view /*path*/) const { return std::nullopt; }
  /// Null if there is no such file.
  virtual std::shared_ptr<ReadFile> open_if_exists(std::string_view path) const = 0;
  /// Opens a file that a listing has shown. An object store gives that very version, or its reads fail.
  virtual std::shared_ptr<ReadFile> open_listed(const FileInfo& file) const { return open(file.path); }
  /// If so, every call waits for the network, and an object never changes but is replaced whole.
  virtual bool is_object_store() const { return false; }
  virtual std::unique_ptr<WriteFile> create(std::string_view path) = 0;
  /// A missing file is no error.
  virtual void remove(std::string_view path) = 0;
  /// Gives a file another name, durably; it appears there whole. Returns false if that name is taken and is
  /// to be kept. A missing `from` counts as moved, so a move can be repeated. Refused unless overridden.
  virtual bool move(std::string_view from, std::string_view to, IfExists if_exists);
  /// Frees what killed processes left of unpublished files below `folder`. They are chosen by the paths that
  /// they would have had and the times when they began.
  virtual void remove_unpublished(std::string_view /*folder*/, const FileChoice& /*is_abandoned*/) {}

  std::shared_ptr<ReadFile> open(std::string_view path) const;
  std::optional<std::string> read_if_exists(std::string_view path) const;
  /// Creates and publishes a small file.
  bool put(std::string_view path, std::string_view bytes, IfExists if_exists);
  bool put(std::string_view path, const ReadFile& content, IfExists if_exists);
  /// Calls `work` with each number below `count`: in order, but many at once on an object store.
  void for_each_path(size_t count, const std::function<void(size_t)>& work) const;
};

/// The storage rooted at a local path, a `file://` URL or an object store's URL. Touches nothing. Refuses
/// other schemes by name.
std::shared_ptr<Storage> open_storage(std::string_view location);

/// The scheme of "scheme://...", in lower case, or "" for a path.
std::string scheme_of(std::string_view location);

/// Joins with exactly one '/'; either part may be empty.
std::string join_path(std::string_view folder, std::string_view name);
/// With a '/' at its end.
std::string as_folder(const std::string& path);
/// What follows the last '/', ignoring any at the end.
std::string_view base_name(std::string_view path);

/// Whether a write that failed so may still take effect, as a request that was given up on can.
bool may_yet_arrive(const Error& error);

/// Appends all of `from` to `to`.
void copy_bytes(const ReadFile& from, WriteFile& to);

}  // namespace inlet
