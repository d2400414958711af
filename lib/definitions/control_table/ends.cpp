#include "definitions/control_table/ends.h"

#include <algorithm>

#include "base/http_url.h"
#include "base/text.h"
#include "definitions/control_table/flavor.h"
#include "definitions/file_settings.h"
#include "formats/format.h"
#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet::control_table {
namespace {

bool has_any(const Node& node, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return node.has(key); });
}

std::string format_of(const Node& name, std::string_view stem = {}) {
  const Format* format = format_of_path(std::string(stem) + name.text());
  return format == nullptr ? "" : std::string(format->name);
}

/// What a name's extension suggests. It decides nothing where the files are only copied.
std::string suggested_format(const End& end, bool is_source) {
  const std::string more = is_source ? format_of(end.settings["wildcardFileName"])
                                     : format_of(end.settings["fileExtension"], "a.");
  const std::string named = format_of(end.object["fileName"]);
  return named.empty() ? more : named;
}

/// Leaves the format empty unless the row states it.
void choose_side(End& end) {
  Side& side = end.side;
  const Node& object = end.object;
  const bool is_database = !end.root.database.value_or("").empty();
  const bool has_path = has_any(object, {"fileName", "folderPath", "container", "fileSystem", "bucketName"});
  const bool has_table = has_any(object, {"table", "tableName"});
  const std::string format = object["format"].one_supported_of(
      {"delta", "parquet", "csv", "DelimitedText", "json", "binary", "avro", "orc"});
  const bool has_file_format = !format.empty() && format != "delta";
  if (has_table && (has_path || has_file_format)) {
    object.error("this names both a table and files; files have a 'folderPath' and a 'fileName'");
    return;
  }
  if (is_database && (has_path || !format.empty())) {
    object.error("this names files or a Delta table, and the connection is a database");
    return;
  }
  end.is_delta_path = format == "delta" && has_path;
  side.is_folder = end.root.database == "" || format == "delta";
  side.kind = (has_path || has_file_format) && !end.is_delta_path ? Side::Kind::files : Side::Kind::tables;
  if (side.kind == Side::Kind::tables) return;

  const bool has_text_settings =
      has_any(object, {"columnDelimiter", "firstRowAsHeader", "quoteChar", "escapeChar"});
  side.has_service_defaults = format.empty() && has_text_settings;
  side.format = format == "DelimitedText" ? "csv" : format;
  if (!format.empty()) return;
  if (has_text_settings || has_any(end.settings, {"quoteAllText", "skipLineCount"})) side.format = "csv";
  if (end.settings.has("filePattern")) side.format = "json";
}

/// Whether files can go to files as they are.
bool is_plain_copy(const End& source, const End& sink) {
  const auto is_untold = [](const End& end) {
    return end.side.kind == Side::Kind::files && (end.side.format.empty() || end.side.format == "binary");
  };
  if (!is_untold(source) || !is_untold(sink)) return false;
  if (source.side.format == "binary" || sink.side.format == "binary") return true;
  const std::string wanted = suggested_format(sink, false);
  return !equals_ignoring_case(sink.settings["copyBehavior"].text(), "MergeFiles") &&
         !sink.object.has("compressionCodec") && (wanted.empty() || wanted == suggested_format(source, true));
}

}  // namespace

void choose_sides(End& source, End& sink, bool converts) {
  choose_side(source);
  choose_side(sink);
  if (!converts && is_plain_copy(source, sink)) source.side.format = sink.side.format = "binary";
  if (source.side.kind == Side::Kind::files && source.side.format.empty())
    source.side.format = suggested_format(source, true);
  if (sink.side.kind == Side::Kind::files && sink.side.format.empty()) {
    sink.side.format = suggested_format(sink, false);
    if (sink.side.format.empty()) sink.side.format = "parquet";
  }
  const bool is_binary = source.side.format == "binary";
  if (is_binary != (sink.side.format == "binary")) {
    (is_binary ? source : sink)
        .object["format"]
        .error("binary is copied only from files to files, as they are");
  } else if (is_binary && converts) {
    source.object["format"].error("a binary copy has no columns to map or to follow");
  }
}

Endpoint read_table(const End& end, bool needs_name) {
  if (end.is_delta_path) {
    Endpoint table{read_whole_path(end.object, end.side)};
    if (table.location.empty()) end.object["folderPath"].required();
    return table;
  }
  Endpoint endpoint{"", end.object["schema"].text()};
  const Node qualified = end.object["tableName"];
  if (!qualified.exists()) {
    endpoint.table = needs_name ? end.object["table"].required_text() : end.object["table"].text();
    return endpoint;
  }
  if (end.object["table"].exists()) qualified.error("give 'table' or 'tableName', not both");
  const std::string text = needs_name ? qualified.required_text() : qualified.text();
  std::vector<std::string> parts = split_name(text);
  if (parts.empty() || parts.size() > (endpoint.schema.empty() ? 2 : 1)) parts = {text};
  if (parts.size() == 2) endpoint.schema = parts[0];
  endpoint.table = parts.back();
  return endpoint;
}

void attach(Endpoint& endpoint, const Root& root) {
  const std::string& base = root.endpoint.location;
  endpoint.location = join_location(base, endpoint.location);
  endpoint.values = root.endpoint.values;
}

}  // namespace inlet::control_table
