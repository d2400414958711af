#pragma once

#include "formats/csv/dialect.h"
#include "formats/records/guess.h"

namespace inlet::csv {

/// What a user has said about CSV files. inlet-csv(7) describes the options.
struct Settings {
  explicit Settings(OptionReader& options);

  /// As Notation::respell, and also for the user's own words for NaN and the infinities.
  std::string_view respell(std::string_view text, const Notation& notation, std::string& scratch) const {
    for (const auto& [word, meaning] : float_words) {
      if (text == word) return meaning;
    }
    // A date such as 03.2026 would be ruled out as a number with the wrong decimal mark.
    if (notation.numbers == Notation::Numbers::comma && spelling.has_patterns()) {
      if (ParsedTimestamp time; spelling.parse_time(text, time)) return text;
    }
    return notation.respell(text, scratch);
  }

  Dialect dialect;
  Spelling spelling;
  bool has_header = true;
  uint64_t skip_rows = 0;
  uint64_t skip_rows_after_header = 0;
  uint64_t skip_footer = 0;
  /// With its position, the name of a column that has none.
  std::string column_prefix = "_c";
  size_t characters_max = SIZE_MAX;
  std::vector<std::pair<std::string, std::string_view>> float_words;
  /// Whether a header's fields meet a given schema by position. None: only where that is safe.
  std::optional<bool> enforces_schema;
  bool fails_on_unknown = false;
  bool fails_on_widened = false;

  // The user has left these to inlet.
  bool doubts_header = true;
  bool detects_padding = true;
  bool detects_alignment = true;
  bool detects_escape = true;
  bool detects_encoding = true;
  bool detects_title = true;
  bool detects_units = true;
  bool detects_footer = true;
  /// Rows of bare separators, repeats of the header, and empty columns without a name.
  bool detects_layout = true;

 private:
  void take_quoting(OptionReader& options);
  void take_layout(OptionReader& options);
  void take_values(OptionReader& options);
};

}  // namespace inlet::csv
