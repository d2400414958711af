#include "storage/storage.h"

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/error.h"
#include "base/http_url.h"
#include "base/parallel.h"
#include "base/text.h"
#include "storage/local.h"
#include "storage/stores/store.h"

namespace inlet {

void ReadFile::require_range(uint64_t offset, size_t count) const {
  if (offset > size() || count > size() - offset)
    throw Error(ErrorKind::io, fmt::format("'{}' ends at byte {}, sooner than expected", name(), size()));
}

std::string ReadFile::read_all() const {
  std::string bytes(size(), '\0');
  read(0, bytes.size(), bytes.data());
  return bytes;
}

std::string Storage::canonical_root() const {
  const std::string location = location_of("");
  return scheme_of(location).empty() ? canonical_path(location) : location;
}

std::string Storage::with_settings(std::string_view location) const {
  if (is_store(location)) refuse_settings(location);
  return std::string(location);
}

void Storage::walk(std::string_view folder, const FolderFilter& enters, const FileVisit& visit) const {
  for (FileInfo& file : list(folder, {.recursive = true})) {
    size_t slash = file.path.find('/', folder.size());
    while (slash != std::string::npos && enters(std::string_view(file.path).substr(0, slash)))
      slash = file.path.find('/', slash + 1);
    if (slash == std::string::npos && visit) visit(file);
  }
}

std::shared_ptr<ReadFile> Storage::open(std::string_view path) const {
  std::shared_ptr<ReadFile> file = open_if_exists(path);
  if (!file) throw system_error("open", location_of(path), ENOENT);
  return file;
}

std::optional<std::string> Storage::read_if_exists(std::string_view path) const {
  const std::shared_ptr<ReadFile> file = open_if_exists(path);
  if (!file) return std::nullopt;
  return file->read_all();
}

bool Storage::put(std::string_view path, std::string_view bytes, IfExists if_exists) {
  const std::unique_ptr<WriteFile> file = create(path);
  file->write(bytes);
  return file->publish(if_exists);
}

bool Storage::put(std::string_view path, const ReadFile& content, IfExists if_exists) {
  const std::unique_ptr<WriteFile> file = create(path);
  copy_bytes(content, *file);
  return file->publish(if_exists);
}

void Storage::for_each_path(size_t count, const std::function<void(size_t)>& work) const {
  constexpr size_t requests_max = 32;
  std::atomic<size_t> next = 0;
  const auto take_turns = [&](size_t /*thread*/) {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  run_in_parallel(std::min(count, is_object_store() ? requests_max : 1), take_turns, [&] { next = count; });
}

bool Storage::move(std::string_view from, std::string_view /*to*/, IfExists /*if_exists*/) {
  throw Error(ErrorKind::unsupported, fmt::format("cannot move '{}'", location_of(from)), "use a local path");
}

std::shared_ptr<Storage> open_storage(std::string_view location) {
  const std::string scheme = scheme_of(location);
  if (scheme.empty()) return open_local_storage(location);
  if (scheme == "file") return open_local_storage(percent_decode(location.substr(7)));
  if (is_store(location)) return open_store(location);
  if (is_http(location)) {
    throw Error(ErrorKind::unsupported, fmt::format("{}:// locations can only be read, as files", scheme),
                "use a local path, s3://, abfss://, az:// or gs://");
  }
  throw Error(ErrorKind::unsupported, fmt::format("{}:// locations are not supported", scheme),
              "use postgres://, mysql://, sqlserver://, sqlite: or odbc: for a database; for files a local "
              "path, s3://, abfss://, az:// or gs://, or mount the store");
}

std::string scheme_of(std::string_view location) {
  const size_t end = location.find("://");
  if (end == std::string_view::npos) return {};
  const std::string_view scheme = location.substr(0, end);
  const bool valid = std::all_of(scheme.begin(), scheme.end(),
                                 [](char c) { return is_letter(c) || is_digit(c) || c == '+'; });
  return valid ? to_lower(scheme) : "";
}

std::string join_path(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.empty()) return std::string(folder.empty() ? name : folder);
  if (name.starts_with('/')) name.remove_prefix(1);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

std::string as_folder(const std::string& path) { return path.ends_with('/') ? path : path + '/'; }

std::string_view base_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of('/') + 1);
  return path.substr(path.rfind('/') + 1);
}

bool may_yet_arrive(const Error& error) {
  return error.retryable() || error.kind() == ErrorKind::timeout || error.kind() == ErrorKind::cancelled;
}

void copy_bytes(const ReadFile& from, WriteFile& to) {
  std::string block(std::min<uint64_t>(from.size(), 1 << 20), '\0');
  for (uint64_t offset = 0; offset < from.size(); offset += block.size()) {
    block.resize(std::min<uint64_t>(block.size(), from.size() - offset));
    from.read(offset, block.size(), block.data());
    to.write(block);
  }
}

}  // namespace inlet
