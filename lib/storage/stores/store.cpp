#include "storage/stores/store.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "storage/local.h"
#include "storage/stores/objects.h"

namespace inlet {
namespace stores {
namespace {

/// Tells which files of a flat listing lie in folders that a walk enters, asking once about each folder.
class FolderGate {
 public:
  FolderGate(std::string_view start, const FolderFilter& enters)
      : entered_(start.empty() ? "" : std::string(start) + '/'), enters_(enters) {}

  bool admits(std::string_view path) {
    if (!refused_.empty() && path.starts_with(refused_)) return false;
    refused_.clear();
    while (!path.starts_with(entered_)) {
      entered_.pop_back();
      entered_.resize(entered_.rfind('/') + 1);
    }
    for (size_t slash = 0; (slash = path.find('/', entered_.size())) != npos;) {
      const bool is_entered = enters_(path.substr(0, slash));
      (is_entered ? entered_ : refused_) = path.substr(0, slash + 1);
      if (!is_entered) return false;
    }
    return true;
  }

  /// The folder that kept the last path out, with its '/'. Empty if none did.
  const std::string& refused() const { return refused_; }

 private:
  std::string entered_;
  std::string refused_;
  const FolderFilter& enters_;
};

class ObjectStorage : public Storage {
 public:
  explicit ObjectStorage(const StoreLocation& store)
      : bucket_(store.cloud == Cloud::azure ? open_azure_container(store) : open_s3_bucket(store)),
        prefix_(store.key.empty() ? "" : store.key + '/') {}

  const StoreLocation& store() const { return bucket_->store(); }

  std::string location_of(std::string_view path) const override {
    return path.empty() ? store().bare : bucket_->location_of(key_of(path));
  }

  std::string canonical_root() const override { return join_path(store().canonical_bucket(), store().key); }

  std::string with_settings(std::string_view location) const override {
    std::string bare = Storage::with_settings(location);
    if (store().query.empty() || !is_store(bare)) return bare;
    const std::string whole = fmt::format("{}?{}", bare, store().query);
    return is_same_service(whole) ? whole : bare;
  }

  bool is_object_store() const override { return true; }

  std::optional<FileInfo> stat(std::string_view path) const override {
    const std::string key = key_of(without_slash(path));
    check_key(key);
    const bool may_be_file = !key.empty() && !(path.empty() ? store().bare : path).ends_with('/');
    std::optional<FileInfo> found;
    std::optional<Error> refusal;
    try {
      if (may_be_file) found = bucket_->head(key);
    } catch (const Error& error) {
      // The answer to a HEAD gives no reason, and rights may be for the folder alone.
      if (error.kind() != ErrorKind::io || error.retryable()) throw;
      refusal = error;
    }
    // Some tools mark a folder with an empty object of its name.
    const bool may_be_folder = !found || (found->size == 0 && !found->is_folder && path.empty());
    if (may_be_folder && (has_keys(key.empty() ? "" : key + '/') || key.empty()))
      found = FileInfo{.is_folder = true};
    if (!found && refusal && is_listed(key)) throw Error(*refusal);
    if (found) found->path = path;
    return found;
  }

  std::vector<FileInfo> list(std::string_view folder, const ListOptions& options) const override {
    PageRequest request{prefix_of(folder), options.recursive};
    if (!options.start_after.empty() && key_of(options.start_after).starts_with(request.prefix))
      request.start_after = key_of(options.start_after);
    std::vector<FileInfo> files;
    for (FileInfo& entry : fetch_all(request)) {
      if (entry.path.size() <= request.prefix.size() || (entry.is_folder && options.recursive)) continue;
      entry.path.erase(0, prefix_.size());
      if (entry.path.ends_with('/')) entry.path.pop_back();
      if (entry.path > options.start_after && !entry.path.ends_with('/') && !entry.path.empty())
        files.push_back(std::move(entry));
    }
    std::ranges::sort(files, {}, &FileInfo::path);
    const auto is_twin = [](const FileInfo& a, const FileInfo& b) {
      return a.path == b.path && a.is_folder == b.is_folder;
    };
    files.erase(std::unique(files.begin(), files.end(), is_twin), files.end());
    return files;
  }

