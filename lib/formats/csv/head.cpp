#include "formats/csv/head.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "formats/csv/sample.h"
#include "formats/csv/splitter.h"
#include "formats/encoding.h"
#include "formats/records/syntax.h"

namespace inlet::csv {
namespace {

/// How far to look for a value that settles a notation, where the first rows leave it in doubt.
constexpr size_t proof_bytes = size_t{1} << 20;

using Row = Sample::Row;
using Rows = std::span<const Row>;

/// Consumes the line `sep=;` with which a file tells Excel its separator.
std::optional<char> take_separator_line(Window& window) {
  window.want(9);
  std::string_view text = window.text();
  const size_t quotes = text.starts_with('"') ? 1 : 0;
  text.remove_prefix(quotes);
  if (text.size() < 6 + quotes || !equals_ignoring_case(text.substr(0, 4), "sep=")) return std::nullopt;
  const std::string_view end = text.substr(5 + quotes);
  if (std::string_view(",;|\t:^~ ").find(text[4]) == npos || (end[0] != '\r' && end[0] != '\n'))
    return std::nullopt;
  window.consume(5 + 2 * quotes + (end.starts_with("\r\n") ? 2 : 1));
  return text[4];
}

/// Consumes records, blank ones included.
void skip_records(const Dialect& dialect, uint64_t count, Window& window) {
  if (count == 0) return;
  const Scanner scanner(dialect);
  std::vector<uint32_t> ends;
  for (; count > 0 && !window.at_end(); --count) window.consume(peek_record(scanner, window, ends).size);
}

/// Whether a space follows every separator, as in a file that was typed by hand.
bool is_padded(const Sample& sample, const Row& header) {
  for (size_t i = 1; i < header.width; ++i) {
    if (!sample.field(header, i).starts_with(' ')) return false;
  }
  return header.width > 1;
}

/// Leaves the window where the sample's text begins.
Start read_start(const Settings& settings, Window& window, std::vector<std::string>& notes) {
  Dialect dialect = settings.dialect;
  const std::optional<char> announced = settings.skip_rows == 0 ? take_separator_line(window) : std::nullopt;
  if (announced && dialect.separator.empty()) {
    dialect.separator = *announced;
    notes.push_back(fmt::format("took the separator {} from its first line", quote(dialect.separator)));
  }
  // Where the separator is known, any number of records can be skipped without holding them.
  const bool can_skip = !dialect.separator.empty();
  if (can_skip) skip_records(dialect, settings.skip_rows, window);
  Start start = find_start(settings, dialect, can_skip ? 0 : settings.skip_rows, window, notes);
  const Rows rows = start.sample.rows();
  if (rows.empty() || !settings.detects_padding || !is_padded(start.sample, rows[start.first])) return start;

  dialect = start.sample.scanner().dialect();
  dialect.trims_start = true;
  // Columns that are lined up have spaces on both sides.
  const bool is_aligned =
      settings.detects_alignment && start.sample.field(rows[start.first], 0).ends_with(' ');
  dialect.trims_end |= is_aligned;
  notes.push_back(
      fmt::format("a space follows each separator, so spaces {} values are dropped; choose with --option "
                  "ignoreLeadingWhiteSpace=true|false",
                  is_aligned ? "around" : "before"));
  const size_t bytes = start.sample.text().size();
  window.consume(rows[start.first].begin);
  return {take_sample(dialect, window, bytes, {})};
}

/// Whether nothing in the text shows that the file is UTF-8, or in another encoding than Windows-1252.
bool may_be_western(std::string_view text) {
  uint8_t bits = 0;
  for (const char c : text) bits |= static_cast<uint8_t>(c);
  return bits < 0x80 || (!is_utf8(text) && looks_western(text));
}

std::optional<BadRow> first_row_fault(const Settings& settings, const Head& head, const Row& row,
                                      std::string_view text) {
  if (text.find('\0') != npos && (settings.has_header || text.find('\0') < 2) &&
      settings.dialect.separator.find('\0') == npos) {
    return BadRow{.reason = "this is not CSV text, since it holds NUL bytes",
                  .hint =
                      "name the format with --option format=NAME, or the encoding, as in --option "
                      "encoding=UTF-16LE"};
  }
  if (row.record.kind != Record::Kind::fields) return quote_fault(head.dialect, row.record, text);
  if (settings.has_header && !is_utf8(text) && !head.may_be_western) return invalid_utf8(text);
  if (row.width <= head.dialect.fields_max) return std::nullopt;
  return BadRow{.reason = fmt::format("there are more than {} columns", head.dialect.fields_max),
                .hint = "check the options sep and lineSep, or raise maxColumns"};
}

/// Spreadsheets pad with no-break spaces too.
std::string_view trim_name(std::string_view name) {
  constexpr std::string_view no_break = "\u00A0";
  for (name = trim(name); name.starts_with(no_break);) name = trim(name.substr(no_break.size()));
  while (name.ends_with(no_break)) name = trim(name.substr(0, name.size() - no_break.size()));
  return name;
}

void read_names(const Settings& settings, const Sample& sample, const Row& header, Head& head) {
  const auto is_quoted = [&](size_t i) {
    const std::string_view field = sample.field(header, i);
    return head.dialect.quote &&
           (head.dialect.trims_start ? trim(field) : field).starts_with(*head.dialect.quote);
  };
  // Quotes that only some names have are there to keep their spaces.
  size_t quoted = 0;
  for (size_t i = 0; i < header.width; ++i) quoted += is_quoted(i) ? 1 : 0;
  const bool trims_all = quoted == 0 || (settings.detects_layout && quoted == header.width);

  std::string decoded;
  for (size_t i = 0; i < header.width; ++i) {
    const std::string_view field = sample.field(header, i);
    // Neither nullValue nor emptyValue applies to a name.
    std::string_view name = field;
    if (is_quoted(i)) name = trim(field).size() > 2 ? sample.value(header, i) : "";
    if (!is_utf8(name)) {
      decode_western(name, decoded);
      name = decoded;
    }
    head.fields[i].name = trims_all || !is_quoted(i) ? trim_name(name) : name;
  }
  head.header = sample.text(header);
  if (!is_utf8(head.header))
    head.notes.emplace_back("read the header as Windows-1252; --option encoding overrules it");
}

/// Taking a row or a title for the header would lose it unnoticed.
void doubt_header(const Sample& sample, const Row& header, Head& head) {
  size_t figures = 0;
  for (size_t i = 0; i < header.width; ++i) figures += sample.is_figure(header, i) ? 1 : 0;
  const auto empty = static_cast<size_t>(std::ranges::count(head.fields, "", &Head::Field::name));
  if (sample.is_figure(header, 0) || 2 * figures >= header.width) {
    head.notes.emplace_back(
        "the header looks like a row; say whether it is one with --option header=true|false");
  } else if (2 * empty > header.width) {
    head.notes.emplace_back("the header is mostly empty; if it is a title, give --option skipRows=N");
  }
}

void find_unnamed_fields(const Sample& sample, Rows rows, Head& head) {
  const auto ends_with_separator = [&](const Row& row) {
    return row.width == head.fields.size() + 1 && sample.field(row, row.width - 1).empty();
  };
  if (head.fields.size() > 1 && !rows.empty() && std::ranges::all_of(rows, ends_with_separator))
    head.fields.emplace_back();
  while (head.named_fields > 1 && head.fields[head.named_fields - 1].name.empty()) --head.named_fields;
}

/// Whether the first row has no figure, though it has text where the next ones all have figures.
bool starts_with_labels(const Sample& sample, Rows rows) {
  if (rows.size() < 3 || sample.has_figures(rows[0])) return false;
  const Rows next = rows.subspan(1, std::min<size_t>(rows.size() - 1, 5));
  for (size_t i = 0; i < rows[0].width; ++i) {
    const auto has_figure = [&](const Row& row) { return i < row.width && sample.is_figure(row, i); };
    if (!trim(sample.value(rows[0], i)).empty() && std::ranges::all_of(next, has_figure)) return true;
  }
  return false;
}

/// Chooses each field's notation from the clues of its own values and, for numbers, of the file's others.
class NotationFinder {
 public:
  NotationFinder(const Spelling& spelling, Head& head)
      : spelling_(spelling), head_(head), clues_(head.fields.size()) {}

