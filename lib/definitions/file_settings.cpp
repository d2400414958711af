#include "definitions/file_settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/files/dates.h"
#include "storage/storage.h"

namespace inlet {
namespace {

/// With '/' between its names and at neither end. Faults are reported at `node`.
std::string as_path(const std::string& text, const Node& node) {
  // Were it sent to a web server, that would decode it.
  const std::string decoded = replace_all(percent_decode(text), "\\", "/");
  if (("/" + decoded + "/").find("/../") != npos) {
    node.error(fmt::format("{} leads out of its connection; '..' is not allowed", quote(text)));
  } else if (text.find("${") != npos) {
    node.error(fmt::format("{} holds '${{', which is not allowed in a definition's paths", quote(text)));
  } else if (std::ranges::any_of(decoded, [](unsigned char c) { return c < 0x20; })) {
    node.error(fmt::format("{} holds a control character", quote(text)));
  }
  const std::string slashed = replace_all(text, "\\", "/");
  std::string path;
  for (const std::string_view name : split(slashed, '/')) {
    if (name != ".") path = join_path(path, name);
  }
  return path;
}

std::string read_path(const Node& node, const Side& side) {
  return as_path(side.window_start ? files::fill_dates(node.text(), *side.window_start) : node.text(), node);
}

/// Only `*` and `?` are wild in the service, and `^` makes them plain.
std::string as_glob(std::string_view wildcard) {
  std::string glob;
  for (size_t at = 0; at < wildcard.size(); ++at) {
    const bool is_escaped = wildcard[at] == '^' && wildcard.substr(at + 1).find_first_of("*?^") == 0;
    const char c = wildcard[is_escaped ? ++at : at];
    if (c == '*' && !is_escaped && glob.ends_with('*') && !glob.ends_with("\\*")) continue;
    if (c == '[' || c == '{' || (is_escaped && c != '^')) glob += '\\';
    glob += c;
  }
  return glob;
}

struct FilePath {
  std::string container;
  std::string folder;
  std::string name;
};

/// Moves any folders of `name` to the end of `folder`.
void move_folders(std::string& name, std::string& folder) {
  const size_t slash = name.rfind('/');
  if (slash == npos) return;
  folder = join_path(folder, name.substr(0, slash));
  name.erase(0, slash + 1);
}

FilePath read_location(const Node& location, const Side& side) {
  location["type"].text();
  FilePath path{as_path(side.container, location), read_path(location["folderPath"], side),
                join_path(read_path(location["relativeUrl"], side), read_path(location["fileName"], side))};
  for (const char* key : {"container", "fileSystem", "bucketName"}) {
    if (std::string container = read_path(location[key], side); !container.empty())
      path.container = std::move(container);
  }
  move_folders(path.name, path.folder);
  return path;
}

void pass_text(const Node& node, const char* option, Options& options) {
  if (std::string text = node.text(); !text.empty()) options[option] = std::move(text);
}

/// An empty string turns the character off.
std::string read_character(const Node& node, const char* usual) {
  std::string text = node.exists() ? node.text() : usual;
  const size_t characters = count_characters(text);
  if (characters > 1) node.error(fmt::format("{} is more than one character", quote(text)));
  if (characters == 1 && text.size() > 1)
    node.refuse(fmt::format("{} is not supported; only ASCII is", quote(text)));
  return text;
}

void read_text_settings(const Node& dataset, const Side& side, Options& options) {
  if (side.format != "csv" && side.format != "json") return;
  pass_text(dataset["encodingName"], "encoding", options);
  if (equals_ignoring_case(dataset["encodingName"].text(), "UTF-8 without BOM")) options.erase("encoding");
  if (side.format != "csv") return;
  const Node delimiter = dataset["columnDelimiter"];
  options["sep"] = delimiter.exists() ? delimiter.text() : ",";
  if (options["sep"].empty()) delimiter.refuse("an empty delimiter is not supported");
  options["header"] = dataset["firstRowAsHeader"].boolean() == true ? "true" : "false";
  options["quote"] = read_character(dataset["quoteChar"], "\"");
  const std::string escape = read_character(dataset["escapeChar"], "\\");
  if (!escape.empty() && !options["quote"].empty()) options["escape"] = escape;
  if (options["sep"] == options["quote"] && !options["sep"].empty())
    delimiter.error("the delimiter is the quote character too");
  pass_text(dataset["rowDelimiter"], "lineSep", options);
  pass_text(dataset["nullValue"], "nullValue", options);
  if (side.has_service_defaults) return;
  for (const auto& [key, option] : {std::pair{"columnDelimiter", "sep"},
                                    {"firstRowAsHeader", "header"},
                                    {"quoteChar", "quote"},
                                    {"escapeChar", "escape"}}) {
    if (!dataset[key].exists()) options.erase(option);
  }
}

struct PackingSetting {
  std::string codec;
  std::string level;
};

bool is_only_read(const Side& side) { return side.format == "avro" || side.format == "orc"; }
/// Such a file compresses its blocks, and says how.
bool names_its_codec(const Side& side) { return side.format == "parquet" || is_only_read(side); }

PackingSetting read_compression(const Node& dataset, const Side& side) {
  const Node settings = dataset["compression"];
  const Node outer = settings["type"];
  const Node codec = dataset["compressionCodec"].exists() ? dataset["compressionCodec"] : outer;
  const Node level = dataset["compressionLevel"].exists() ? dataset["compressionLevel"] : settings["level"];
  settings["level"].scalar();
  if (dataset["compressionCodec"].exists() && outer.exists() &&
      !equals_ignoring_case(codec.text(), outer.text()))
    outer.error("this contradicts 'compressionCodec'");
  PackingSetting compression{{}, to_lower(level.scalar())};
  if (!std::ranges::all_of(compression.level, is_digit)) level.one_of({"Optimal", "Fastest"});
  if (side.format == "avro") dataset["avroCompressionLevel"].scalar();
  if (is_only_read(side))
    dataset[side.format == "orc" ? "orcCompressionCodec" : "avroCompressionCodec"].text();
  if (names_its_codec(side)) {
    compression.codec = codec.text();
  } else if (equals_ignoring_case(codec.text(), "lzo") || equals_ignoring_case(codec.text(), "brotli")) {
    codec.refuse(fmt::format("{} is not supported", quote(codec.text())));
  } else {
    const std::string name = codec.one_of(
        {"none", "gzip", "bzip2", "deflate", "ZipDeflate", "zip", "tar", "TarGzip", "snappy", "lz4", "zstd"});
    compression.codec = name == "ZipDeflate" ? "zip" : to_lower(name);
  }
  return compression;
}

void read_modified_range(const Node& store, Options& options) {
  const auto read = [&](const Node& node, const char* option) -> std::optional<int64_t> {
    const std::string text = node.text();
    ParsedTimestamp parsed;
    if (text.empty()) return std::nullopt;
    if (!parse_timestamp(text, parsed)) {
      node.error(fmt::format("{} is not a time such as 2026-03-01T10:00:00Z", quote(text)));
      return std::nullopt;
    }
    options[option] = format_instant(parsed.micros);
    return parsed.micros;
  };
  const std::optional<int64_t> start = read(store["modifiedDatetimeStart"], "modifiedSince");
  const std::optional<int64_t> end = read(store["modifiedDatetimeEnd"], "modifiedBefore");
  if (start && end && *end < *start) store["modifiedDatetimeEnd"].error("the range ends before it starts");
}

/// The list is named from the connection's root, and the option names it from `folder`.
std::string relative_to(std::string_view folder, const std::string& path) {
  std::string relative;
  for (const std::string_view name : split(folder, '/')) relative += name.empty() ? "" : "../";
  return relative + path;
}

/// The file, folder or glob that the settings choose, from the connection's root.
std::string choose_files(const Node& store, const Side& side, FilePath path, Options& options) {
  const std::string wild_folder = read_path(store["wildcardFolderPath"], side);
  const std::string wild_name = read_path(store["wildcardFileName"], side);
  const std::string list = read_path(store["fileListPath"], side);
  std::string prefix = read_path(store["prefix"], side);
  const bool is_recursive = store["recursive"].boolean().value_or(true);
  const bool is_wild = !wild_folder.empty() || !wild_name.empty();
  if (std::ranges::count(std::vector{is_wild, !list.empty(), !prefix.empty()}, true) > 1)
    store.error("only one of 'prefix', 'fileListPath' and the wildcards can choose the files");

  if (is_wild) {
    const std::string folder =
        join_path(path.container, wild_folder.empty() ? path.folder : as_glob(wild_folder));
    const std::string name = !wild_name.empty() ? wild_name : path.name.empty() ? "*" : path.name;
    return join_path(join_path(folder, is_recursive ? "**" : ""), as_glob(name));
  }
  if (list.empty() && prefix.empty() && !path.name.empty())
    return join_path(join_path(path.container, path.folder), path.name);
  if (!prefix.empty()) {
    if (store["prefix"].text().ends_with('/')) prefix += '/';
    if (prefix.starts_with(path.folder + "/")) path.folder.clear();
    move_folders(prefix, path.folder);
    if (!prefix.empty()) options["prefix"] = prefix;
  }
  std::string folder = join_path(path.container, path.folder);
  if (!list.empty()) {
    const bool is_full = path.container.empty() || list.starts_with(path.container + "/");
    options["fileList"] = relative_to(folder, is_full ? list : join_path(path.container, list));
    return folder;
  }
  if (!is_recursive) options["recursiveFileLookup"] = "false";
  // The service reads all of a folder's files, whatever their extensions.
  options["pathGlobFilter"] = "*";
  return folder;
}

Endpoint folder_endpoint(const Node& dataset, const Side& side) {
  Endpoint endpoint = side.root;
  endpoint.schema.clear();
  if (!side.format.empty()) endpoint.options["format"] = side.format;
  read_text_settings(dataset, side, endpoint.options);
  return endpoint;
}

}  // namespace

Endpoint read_file_source(const FileSettings& source, const Side& side) {
  const Node& dataset = source.dataset;
  const Node& store = source.store;
  Endpoint endpoint = folder_endpoint(dataset, side);
  Options& options = endpoint.options;
  const FilePath path = read_location(source.location, side);
  if (side.system == "httpserver") {
    store["requestMethod"].one_supported_of({"GET"});
    store["recursive"].boolean();
    endpoint.location = join_path(endpoint.location, join_path(path.folder, path.name));
  } else {
    endpoint.location = join_path(endpoint.location, choose_files(store, side, path, options));
  }
  read_modified_range(store, options);
  if (store["enablePartitionDiscovery"].boolean() == true && side.format != "binary")
    options["partitionDiscovery"] = "true";
  if (store["deleteFilesAfterCompletion"].boolean() == true)
    store["deleteFilesAfterCompletion"].refuse("deleting the source's files is not supported");
  if (const std::string codec = read_compression(dataset, side).codec;
      !codec.empty() && !names_its_codec(side))
    options["compression"] = codec;
  if (side.format != "csv") return endpoint;
  if (side.has_service_defaults) options["inferSchema"] = options["detectLayout"] = "false";
  if (options.contains("header") && options["header"] == "false") options["columnPrefix"] = "Prop_";
  if (const int64_t lines = source.format["skipLineCount"].count().value_or(0); lines > 0)
    options["skipRows"] = std::to_string(lines);
  return endpoint;
}

Endpoint read_file_destination(const FileSettings& destination, const Side& side, const std::string& stem) {
  const Node& dataset = destination.dataset;
  const Node& format = destination.format;
  if (is_only_read(side))
    dataset.refuse(fmt::format("{} files are read, but not written", side.format == "orc" ? "ORC" : "Avro"));
  Endpoint endpoint = folder_endpoint(dataset, side);
  Options& options = endpoint.options;
  const FilePath path = read_location(destination.location, side);
  endpoint.location = join_path(endpoint.location, join_path(path.container, path.folder));

  std::string extension = read_path(format["fileExtension"], side);
  if (extension.find('/') != npos) format["fileExtension"].error("an extension cannot hold a '/'");
  if (!extension.empty() && !extension.starts_with('.')) extension.insert(0, ".");
  if (!extension.empty()) options["fileExtension"] = extension;
  const PackingSetting compression = read_compression(dataset, side);
  if (!path.name.empty()) {
    options["fileName"] = path.name;
  } else if (!stem.empty() && (compression.codec.empty() || side.format == "parquet")) {
    options["fileName"] = stem + (extension.empty() ? "." + side.format : extension);
  }

  const std::string behavior =
      destination.store["copyBehavior"].one_of({"PreserveHierarchy", "FlattenHierarchy", "MergeFiles"});
  if (!behavior.empty())
    options["copyBehavior"] = behavior == "MergeFiles"         ? "merge"
                              : behavior == "FlattenHierarchy" ? "flatten"
                                                               : "preserve";
  if (side.format == "parquet")
    dataset["compressionCodec"].one_supported_of({"none", "snappy", "gzip", "zstd", "lz4"});
  if (!compression.codec.empty()) options["compression"] = to_lower(compression.codec);
  if (!compression.level.empty() && !compression.codec.empty())
    options["compressionLevel"] = compression.level;
  format["enableVertiParquet"].boolean();
  if (format["quoteAllText"].boolean() == true && side.format == "csv") options["quoteAll"] = "true";
  if (side.format == "json" &&
      format["filePattern"].one_of({"setOfObjects", "arrayOfObjects"}) == "arrayOfObjects")
    options["jsonArray"] = "true";
  return endpoint;
}

std::string read_whole_path(const Node& location, const Side& side) {
  const FilePath path = read_location(location, side);
  return join_path(join_path(path.container, path.folder), path.name);
}

}  // namespace inlet