  void walk(std::string_view folder, const FolderFilter& enters, const FileVisit& visit) const override {
    folder = without_slash(folder);
    if (!folder.empty() && !enters(folder)) return;
    FolderGate gate(folder, enters);
    PageRequest request{prefix_of(folder)};
    for (bool has_more = true; has_more;) {
      Page page = next_page(request);
      if (page.is_hierarchy || !std::ranges::is_sorted(page.entries, {}, &FileInfo::path)) {
        if (!request.token.empty()) std::ranges::move(fetch_all(request), std::back_inserter(page.entries));
        request.token.clear();
        std::ranges::sort(page.entries, {}, &FileInfo::path);
      }
      for (FileInfo& file : page.entries) {
        if (file.is_folder) continue;
        file.path.erase(0, prefix_.size());
        if (gate.admits(file.path) && visit) visit(file);
      }
      has_more = !request.token.empty();
      if (!has_more || gate.refused().empty() || !bucket_->can_start_after()) continue;
      // The highest character there is.
      std::string beyond = key_of(gate.refused()) + "\xF4\x8F\xBF\xBF";
      if (beyond > request.start_after)
        request = {.prefix = request.prefix, .start_after = std::move(beyond)};
    }
  }

  std::shared_ptr<ReadFile> open_if_exists(std::string_view path) const override {
    const std::string key = key_of(path);
    return key.empty() ? nullptr : read_object_if_exists(bucket_, key);
  }

  std::shared_ptr<ReadFile> open_listed(const FileInfo& file) const override {
    FileInfo object = file;
    object.path = key_of(file.path);
    return read_object(bucket_, std::move(object));
  }

  std::unique_ptr<WriteFile> create(std::string_view path) override {
    // Unlike a disk, a store may keep the empty name, and then few tools can reach what lies below it.
    if (prefix_.starts_with('/') || prefix_.find("//") != npos) {
      throw Error(ErrorKind::config, fmt::format("cannot write to '{}', whose path holds '//'", store().bare),
                  "leave one '/' out");
    }
    return write_object(bucket_, key_of(path), random_uuid());
  }

  void remove(std::string_view path) override { bucket_->remove(key_of(path)); }

  void remove_below(std::string_view top) {
    std::vector<FileInfo> entries = fetch_all({prefix_of(top)});
    const auto folders = std::ranges::partition(entries, std::not_fn(&FileInfo::is_folder));
    for_each_path(entries.size() - folders.size(), [&](size_t i) { bucket_->remove(entries[i].path); });
    // A real folder must be empty first.
    std::ranges::sort(folders, std::greater(), &FileInfo::path);
    for (const FileInfo& folder : folders) bucket_->remove(folder.path);
    const std::string key = key_of(without_slash(top));
    if (key.empty()) return;
    if (const std::optional<Object> root = bucket_->head(key); root && root->is_folder) bucket_->remove(key);
  }

  bool move(std::string_view from, std::string_view to, IfExists if_exists) override {
    return move_to(from, *this, to, if_exists);
  }

  /// The copy is marked as that of this version, so a move that was interrupted knows it again.
  bool move_to(std::string_view from, const ObjectStorage& other, std::string_view to, IfExists if_exists) {
    const std::optional<Object> source = bucket_->head(key_of(from));
    if (!source) return true;
    const std::string mark =
        digest(fmt::format("{} {} {}", source->path, source->version, source->modified_micros));
    const Write target{other.key_of(to), mark, if_exists};
    try {
      if (move_object(*source, other, target)) return true;
    } catch (const Error&) {
      if (bucket_->head(source->path)) throw;
      return true;
    }
    return !bucket_->head(source->path);
  }

  void remove_unpublished(std::string_view folder, const FileChoice& is_abandoned) override {
    try {
      bucket_->abort_uploads(prefix_of(folder), [&](FileInfo file) {
        file.path.erase(0, prefix_.size());
        return is_abandoned(file);
      });
    } catch (const Error& error) {
      // Few writers are given the right to list a bucket's uploads; its lifecycle rules then do this.
      if (error.code() != "AccessDenied" && error.code() != "NotImplemented") throw;
    }
  }