  /// Returns whether more rows could settle a doubt.
  bool add(const Sample& sample, Rows rows) {
    for (const Row& row : rows) {
      for (size_t i = 0; i < std::min(row.width, clues_.size()); ++i) clues_[i].add(sample.value(row, i));
    }
    // A column of text may hold "3,4" and mean no number.
    const auto has_say = [](const Clues& clues) { return clues.lead_of_numbers >= 0; };
    has_commas_ = std::ranges::any_of(clues_, [&](const Clues& c) { return has_say(c) && proves_commas(c); });
    has_points_ = std::ranges::any_of(clues_, &Clues::has_points);
    has_groups_ =
        std::ranges::any_of(clues_, [&](const Clues& c) { return has_say(c) && c.has_grouped_points; });
    bool is_in_doubt = false;
    for (size_t i = 0; i < clues_.size(); ++i) {
      Head::Field& field = head_.fields[i];
      field.remark = Head::Remark::none;
      is_in_doubt |= !choose_numbers(clues_[i], field);
      is_in_doubt |= !choose_dates(clues_[i], field);
    }
    return is_in_doubt;
  }

 private:
  /// Where commas separate the fields, "1,5" is as likely a list.
  bool proves_commas(const Clues& clues) const {
    return !clues.has_points &&
           (head_.dialect.separator == "," ? clues.has_grouped_commas : clues.has_commas);
  }

