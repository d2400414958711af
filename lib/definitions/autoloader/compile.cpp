#include "definitions/autoloader/compile.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "base/time.h"
#include "connectors/files/filter.h"
#include "connectors/files/schemas/options.h"
#include "definitions/autoloader/queue.h"
#include "storage/stores/location.h"

namespace inlet::autoloader {
namespace {

constexpr std::string_view prefix = "cloudFiles.";

/// The file source has these under the same names, without the prefix.
constexpr std::string_view prefixed_source_options[] = {
    "format", "schemaLocation", "schemaHints", "schemaEvolutionMode", "partitionColumns", "useStrictGlobber"};

/// Such as "10g", in powers of 1024 as in Spark.
std::optional<uint64_t> parse_bytes(std::string_view text) {
  const std::string lowered = to_lower(trim(text));
  uint64_t count = 0;
  const auto [end, fault] = std::from_chars(lowered.data(), lowered.data() + lowered.size(), count);
  std::string_view unit = trim(std::string_view(lowered).substr(end - lowered.data()));
  if (unit.ends_with('b')) unit.remove_suffix(unit.size() == 3 && unit[1] == 'i' ? 2 : 1);
  const size_t power = unit.size() > 1 ? std::string_view::npos : std::string_view("\0kmgtp", 6).find(unit);
  if (fault != std::errc() || power == std::string_view::npos || count > uint64_t{1} << (59 - 10 * power))
    return std::nullopt;
  return count << (10 * power);
}

class Compiler {
 public:
  Compiler(const Stream& stream, Task& task)
      : given_(stream.options),
        schema_(stream.schema),
        has_bad_row_rule_(stream.has_bad_row_rule),
        is_definition_(stream.is_definition),
        task_(task),
        rules_(task.read.files) {}

  std::vector<std::string> run() {
    task_.read = {ReadMethod::new_files};
    task_.write.mode = WriteMode::append;
    const bool validates = given_.take_bool("cloudFiles.validateOptions").value_or(true);
    read_discovery();
    read_limits();
    read_overwrites();
    read_cleaning();
    read_writer_options();
    read_source_options();
    sort_out_the_rest(validates);
    set_defaults();
    check_source_options();
    task_.source.options = std::move(source_);
    return std::move(warnings_);
  }

 private:
  std::optional<double> take_seconds(std::string_view name, bool may_be_zero = false) {
    const std::optional<std::string> text = given_.take(name);
    if (!text) return std::nullopt;
    const std::optional<int64_t> micros = parse_span(*text);
    if (!micros || (*micros == 0 && !may_be_zero))
      throw wrong_option(name, *text, "give a span of time such as '14 days'");
    return static_cast<double>(*micros) / micros_per_second;
  }

  void read_discovery() {
    if (given_.take_bool("cloudFiles.useManagedFileEvents") == true) {
      throw Error(ErrorKind::unsupported, "cloudFiles.useManagedFileEvents needs Databricks's event service",
                  "use cloudFiles.useNotifications, or leave it out so that the files are listed");
    }
    rules_.queue = take_queue(given_, !is_definition_, warnings_);
    constexpr std::string_view incremental = "cloudFiles.useIncrementalListing";
    if (const std::string word = to_lower(given_.take(incremental).value_or("auto"));
        word != "auto" && word != "true" && word != "false")
      throw wrong_option(incremental, word, "give auto, true or false");
    rules_.skips_existing = given_.take_bool("cloudFiles.includeExistingFiles") == false;
    rules_.skips_corrupt = given_.take_bool("ignoreCorruptFiles") == true;
    rules_.skips_missing = given_.take_bool("ignoreMissingFiles") == true;
    rules_.backfill_seconds = take_seconds("cloudFiles.backfillInterval").value_or(0);
    rules_.age_max_seconds = take_seconds("cloudFiles.maxFileAge").value_or(0);
  }

  void read_limits() {
    constexpr std::string_view files = "cloudFiles.maxFilesPerTrigger";
    constexpr std::string_view bytes = "cloudFiles.maxBytesPerTrigger";
    if (const std::optional<int64_t> count = given_.take_count(files)) {
      if (*count == 0) throw wrong_option(files, "0", "give a number above 0");
      rules_.batch_files_max = std::min<int64_t>(*count, INT32_MAX);
    }
    if (const std::optional<std::string> text = given_.take(bytes)) {
      rules_.batch_bytes_max = parse_bytes(*text).value_or(0);
      if (rules_.batch_bytes_max == 0) throw wrong_option(bytes, *text, "give a size such as 10g");
    }
  }

