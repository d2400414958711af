#include "connectors/files/schemas/options.h"

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

/// In the order of the enums.
const std::vector<std::string> evolution_modes = {"addNewColumns", "addNewColumnsWithTypeWidening", "rescue",
                                                  "failOnNewColumns", "none"};
const std::vector<std::string> malformed_modes = {"FAILFAST", "PERMISSIVE", "DROPMALFORMED"};

template <class Choice>
std::optional<Choice> take_choice(OptionReader& options, std::string_view name,
                                  const std::vector<std::string>& choices) {
  const std::optional<std::string> word = options.take(name);
  if (!word) return std::nullopt;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (equals_ignoring_case(*word, choices[i])) return static_cast<Choice>(i);
  }
  throw wrong_option(name, *word, fmt::format("give one of {}", join(choices, ", ")));
}

template <class Parse>
auto parse_option(std::string_view name, const std::string& text, Parse parse) {
  try {
    return parse(text);
  } catch (const Error& error) {
    throw error.within(fmt::format("cannot read {}", name));
  }
}

std::optional<std::string> take_column_name(OptionReader& options, std::string_view name) {
  std::optional<std::string> column = options.take(name);
  if (column && (column->empty() || !is_utf8(*column)))
    throw wrong_option(name, *column, "give a column's name");
  return column;
}

std::vector<std::string> parse_names(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view name : split(list, ',')) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
  if (distinct_names(names) == names && is_utf8(list)) return names;
  throw wrong_option("partitionColumns", list, "name each column once");
}

void check(const SchemaOptions& options) {
  using enum SchemaOptions::Evolution;
  if (options.given && (options.evolution == add || options.evolution == add_and_widen)) {
    throw Error(ErrorKind::config, "a schema that is given cannot gain columns",
                "give its columns as schemaHints instead, or choose another schemaEvolutionMode");
  }
  if (options.corrupt_column && equals_ignoring_case(*options.corrupt_column, options.rescue_column)) {
    throw Error(ErrorKind::config, "rescuedDataColumn and columnNameOfCorruptRecord name the same column",
                "give each a name of its own");
  }
}

}  // namespace

SchemaOptions::SchemaOptions(OptionReader& options)
    : infers_types(OptionReader(options).take_bool("inferSchema").value_or(true)) {
  const std::optional<std::string> schema = options.take("schema");
  const std::optional<std::string> hinted = options.take("schemaHints");
  const auto mode = take_choice<Evolution>(options, "schemaEvolutionMode", evolution_modes);
  const std::optional<std::string> rescued = take_column_name(options, "rescuedDataColumn");
  const auto on_malformed = take_choice<Malformed>(options, "mode", malformed_modes);
  location = options.take("schemaLocation").value_or("");
  is_case_sensitive = options.take_bool("readerCaseSensitive");
  corrupt_column = take_column_name(options, "columnNameOfCorruptRecord");
  bad_records_path = options.take("badRecordsPath").value_or("");
  evolves = schema || hinted || mode || rescued || on_malformed || !location.empty() ||
            is_case_sensitive.has_value() || corrupt_column || !bad_records_path.empty();

  if (schema) given = parse_option("the schema", *schema, parse_columns_ddl);
  if (hinted) hints = parse_option("schemaHints", *hinted, parse_schema_hints);
  if (hinted) hints_overrule = options.take_bool("hintsOverrule").value_or(false);
  evolution = mode.value_or(given ? Evolution::ignore : Evolution::add);
  rescue_column = rescued.value_or(evolution == Evolution::rescue ? "_rescued_data" : "");
  malformed = bad_records_path.empty()
                  ? on_malformed.value_or(corrupt_column ? Malformed::keep : Malformed::fail)
                  : Malformed::drop;
  if (!bad_records_path.empty() && on_malformed == Malformed::fail) {
    throw Error(ErrorKind::config, "mode FAILFAST leaves no record for badRecordsPath",
                "leave one of the two out");
  }
  if (const std::optional<std::string> list = options.take("partitionColumns"))
    partition_columns = parse_names(*list);
  adds_metadata = options.take_bool("metadata").value_or(false);
  check(*this);
}

}  // namespace inlet
