#include "connectors/files/filter.h"

#include <algorithm>

#include "base/glob.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

/// Java also writes an offset as UTC+2 or GMT-03:30.
std::string with_plain_offset(std::string text) {
  const size_t zone = std::min(text.find("UTC"), text.find("GMT"));
  if (zone == std::string::npos) return text;
  text.erase(zone, 3);
  if (zone == text.size()) return text + 'Z';
  if (std::min(text.find(':', zone), text.size()) == zone + 2) text.insert(zone + 1, "0");
  return text;
}

std::optional<int64_t> take_time(OptionReader& options, std::string_view name) {
  const std::optional<std::string> text = options.take(name);
  if (!text) return std::nullopt;
  ParsedTimestamp time;
  if (parse_timestamp(with_plain_offset(*text), time)) return time.micros;
  throw wrong_option(name, *text, "give a time such as 2026-03-01T10:00:00Z");
}

}  // namespace

FileFilter::FileFilter(OptionReader& options)
    : name_pattern(options.take("pathGlobFilter", "fileNamePattern")),
      is_recursive(options.take_bool("recursiveFileLookup").value_or(true)),
      prefix(options.take("prefix").value_or("")),
      file_list(options.take("fileList")),
      modified_min(take_time(options, "modifiedSince")),
      discovers_partitions(options.take_bool("partitionDiscovery")) {
  if (const std::optional<std::string> name = options.take("format")) format = &format_named(*name);
  if (const std::optional<std::string> name = options.take("compression"))
    compression = parse_compression(*name);
  if (const std::optional<bool> is_strict = options.take_bool("useStrictGlobber"))
    globber = *is_strict ? Globber::strict : Globber::loose;
  if (const std::optional<int64_t> after = take_time(options, "modifiedAfter"))
    modified_min = std::max(*after + 1, modified_min.value_or(INT64_MIN));
  if (const std::optional<int64_t> before = take_time(options, "modifiedBefore")) modified_max = *before - 1;
  if (file_list == "")
    throw Error(ErrorKind::config, "option 'fileList' cannot be empty", "name a text file");
}

bool FileFilter::takes_path(std::string_view path) const {
  return path.starts_with(prefix) && (!name_pattern || glob_match(*name_pattern, base_name(path)));
}

bool FileFilter::takes_time(int64_t modified_micros) const {
  return modified_micros >= modified_min.value_or(INT64_MIN) &&
         modified_micros <= modified_max.value_or(INT64_MAX);
}

bool FileFilter::may_have_strays() const {
  return format == nullptr && !name_pattern && compression.value_or(Compression::none) == Compression::none;
}

std::string FileFilter::describe_names() const {
  Json choices;
  if (name_pattern) choices.set("pathGlobFilter", *name_pattern);
  if (!is_recursive) choices.set("recursiveFileLookup", false);
  if (!prefix.empty()) choices.set("prefix", prefix);
  if (file_list) choices.set("fileList", *file_list);
  return choices.is_null() ? "" : " " + choices.dump();
}

std::string FileFilter::describe_times() const {
  return has_time_range() ? Json::array({modified_min, modified_max}).dump() : "";
}

}  // namespace inlet