  void read_overwrites() {
    const std::optional<bool> allows = given_.take_bool("cloudFiles.allowOverwrites");
    if (allows == true) rules_.overwrites = FileRules::Overwrites::load_again;
    if (given_.take_bool("inlet.replaceOverwrites") != true) return;
    if (allows == false) {
      throw Error(
          ErrorKind::config,
          "inlet.replaceOverwrites loads a changed file again, which cloudFiles.allowOverwrites forbids",
          "leave one of the two out");
    }
    rules_.overwrites = FileRules::Overwrites::replace;
  }

  void read_cleaning() {
    constexpr std::string_view name = "cloudFiles.cleanSource";
    constexpr std::string_view destination = "cloudFiles.cleanSource.moveDestination";
    const std::string mode = given_.take(name).value_or("OFF");
    const std::optional<double> retention = take_seconds("cloudFiles.cleanSource.retentionDuration", true);
    const std::string folder = given_.take(destination).value_or("");
    given_.take_bool("cloudFiles.cleanSource.waitForCompletion");
    if (equals_ignoring_case(mode, "MOVE")) {
      if (folder.empty()) {
        throw Error(ErrorKind::config, "cloudFiles.cleanSource is MOVE, but no folder is given",
                    fmt::format("name one with {}", destination));
      }
      if (is_store(folder)) refuse_settings(folder);
      if (const std::string scheme = scheme_of(folder);
          !scheme.empty() && scheme != "file" && scheme != "dbfs" && !is_store(folder)) {
        throw Error(ErrorKind::unsupported, fmt::format("{} is not a local path or a store", destination),
                    "give one");
      }
      rules_.clean = FileRules::Clean::move;
      rules_.move_to = folder;
    } else if (equals_ignoring_case(mode, "DELETE")) {
      rules_.clean = FileRules::Clean::remove;
    } else if (!equals_ignoring_case(mode, "OFF")) {
      throw wrong_option(name, mode, "give OFF, DELETE or MOVE");
    }
    rules_.retention_seconds = retention.value_or(rules_.retention_seconds);
    if (rules_.clean == FileRules::Clean::remove && rules_.retention_seconds <= 7 * 86'400)
      warnings_.emplace_back("loaded files are deleted within 7 days, which Auto Loader would refuse");
    if (rules_.clean != FileRules::Clean::move && !folder.empty())
      warnings_.push_back(fmt::format("{} has no effect unless {} is MOVE", destination, name));
    if (rules_.clean == FileRules::Clean::keep && retention)
      warnings_.push_back(fmt::format("{0}.retentionDuration has no effect while {0} is OFF", name));
  }

  /// The position is kept at the destination, whose columns follow the evolution mode.
  void read_writer_options() {
    given_.take("checkpointLocation");
    given_.take("queryName");
    given_.take_bool("mergeSchema");
  }

  void read_source_options() {
    for (const std::string_view name : prefixed_source_options) {
      if (auto value = given_.take(fmt::format("{}{}", prefix, name)))
        source_.emplace(name, std::move(*value));
    }
    if (auto column = given_.take("rescuedDataColumn", "cloudFiles.rescuedDataColumn"))
      source_["rescuedDataColumn"] = std::move(*column);
    if (given_.take_bool("inlet.metadata") == true) source_["metadata"] = "true";
    infers_types_ = given_.take_bool("cloudFiles.inferColumnTypes");
    if (schema_) source_["schema"] = *schema_;

    if (!source_.contains("format")) {
      const std::string hint =
          "give --option cloudFiles.format=NAME, with json, csv, parquet, avro, orc, text or binaryFile";
      throw Error(ErrorKind::config, "option 'cloudFiles.format' is missing", hint);
    }
    if (equals_ignoring_case(source_["format"], "xml")) {
      throw Error(ErrorKind::unsupported, "cloudFiles.format is xml, which inlet does not read",
                  "convert the files, or load each as one value with text or binaryFile");
    }
    format_ = &format_named(source_["format"]);
  }

  /// Lets the file source and the format take their options, as they will when the task runs.
  OptionReader offer_to_source(const Options& options) const {
    OptionReader reader(options);
    const FileFilter filter(reader);
    const SchemaOptions schema(reader);
    reader.take("requestTimeout");
    format_->open({}, reader, cancel_);
    return reader;
  }

  /// What is left has to be the source's, under a name that Auto Loader has no other for.
  void sort_out_the_rest(bool validates) {
    const auto is_renamed = [](std::string_view name) {
      const auto is_name = [&](std::string_view other) { return equals_ignoring_case(name, other); };
      return is_name("schema") || is_name("metadata") ||
             std::ranges::any_of(prefixed_source_options, is_name);
    };
    Options offered = source_;
    for (const auto& option : given_.unread()) {
      if (!is_renamed(option.first)) offered.insert(option);
    }
    const OptionReader rest = offer_to_source(offered);
    std::vector<std::string> names = given_.known();
    std::ranges::remove_copy_if(rest.known(), std::back_inserter(names), is_renamed);
    for (const auto& [name, value] : given_.unread()) {
      if (!is_renamed(name) && !rest.unread().contains(name)) {
        source_.emplace(name, value);
        continue;
      }
      const std::string fault = fmt::format("{} is not an option of {} files", quote(name), format_->name);
      const std::string hint = suggest(name, names);
      if (validates) throw Error(ErrorKind::config, fault, hint);
      warnings_.push_back(fmt::format("{}, and has no effect; {}", fault, hint));
    }
  }

  /// The prefix is as easily wrong as the rest.
  static std::string suggest(const std::string& name, const std::vector<std::string>& names) {
    const auto bare = [](const std::string& full) { return full.substr(full.find('.') + 1); };
    if (equals_ignoring_case(bare(name), "schema")) return "give the schema with --schema";
    std::vector<std::string> bare_names;
    std::ranges::transform(names, std::back_inserter(bare_names), bare);
    std::optional<std::string> meant = nearest(bare(name), bare_names);
    meant = meant ? names[std::ranges::find(bare_names, *meant) - bare_names.begin()] : nearest(name, names);
    return meant ? fmt::format("did you mean {}?", quote(*meant)) : "inlet-autoload(1) lists the options";
  }

  std::optional<std::string> source_option(std::string_view name) const {
    return OptionReader(source_).take(name);
  }

  void set_default(const std::string& name, std::string_view value) {
    if (!source_option(name)) source_[name] = value;
  }

  /// Where Auto Loader's differ from the file source's own.
  void set_defaults() {
    const std::string_view format = format_->name;
    rules_.may_be_empty = schema_.has_value();
    set_default("useStrictGlobber", "false");
    if (format == "binary") return;
    if (!source_option("partitionColumns")) set_default("partitionDiscovery", "true");
    if (format == "text" || format == "binaryFile") return;

    set_default("schemaEvolutionMode", schema_ ? "none" : "addNewColumns");
    const std::string evolution = to_lower(source_["schemaEvolutionMode"]);
    if (!schema_ && evolution != "none") set_default("rescuedDataColumn", "_rescued_data");
    if (format != "csv" && format != "json") return;

    if (const std::optional<bool> own = OptionReader(source_).take_bool("inferSchema");
        own && infers_types_ && own != infers_types_) {
      throw Error(ErrorKind::config, "inferSchema and cloudFiles.inferColumnTypes disagree",
                  "leave inferSchema out");
    }
    set_default("inferSchema", infers_types_ == true ? "true" : "false");
    if (!source_option("badRecordsPath")) set_default("mode", has_bad_row_rule_ ? "FAILFAST" : "PERMISSIVE");
    // Auto Loader takes a header for granted only when it infers the schema. So does the reader, which warns
    // of one that looks like a row unless it is told.
    if (format == "csv" && schema_) set_default("header", "false");
  }

  void check_source_options() const {
    offer_to_source(source_).finish(fmt::format("{} files", format_->name));
  }

  OptionReader given_;
  std::optional<std::string> schema_;
  bool has_bad_row_rule_;
  bool is_definition_;
  Task& task_;
  FileRules& rules_;
  Options source_;
  const Format* format_ = nullptr;
  std::optional<bool> infers_types_;
  std::vector<std::string> warnings_;
  CancelToken cancel_;
};

}  // namespace

std::vector<std::string> compile(const Stream& stream, Task& task) { return Compiler(stream, task).run(); }

}  // namespace inlet::autoloader