  /// These return false if the field is left in doubt.
  bool choose_numbers(const Clues& clues, Head::Field& field) const {
    Notation::Numbers& numbers = field.notation.numbers;
    numbers = spelling_.numbers().value_or(Notation::Numbers::plain);
    if (spelling_.numbers()) return true;
    const bool is_doubtful = !clues.has_points && (clues.has_doubtful_points || clues.has_doubtful_commas);
    if (proves_commas(clues) || (has_commas_ && !has_points_)) {
      numbers = Notation::Numbers::comma;
      if (clues.has_whole_groups) field.remark = Head::Remark::groups;
      if (clues.has_commas || is_doubtful) field.remark = Head::Remark::commas;
      return true;
    }
    if (clues.has_grouped_points || (has_groups_ && !has_commas_)) {
      numbers = Notation::Numbers::point;
      if (clues.has_grouped_points || clues.has_doubtful_commas || clues.has_whole_groups)
        field.remark = Head::Remark::groups;
      return true;
    }
    // Spreadsheets separate with semicolons where the comma is the decimal mark.
    const bool may_be_groups = has_commas_ || (head_.dialect.separator == ";" && !has_points_);
    if (is_doubtful && clues.has_doubtful_points && may_be_groups)
      field.remark = Head::Remark::doubtful_points;
    return !is_doubtful || (!clues.has_doubtful_commas && !may_be_groups);
  }

  bool choose_dates(const Clues& clues, Head::Field& field) const {
    Notation::Dates& dates = field.notation.dates;
    dates = spelling_.has_patterns() ? Notation::Dates::given : Notation::Dates::plain;
    if (spelling_.has_patterns()) return true;
    if (clues.has_day_first != clues.has_month_first) {
      dates = clues.has_day_first ? Notation::Dates::day_first : Notation::Dates::month_first;
      field.remark = clues.has_day_first ? Head::Remark::day_first : Head::Remark::month_first;
    } else if (clues.has_other_dates) {
      field.remark = Head::Remark::other_dates;
    }
    return !clues.has_doubtful_dates || clues.has_day_first || clues.has_month_first;
  }

  const Spelling& spelling_;
  Head& head_;
  std::vector<Clues> clues_;
  bool has_commas_ = false;
  bool has_points_ = false;
  bool has_groups_ = false;
};

void read_header(const Settings& settings, const Sample& sample, Rows rows, Head& head) {
  read_names(settings, sample, rows[0], head);
  if (settings.doubts_header) doubt_header(sample, rows[0], head);
  if (settings.detects_layout) find_unnamed_fields(sample, rows.subspan(1), head);
  head.doubts_first_row = settings.detects_units && starts_with_labels(sample, rows.subspan(1));
  if (head.doubts_first_row) {
    head.notes.emplace_back(
        "the first row looks like units or a second header, but was loaded; skip it with --option "
        "skipRowsAfterHeader=1");
  }
}

}  // namespace

Head read_head(const Settings& settings, Window& window) {
  const bool has_mark = window.offset() > 0;
  const std::string& encoding = window.file().encoding();
  std::vector<std::string> notes;
  if (settings.detects_encoding && !encoding.empty()) notes.push_back("detected the encoding " + encoding);
  const Start start = read_start(settings, window, notes);
  const Sample& sample = start.sample;
  Head head{.dialect = sample.scanner().dialect(), .notes = std::move(notes)};
  const Rows rows = Rows(sample.rows()).subspan(start.first);
  if (rows.empty()) {
    window.consume(sample.text().size());
    return head;
  }

  head.may_be_western =
      settings.detects_encoding && !has_mark && encoding.empty() && may_be_western(sample.text());
  if (const std::optional<BadRow> fault = first_row_fault(settings, head, rows[0], sample.text(rows[0]))) {
    throw Error(ErrorKind::data,
                fmt::format("{}: {}", window.where(window.offset() + rows[0].begin), fault->reason),
                fault->hint);
  }
  head.fields.resize(rows[0].width);
  head.named_fields = rows[0].width;
  if (settings.has_header) {
    read_header(settings, sample, rows, head);
  } else if (starts_with_labels(sample, rows)) {
    head.notes.emplace_back(
        "the first row looks like a header, but was loaded; --option header=true reads it as one");
  }

  NotationFinder finder(settings.spelling, head);
  // Rows that are skipped have no say in the notation.
  const bool wants_more =
      settings.skip_rows_after_header > 0 || settings.skip_footer > 0 ||
      (finder.add(sample, rows.subspan(settings.has_header ? 1 : 0)) && !sample.is_whole());
  if (settings.has_header || rows[0].width > 1) {
    window.consume(rows[0].begin + (settings.has_header ? rows[0].record.size : 0));
  } else if (settings.dialect.separator.empty() && settings.skip_rows > 0) {
    // In one column an empty line is a NULL, so no more goes than read_start has left to skip.
    skip_records(head.dialect, settings.skip_rows, window);
  }
  skip_records(head.dialect, settings.skip_rows_after_header, window);
  if (wants_more) {
    const Sample more = take_sample(head.dialect, window, proof_bytes, {.rows_max = SIZE_MAX});
    const size_t count = more.rows().size();
    finder.add(more, Rows(more.rows()).first(count - std::min<size_t>(count, settings.skip_footer)));
  }
  return head;
}

}  // namespace inlet::csv
