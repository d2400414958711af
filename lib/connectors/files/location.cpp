#include "connectors/files/location.h"

#include "base/error.h"
#include "base/glob.h"
#include "base/http_url.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "connections/url.h"
#include "storage/http.h"
#include "storage/stores/location.h"

namespace inlet {
namespace {

double take_stall_seconds(OptionReader& options) {
  const std::string text = options.take("requestTimeout").value_or("60s");
  const int64_t micros = parse_span(text).value_or(0);
  if (micros > 0) return static_cast<double>(micros) / micros_per_second;
  throw wrong_option("requestTimeout", text, "give a span of time such as 90s");
}

/// The length of the folders before the first name that is a pattern.
size_t length_of_root(const Storage& storage) {
  const std::string path = storage.location_of("");
  size_t root = 0;
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    const std::string folder = path.substr(0, slash + 1);
    if (has_glob(path.substr(root, slash - root)) && !open_storage(storage.with_settings(folder))->stat(""))
      break;
    root = slash + 1;
  }
  return root;
}

}  // namespace

FileLocation::FileLocation(const std::string& location, OptionReader& options, const CancelToken& cancel) {
  if (is_http(location)) {
    storage = open_http_storage(location, take_stall_seconds(options), cancel);
    given = redact(bare_url(location));
    query_ = lasting_query(location);
    return;
  }
  given = without_settings(location);
  storage = open_storage(location);
  if (has_glob(given) && !storage->stat("")) {
    const std::string path = storage->location_of("");
    const size_t root = length_of_root(*storage);
    storage = open_storage(storage->with_settings(path.substr(0, root)));
    pattern = path.substr(root);
  }
}

std::string FileLocation::canonical() const {
  if (is_http(given)) return query_.empty() ? given : fmt::format("{}?{}", given, digest(query_));
  return join_path(canonical_root(), pattern);
}

std::string FileLocation::canonical_root() const {
  return is_http(given) ? given : storage->canonical_root();
}

std::string FileLocation::path_of(const FileInfo& file) const {
  if (!file.path.empty()) return file.path;
  const std::string location = storage->location_of("");
  std::string name(base_name(location));
  if (!is_http(location)) return name;
  const std::string plain = percent_decode(name);
  return plain.starts_with('.') || plain.find_first_of(std::string_view("/\0", 2)) != std::string::npos
             ? path_segment(plain)
             : plain;
}

}  // namespace inlet