 private:
  static std::string_view without_slash(std::string_view path) {
    return path.substr(0, path.find_last_not_of('/') + 1);
  }

  std::string key_of(std::string_view path) const {
    return path.empty() ? store().key : prefix_ + std::string(path);
  }

  std::string prefix_of(std::string_view folder) const {
    folder = without_slash(folder);
    return folder.empty() ? prefix_ : key_of(folder) + '/';
  }

  bool is_same_service(const std::string& location) const {
    try {
      const StoreLocation other(location);
      return other.cloud == store().cloud && other.host == store().host;
    } catch (const Error&) {
      return false;
    }
  }

  /// Leaves the next page's token in the request.
  Page next_page(PageRequest& request) const {
    Page page = bucket_->list(request);
    const bool is_outside = std::ranges::any_of(
        page.entries, [&](const FileInfo& entry) { return !entry.path.starts_with(request.prefix); });
    if (is_outside || (!page.token.empty() && page.token == request.token)) {
      throw Error(ErrorKind::io,
                  fmt::format("the listing of '{}' {}", bucket_->location_of(request.prefix),
                              is_outside ? "holds keys from outside it" : "does not advance"),
                  "check the endpoint, and the case of the path");
    }
    request.token = std::move(page.token);
    return page;
  }

  std::vector<FileInfo> fetch_all(PageRequest request) const {
    std::vector<FileInfo> entries;
    do {
      std::ranges::move(next_page(request).entries, std::back_inserter(entries));
    } while (!request.token.empty());
    return entries;
  }

  bool has_keys(const std::string& prefix) const {
    // A page may be empty and yet not the last.
    for (PageRequest request{.prefix = prefix, .count_max = 1}; next_page(request).entries.empty();) {
      if (request.token.empty()) return false;
    }
    return true;
  }

  /// False too without the right to ask.
  bool is_listed(const std::string& key) const {
    try {
      const Page page = bucket_->list({.prefix = key, .count_max = 1});
      return !page.entries.empty() && page.entries[0].path == key;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::io || error.retryable()) throw;
      return false;
    }
  }

  bool move_object(const Object& source, const ObjectStorage& other, const Write& target) {
    if (target.if_exists == IfExists::keep) other.bucket_->require_conditions(target.key);
    const bool is_near = other.store().canonical_bucket() == store().canonical_bucket() &&
                         other.store().query == store().query;
    if (const std::optional<bool> is_moved = is_near ? bucket_->move(source, target) : std::nullopt)
      return *is_moved;
    const std::unique_ptr<WriteFile> copy = write_object(other.bucket_, target.key, target.mark);
    copy_bytes(*read_object(bucket_, source), *copy);
    if (!copy->publish(target.if_exists)) return false;
    bucket_->remove(source.path);
    return true;
  }

  std::shared_ptr<Bucket> bucket_;
  /// The root's key with a '/', or nothing.
  std::string prefix_;
};

}  // namespace
}  // namespace stores

std::shared_ptr<Storage> open_store(std::string_view location) {
  return std::make_shared<stores::ObjectStorage>(StoreLocation(location));
}

const StoreLocation* store_of(const Storage& storage) {
  const auto* store = dynamic_cast<const stores::ObjectStorage*>(&storage);
  return store != nullptr ? &store->store() : nullptr;
}

void remove_store_folder(Storage& store, std::string_view folder) {
  dynamic_cast<stores::ObjectStorage&>(store).remove_below(folder);
}

bool move_between(Storage& from, const std::string& from_path, Storage& to, const std::string& to_path,
                  IfExists if_exists) {
  auto* source = dynamic_cast<stores::ObjectStorage*>(&from);
  const auto* target = dynamic_cast<const stores::ObjectStorage*>(&to);
  if (source != nullptr && target != nullptr) return source->move_to(from_path, *target, to_path, if_exists);
  if (source == nullptr && target == nullptr) {
    return open_local_storage("/")->move(join_path(from.canonical_root(), from_path),
                                         join_path(to.canonical_root(), to_path), if_exists);
  }
  const std::shared_ptr<const ReadFile> file = from.open_if_exists(from_path);
  if (file && !to.put(to_path, *file, if_exists)) return false;
  from.remove(from_path);
  return true;
}

}  // namespace inlet
