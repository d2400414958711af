#include "formats/csv/settings.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/records/syntax.h"

namespace inlet::csv {
namespace {

/// A footer is looked for only near the end of a file.
constexpr uint64_t skip_footer_max = 100;

/// For an option that something else takes.
bool is_given(OptionReader options, std::string_view name) { return options.take(name).has_value(); }

std::optional<std::string> take_text(OptionReader& options, std::string_view name) {
  std::optional<std::string> text = options.take(name);
  if (text && !is_utf8(*text)) throw wrong_option(name, *text, "give valid UTF-8");
  return text;
}

/// -1 is Spark's way to give no limit.
std::optional<size_t> take_limit(OptionReader& options, std::string_view name) {
  if (OptionReader(options).take(name) == "-1") {
    options.take(name);
    return std::nullopt;
  }
  const std::optional<int64_t> limit = options.take_count(name);
  if (limit == 0) throw wrong_option(name, "0", "give 1 or more");
  return limit;
}

Dialect::StrayQuotes take_stray_quotes(OptionReader& options) {
  const std::string given = options.take("unescapedQuoteHandling").value_or("RAISE_ERROR");
  if (equals_ignoring_case(given, "RAISE_ERROR")) return Dialect::StrayQuotes::fault;
  if (equals_ignoring_case(given, "STOP_AT_CLOSING_QUOTE")) return Dialect::StrayQuotes::inside;
  if (equals_ignoring_case(given, "STOP_AT_DELIMITER")) return Dialect::StrayQuotes::unquoted;
  throw wrong_option("unescapedQuoteHandling", given,
                     "give RAISE_ERROR, STOP_AT_CLOSING_QUOTE or STOP_AT_DELIMITER");
}

}  // namespace

Settings::Settings(OptionReader& options)
    : spelling(options), detects_encoding(!is_given(options, "encoding") && !is_given(options, "charset")) {
  take_quoting(options);
  take_layout(options);
  take_values(options);
  enforces_schema = options.take_bool("enforceSchema");
  fails_on_unknown = options.take_bool("failOnUnknownFields").value_or(false);
  fails_on_widened = options.take_bool("failOnWidenedFields").value_or(false);
  // The columns of all files are always merged.
  options.take_bool("mergeSchema");
}

void Settings::take_quoting(OptionReader& options) {
  detects_escape = !is_given(options, "escape");
  dialect = take_dialect(options);
  detects_escape &= dialect.quote && dialect.quote != '\\';
  dialect.spans_lines = options.take_bool("multiLine").value_or(true);
  dialect.stray_quotes = take_stray_quotes(options);
  const std::string own(1, dialect.escape.value_or('\\'));
  const std::string given = options.take("charToEscapeQuoteEscaping").value_or(own);
  if (given != own && !given.empty() && given != "\\u0000" && given != std::string(1, '\0'))
    throw wrong_option("charToEscapeQuoteEscaping", given, "leave it out: the escape always escapes itself");
}

void Settings::take_layout(OptionReader& options) {
  const std::optional<bool> header = options.take_bool("header");
  has_header = header.value_or(true);
  doubts_header = !header;
  column_prefix = take_text(options, "columnPrefix").value_or(column_prefix);
  dialect.fields_max = take_limit(options, "maxColumns").value_or(columns_max);

  const bool may_detect = options.take_bool("detectLayout").value_or(true);
  detects_layout = may_detect && has_header;
  const auto take_rows = [&](std::string_view name, bool& is_detected) {
    const std::optional<int64_t> rows = options.take_count(name);
    is_detected = detects_layout && !rows;
    return static_cast<uint64_t>(rows.value_or(0));
  };
  skip_rows = take_rows("skipRows", detects_title);
  skip_rows_after_header = take_rows("skipRowsAfterHeader", detects_units);
  skip_footer = take_rows("skipFooter", detects_footer);
  if (skip_footer > skip_footer_max)
    throw wrong_option("skipFooter", std::to_string(skip_footer),
                       fmt::format("give at most {}", skip_footer_max));
  if (skip_rows_after_header > 0 && !has_header)
    throw Error(ErrorKind::config, "option 'skipRowsAfterHeader' needs a header", "give skipRows instead");
}

void Settings::take_values(OptionReader& options) {
  const std::optional<bool> trims_start = options.take_bool("ignoreLeadingWhiteSpace");
  detects_padding = !trims_start && has_header;
  dialect.trims_start = trims_start.value_or(false);
  const std::optional<bool> trims_end = options.take_bool("ignoreTrailingWhiteSpace");
  detects_alignment = !trims_end;
  dialect.trims_end = trims_end.value_or(false);
  dialect.empty_value = take_text(options, "emptyValue").value_or("");
  characters_max = take_limit(options, "maxCharsPerColumn").value_or(SIZE_MAX);
  constexpr std::pair<std::string_view, std::string_view> words[] = {
      {"nanValue", "NaN"}, {"positiveInf", "Inf"}, {"negativeInf", "-Inf"}};
  for (const auto& [name, meaning] : words) {
    std::optional<std::string> word = options.take(name);
    if (word == "") throw wrong_option(name, "", "leave it out: an empty field is NULL");
    if (word && word != meaning) float_words.emplace_back(std::move(*word), meaning);
  }
}

}  // namespace inlet::csv
