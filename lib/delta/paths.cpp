#include "delta/paths.h"

#include "base/error.h"
#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"

namespace inlet::delta {
namespace {

/// Escapes as Hive does. Two such parts fit a file system's 255 bytes.
std::string folder_part(std::string_view text) {
  constexpr std::string_view special = "\"#%'*/:=?\\{[]^\x7f";
  constexpr size_t bytes_max = 120;
  std::string part;
  for (const char& c : text) {
    if (part.size() >= bytes_max) break;
    const bool is_special = static_cast<unsigned char>(c) < ' ' || special.find(c) != std::string_view::npos;
    part += is_special ? percent_encode({&c, 1}) : std::string(1, c);
  }
  part.resize(valid_utf8_prefix(part));
  return part;
}

bool is_local_uri(std::string_view uri) { return uri.starts_with('/') || uri.starts_with("file:/"); }

}  // namespace

Json partition_value(const Column& column, size_t row) {
  if (column.is_null(row)) return {};
  std::string text = text_of(column, row);
  if (column.type().id == TypeId::timestamp) {
    // The only form that does not depend on the reader's time zone.
    text[text.find(' ')] = 'T';
    if (text.find('.') == std::string::npos) text.insert(text.size() - 1, ".000000");
  }
  return text.empty() ? Json() : Json(std::move(text));
}

void append_partition_value(Column& column, const Json& value) {
  if (value.text().empty()) {
    column.append_null();
  } else if (append_parsed(column, value.text()) != Fit::exact) {
    throw Error(ErrorKind::data, fmt::format("the partition value {} is not a {}", quote(value.text()),
                                             to_string(column.type())));
  }
}

std::string partition_folder(const Json& values) {
  std::string folder;
  for (const auto& [name, value] : values.members()) {
    const std::string text = value.is_null() ? "__HIVE_DEFAULT_PARTITION__" : folder_part(value.text());
    folder = join_path(folder, fmt::format("{}={}", folder_part(name), text));
  }
  return folder;
}

std::string uri_of(std::string_view path) { return percent_encode(path, "/="); }

std::optional<std::string> path_in_table(std::string_view uri) {
  if (is_local_uri(uri) || !scheme_of(uri).empty()) return std::nullopt;
  return percent_decode(uri);
}

std::shared_ptr<ReadFile> open_uri(const Storage& table, std::string_view uri, std::string_view folder) {
  if (const std::optional<std::string> path = path_in_table(uri)) return table.open(join_path(folder, *path));
  if (is_local_uri(uri) && !scheme_of(table.location_of("")).empty()) {
    throw Error(ErrorKind::data,
                fmt::format("the table is not local, yet names the local file {}", quote(uri)));
  }
  std::string location = percent_decode(uri.starts_with("file:") ? uri.substr(5) : uri);
  if (location.starts_with("///")) location.erase(0, 2);
  const size_t name = location.rfind('/') + 1;
  return open_storage(table.with_settings(location.substr(0, name)))->open(location.substr(name));
}

}  // namespace inlet::delta
