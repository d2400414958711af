#include "delta/properties.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"
#include "delta/features.h"
#include "delta/schema.h"

namespace inlet::delta {
namespace {

constexpr const char* inactive_property = "inlet.inactiveColumns";

enum class Kind { flag, count, positive_count, span, choice, text };

struct Property {
  std::string_view name;
  Kind kind;
  /// What every value but the first choice, or false, needs.
  std::string_view feature = {};
  /// Turning it on later would need a record of the files or commits that came before.
  bool only_at_creation = false;
  std::string_view choices = {};
};

constexpr Property known[] = {
    {"delta.appendOnly", Kind::flag, "appendOnly"},
    {"delta.autoOptimize.autoCompact", Kind::flag},
    {"delta.autoOptimize.optimizeWrite", Kind::flag},
    {"delta.checkpoint.writeStatsAsJson", Kind::flag},
    {"delta.checkpoint.writeStatsAsStruct", Kind::flag},
    {"delta.checkpointInterval", Kind::positive_count},
    {"delta.checkpointPolicy", Kind::choice, "v2Checkpoint", false, "classic,v2"},
    {"delta.columnMapping.mode", Kind::choice, "columnMapping", true, "none,name,id"},
    {"delta.dataSkippingNumIndexedCols", Kind::count},
    {"delta.dataSkippingStatsColumns", Kind::text},
    {"delta.deletedFileRetentionDuration", Kind::span},
    {"delta.enableChangeDataFeed", Kind::flag, "changeDataFeed"},
    {"delta.enableDeletionVectors", Kind::flag, "deletionVectors"},
    {"delta.enableExpiredLogCleanup", Kind::flag},
    {"delta.enableInCommitTimestamps", Kind::flag, "inCommitTimestamp", true},
    {"delta.enableTypeWidening", Kind::flag, "typeWidening"},
    {"delta.logRetentionDuration", Kind::span},
    {"delta.parquet.compression.codec", Kind::choice, {}, false, "snappy,zstd,gzip,none,uncompressed"},
    {"delta.setTransactionRetentionDuration", Kind::span},
    {"delta.targetFileSize", Kind::text},
};

[[noreturn]] void refuse_value(const Property& property, std::string_view value, std::string_view expected) {
  throw Error(ErrorKind::config,
              fmt::format("the option {} is {}, not {}", quote(property.name), quote(value), expected));
}

std::vector<std::string_view> choices_of(const Property& property) {
  return split(property.kind == Kind::flag ? "false,true" : property.choices, ',');
}

/// Other engines take fewer spellings of a span than inlet does.
std::string check_span(const Property& property, const std::string& value) {
  constexpr std::string_view prefix = "interval ";
  constexpr std::string_view units[] = {"second", "minute", "hour", "day", "week"};
  const std::string span = value.substr(value.starts_with(prefix) ? prefix.size() : 0);
  const std::vector<std::string_view> words = split(span, ' ');
  const auto is_unit = [&](std::string_view unit) {
    return words[1] == unit || words[1] == std::string(unit) + 's';
  };
  if (words.size() != 2 || !std::ranges::all_of(words[0], is_digit) || std::ranges::none_of(units, is_unit) ||
      !parse_span(span)) {
    refuse_value(property, value, "a span such as 'interval 7 days'");
  }
  return std::string(prefix) + span;
}

/// The spelling that every engine reads.
std::string check_value(const Property& property, const std::string& given) {
  std::string value = to_lower(trim(given));
  if (property.kind == Kind::text) return given;
  if (property.kind == Kind::span) return check_span(property, value);
  if (property.kind == Kind::flag || property.kind == Kind::choice) {
    const std::vector<std::string_view> choices = choices_of(property);
    if (std::ranges::count(choices, value) > 0) return value;
    refuse_value(property, given, "one of " + quote_all({choices.begin(), choices.end()}));
  }
  const int64_t least = property.kind == Kind::count ? -1 : 1;
  int64_t number = 0;
  if (!parse_integer(value, number) || number < least || number > INT32_MAX)
    refuse_value(property, given, fmt::format("a whole number from {}", least));
  return std::to_string(number);
}

[[noreturn]] void refuse_unknown(const std::string& name) {
  std::vector<std::string> names;
  for (const Property& property : known) names.emplace_back(property.name);
  const std::optional<std::string> near = nearest(name, names);
  throw Error(
      ErrorKind::unsupported, fmt::format("inlet cannot set the table property {}", quote(name)),
      near ? fmt::format("did you mean {}?", quote(*near))
           : "set it with ALTER TABLE ... SET TBLPROPERTIES; inlet-delta(7) lists those that inlet sets");
}

void set_property(TableState& table, const Property& property, const std::string& value) {
  const std::optional<std::string> before = table.metadata.property(property.name);
  if (!property.feature.empty()) {
    const std::string_view off = choices_of(property)[0];
    if (property.only_at_creation && table.version >= 0 &&
        !equals_ignoring_case(before.value_or(std::string(off)), value)) {
      throw Error(
          ErrorKind::unsupported,
          fmt::format("inlet can set the table property {} only on a new table", quote(property.name)),
          "change it with ALTER TABLE ... SET TBLPROPERTIES");
    }
    if (value != off) table.protocol = with_feature(table.protocol, property.feature);
  }
  if (before == value) return;
  std::erase_if(table.metadata.properties,
                [&](const auto& entry) { return equals_ignoring_case(entry.first, property.name); });
  table.metadata.properties.emplace(property.name, value);
}

bool is_of_protocol(std::string_view name) { return to_lower(name).starts_with("delta."); }

void set_own_property(TableState& table, const std::string& name, const std::string& value) {
  if (name.empty() || equals_ignoring_case(name, inactive_property)) {
    throw Error(ErrorKind::config, fmt::format("{} cannot be set as a table property", quote(name)),
                "choose another name");
  }
  table.metadata.properties[name] = value;
}

}  // namespace

std::optional<std::string> property_of_option(std::string_view option) {
  constexpr std::string_view prefix = "property.";
  if (to_lower(option).starts_with(prefix)) return std::string(option.substr(prefix.size()));
  return is_of_protocol(option) ? std::optional(std::string(option)) : std::nullopt;
}

TableState with_properties(TableState table, const Options& properties) {
  for (const auto& [name, value] : properties) {
    const Property* property = nullptr;
    for (const Property& candidate : known) {
      if (equals_ignoring_case(candidate.name, name)) property = &candidate;
    }
    if (property != nullptr) {
      set_property(table, *property, check_value(*property, value));
    } else if (!is_of_protocol(name)) {
      set_own_property(table, name, value);
    } else if (table.metadata.property(name) != value) {
      refuse_unknown(name);
    }
  }
  return table;
}

std::vector<std::string> inactive_columns(const TableState& table) {
  try {
    return Json::parse(table.metadata.property(inactive_property).value_or("[]")).as_strings();
  } catch (const Error&) {
    throw Error(ErrorKind::destination,
                fmt::format("the table property {} is not a JSON list of names", quote(inactive_property)),
                "correct it, or refresh the table");
  }
}

void refuse_inactive_columns(const TableState& table, const Schema& offered) {
  for (const std::string& name : inactive_columns(table)) {
    // Dropping it from the table too makes way for the new one.
    if (!find_field(offered, name) || !find_field(TableSchema(table).logical, name)) continue;
    throw Error(
        ErrorKind::gap,
        fmt::format("the source has a column {} again, and the table still holds the values of the one "
                    "that was dropped",
                    quote(name)),
        "load the table afresh with `inlet refresh`");
  }
}

TableState with_inactive_columns(TableState table, const std::vector<std::string>& names) {
  table.metadata.properties.erase(inactive_property);
  if (!names.empty()) table.metadata.properties[inactive_property] = Json(names).dump();
  return table;
}

}  // namespace inlet::delta
