#include "formats/csv/footer.h"

#include <algorithm>

#include "base/text.h"
#include "formats/csv/sample.h"

namespace inlet::csv {
namespace {

/// What psql, sqlcmd and SQL*Plus end with; a Markdown fence; the end-of-file mark of DOS.
bool is_trailer(std::string_view line) {
  line = trim(line);
  if (line == "```" || line == "\x1A") return true;
  const bool is_bracketed = line.starts_with('(') && line.ends_with(')');
  if (is_bracketed) line = line.substr(1, line.size() - 2);
  const size_t digits = line.find_first_not_of("0123456789");
  if (digits == 0 || digits == npos) return false;
  constexpr std::string_view endings[] = {
      " row",           " rows",          " row affected", " rows affected", " row(s) affected",
      " row selected.", " rows selected."};
  return std::ranges::count(endings, line.substr(digits)) > 0 && (is_bracketed || line.ends_with('.'));
}

/// The length of the word for totals that the text starts with, or 0.
size_t label_size(std::string_view text) {
  constexpr std::string_view labels[] = {"grand total", "totals", "totale", "totaal", "totalt", "total",
                                         "gesamtsumme", "gesamt", "summe",  "summa",  "suma",   "sum"};
  for (const std::string_view label : labels) {
    if (equals_ignoring_case(text.substr(0, label.size()), label)) return label.size();
  }
  return 0;
}

/// Spares nearly every file a scan of its last records.
bool may_have_footer(std::string_view text, const Dialect& dialect) {
  const auto is_filler = [&](char c) {
    return is_space(c) || c == dialect.quote || dialect.separator.find(c) != npos;
  };
  while (!text.empty() && is_filler(text.back())) text.remove_suffix(1);
  text.remove_prefix(text.find_last_of("\r\n") + 1);
  while (!text.empty() && is_filler(text[0])) text.remove_prefix(1);
  return !text.empty() && (is_letter(text[0]) ? label_size(text) > 0 : is_trailer(text));
}

Footer::Kind kind_of(const Sample& sample, const Sample::Row& row, size_t columns) {
  if (row.width == 1 && is_trailer(sample.text(row))) return Footer::Kind::trailer;
  size_t filled = 0;
  for (size_t i = 0; i < row.width; ++i) {
    std::string_view value = trim(sample.value(row, i));
    if (value.empty()) continue;
    if (value.ends_with(':')) value.remove_suffix(1);
    const bool fits = filled++ == 0 ? !value.empty() && label_size(value) == value.size()
                                    : std::ranges::any_of(value, is_digit) && !is_letter(value[0]);
    if (!fits) return Footer::Kind::none;
  }
  return filled < 2         ? Footer::Kind::none
         : filled < columns ? Footer::Kind::totals
                            : Footer::Kind::doubtful_totals;
}

}  // namespace

size_t footer_bytes(const Settings& settings) { return size_t{settings.skip_footer > 0 ? 64U : 4U} << 10; }

Footer find_footer(const Settings& settings, const Scanner& scanner, size_t columns, const Window& window) {
  const std::string_view text = window.text();
  const bool detects = settings.detects_footer && columns > 1 && may_have_footer(text, scanner.dialect());
  if (settings.skip_footer == 0 && !detects) return {};

  const Sample sample(scanner.dialect(), text, true, {.rows_max = SIZE_MAX});
  std::vector<Sample::Row> rows = sample.rows();
  std::erase_if(rows, [&](const Sample::Row& row) {
    const bool is_bare =
        row.width > 1 && row.record.length == (row.width - 1) * scanner.dialect().separator.size();
    return is_bare || row.begin + footer_bytes(settings) <= text.size();
  });
  if (rows.empty()) return {};
  const Sample::Row& first =
      detects ? rows.back() : rows[rows.size() - std::min(settings.skip_footer, rows.size())];
  const Footer::Kind kind = detects ? kind_of(sample, first, columns) : Footer::Kind::given;
  return kind == Footer::Kind::none ? Footer() : Footer{kind, window.offset() + first.begin};
}

}  // namespace inlet::csv
