#include "formats/csv/sample.h"

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"

namespace inlet::csv {
namespace {

constexpr size_t sniff_bytes = size_t{128} << 10;
constexpr size_t title_rows_max = 30;

/// The window's next `bytes`, and whether the file ends within them.
std::pair<std::string_view, bool> look_ahead(Window& window, size_t bytes) {
  while (bytes > Window::record_bytes_max && !window.is_last()) window.grow();
  window.want(bytes + 1);
  return {window.text().substr(0, bytes), window.text().size() <= bytes};
}

/// Whether every comma of a row could be a decimal comma.
bool has_only_decimal_commas(std::string_view row) {
  for (size_t at = row.find(','); at != npos; at = row.find(',', at + 1)) {
    if (at == 0 || at + 1 == row.size() || !is_digit(row[at - 1]) || !is_digit(row[at + 1])) return false;
  }
  return true;
}

/// How well one dialect reads the first rows.
struct Trial {
  Trial(Sample sample, bool detects_title) : start{std::move(sample)} {
    if (detects_title) start.first = start.sample.count_title_rows();
    const auto rows = std::span(start.sample.rows()).subspan(start.first);
    width = rows.empty() ? 0 : rows[0].width;
    faults = std::ranges::count(rows, size_t{0}, &Sample::Row::width);
    if (width > 1) agreement = static_cast<double>(count(width)) / static_cast<double>(rows.size());
    may_split_numbers =
        width > 1 && dialect().separator == "," && has_only_decimal_commas(start.sample.text(rows[0]));
  }

  const Dialect& dialect() const { return start.sample.scanner().dialect(); }
  size_t count(size_t fields) const {
    return static_cast<size_t>(
        std::ranges::count(std::span(start.sample.rows()).subspan(start.first), fields, &Sample::Row::width));
  }
  /// Of two that read equally well, the one that supposes less wins.
  auto score() const {
    return std::tuple(agreement, -faults, !dialect().escape, start.first == 0, !may_split_numbers, width);
  }

  Start start;
  /// Of the header.
  size_t width = 0;
  ptrdiff_t faults = 0;
  /// The share of rows that are as wide as the header, if that has several fields.
  double agreement = 0;
  bool may_split_numbers = false;
};

/// The usual ones that the text has, and first of all the one that the file's name suggests.
std::vector<std::string> likely_separators(const Dialect& dialect, std::string_view text,
                                           const std::string& name) {
  if (!dialect.separator.empty()) return {dialect.separator};
  const bool is_tsv = !name.ends_with(".csv") && data_extension(name) == "tsv";
  std::vector<std::string> separators;
  for (const char c : std::string_view(is_tsv ? "\t,;|" : ",\t;|")) {
    if (c != dialect.quote && dialect.line_end.find(c) == npos &&
        (separators.empty() || text.find(c) != npos))
      separators.emplace_back(1, c);
  }
  if (!separators.empty()) return separators;
  throw Error(ErrorKind::config, "option 'lineSep' holds every usual separator", "give 'sep'");
}

std::vector<Trial> try_dialects(const Settings& settings, const Dialect& given, uint64_t skip_rows,
                                Window& window) {
  for (size_t bytes = sniff_bytes;; bytes *= 2) {
    const auto [text, is_last] = look_ahead(window, bytes);
    const bool may_escape =
        settings.detects_escape && text.find(std::string{'\\', given.quote.value_or('"')}) != npos;
    // The one row that shows an escape may come late.
    Sample::Extent extent{skip_rows};
    if (may_escape) extent.rows_max = SIZE_MAX;
    std::vector<Trial> trials;
    for (std::string& separator : likely_separators(given, text, window.file().name())) {
      Dialect dialect = given;
      dialect.separator = std::move(separator);
      trials.emplace_back(Sample(dialect, text, is_last, extent), settings.detects_title);
      dialect.escape = '\\';
      if (may_escape) trials.emplace_back(Sample(dialect, text, is_last, extent), settings.detects_title);
    }
    if (is_last || std::ranges::any_of(trials, [](const Trial& t) { return !t.start.sample.rows().empty(); }))
      return trials;
  }
}

/// A title that could not be told from a header would otherwise make the whole file one column of text.
void refuse_title(const Trial& trial, const std::string& name) {
  const std::vector<Sample::Row>& rows = trial.start.sample.rows();
  for (const Sample::Row& row : std::span(rows).first(std::min(rows.size(), title_rows_max))) {
    if (row.width < 2 || trial.count(row.width) < 2 || 2 * trial.count(row.width) <= rows.size() - 1)
      continue;
    throw Error(ErrorKind::data,
                fmt::format("'{}' starts with a line of one field, but its rows have {} separated by {}",
                            name, row.width, quote(trial.dialect().separator)),
                "skip the lines above the header with --option skipRows=N, or give the separator with "
                "--option sep=CHARACTER");
  }
}

void note_separator(const std::vector<Trial>& trials, const Trial& best, const std::string& name,
                    std::vector<std::string>& notes) {
  const std::string& separator = best.dialect().separator;
  for (const Trial& other : trials) {
    if (best.agreement == 0) {
      refuse_title(other, name);
    } else if (other.dialect().separator != separator && other.agreement == best.agreement &&
               other.start.first == best.start.first) {
      notes.push_back(fmt::format("split at {}, but {} fits too; choose with --option sep=CHARACTER",
                                  quote(separator), quote(other.dialect().separator)));
      return;
    }
  }
  if (separator != trials[0].dialect().separator)
    notes.push_back(fmt::format("detected the separator {}; --option sep overrules it", quote(separator)));
}

}  // namespace

Sample::Sample(Dialect dialect, std::string_view text, bool is_last, Extent extent)
    : scanner_(std::move(dialect)), text_(text) {
  rows_.reserve(16);
  ends_.reserve(128);
  bool follows_blank = false;
  size_t at = 0;
  for (uint64_t seen = 0; at < text.size() && rows_.size() < extent.rows_max; ++seen) {
    const size_t first_end = ends_.size();
    const std::optional<Record> record = scanner_.scan(text, at, is_last, ends_);
    if (!record) break;
    const bool is_row = record->kind != Record::Kind::blank && record->kind != Record::Kind::comment;
    if (is_row && seen >= extent.skipped_records) {
      const size_t width = record->kind == Record::Kind::fields ? ends_.size() - first_end : 0;
      rows_.push_back({*record, at, first_end, width, follows_blank});
    } else {
      ends_.resize(first_end);
    }
    follows_blank = record->kind == Record::Kind::blank;
    at += record->size;
  }
  is_whole_ = is_last && at == text.size();
}

std::string_view Sample::field(const Row& row, size_t index) const {
  const uint32_t* end = &ends_[row.first_end + index];
  const size_t begin = index == 0 ? row.begin : end[-1] + scanner_.dialect().separator.size();
  return text_.substr(begin, *end - begin);
}

bool Sample::is_figure(const Row& row, size_t index) const {
  std::string_view text = trim(value(row, index));
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && is_digit(text[0]) && text.find_first_not_of("0123456789.,-+/: TZeE") == npos;
}

bool Sample::has_figures(const Row& row) const {
  for (size_t i = 0; i < row.width; ++i) {
    if (is_figure(row, i)) return true;
  }
  return false;
}

size_t Sample::count_filled(const Row& row) const {
  size_t filled = row.width == 0 ? 1 : 0;
  for (size_t i = 0; i < row.width; ++i) filled += trim(value(row, i)).empty() ? 0 : 1;
  return filled;
}

/// The commonest above one, or 0.
size_t Sample::usual_width() const {
  std::map<size_t, size_t> counts = {{0, 0}};
  for (const Row& row : rows_) {
    if (row.width > 1) ++counts[row.width];
  }
  return std::ranges::max_element(counts, {}, [](const auto& c) { return std::pair(c.second, c.first); })
      ->first;
}

size_t Sample::count_title_rows() const {
  if (rows_.size() < 2) return 0;
  const size_t first_width = rows_[0].width;
  const auto alike = static_cast<size_t>(std::ranges::count(rows_, first_width, &Row::width));
  if (alike == rows_.size() && 2 * count_filled(rows_[0]) > first_width) return 0;

  const size_t width = usual_width();
  size_t filled_max = 0;
  for (const Row& row : rows_) filled_max = std::max(filled_max, row.width == width ? count_filled(row) : 0);
  const auto is_sparse = [&](const Row& row) { return 2 * count_filled(row) <= filled_max; };
  const auto header =
      std::ranges::find_if(rows_, [&](const Row& row) { return row.width == width && !is_sparse(row); });
  const auto index = static_cast<size_t>(header - rows_.begin());
  if (width == 0 || index == 0 || index > title_rows_max || header == rows_.end()) return 0;
  const bool is_set_apart = header->follows_blank || std::all_of(rows_.begin(), header, [&](const Row& row) {
                              return is_sparse(row) || text(row).starts_with('#');
                            });
  return is_set_apart && proves_header(index) ? index : 0;
}

/// Whether a row reads as a header, and not as the first row below one that is merely narrow.
bool Sample::proves_header(size_t index) const {
  const Row& header = rows_[index];
  const auto below = std::span(rows_).subspan(index + 1);
  const auto alike = static_cast<size_t>(std::ranges::count(below, header.width, &Row::width));
  if (has_figures(header) || 2 * alike < below.size()) return false;
  if (std::ranges::any_of(below.first(std::min<size_t>(below.size(), 3)),
                          [&](const Row& row) { return row.width == header.width && has_figures(row); }))
    return true;
  const Row& title = rows_[0];
  const bool is_padded_title = title.width == header.width && count_filled(title) <= 1;
  return header.width > 2 && (header.follows_blank || is_padded_title || text(title).starts_with('#'));
}

Sample take_sample(const Dialect& dialect, Window& window, size_t bytes, Sample::Extent extent) {
  for (;; bytes *= 2) {
    const auto [text, is_last] = look_ahead(window, bytes);
    Sample sample(dialect, text, is_last, extent);
    if (is_last || !sample.rows().empty()) return sample;
  }
}

Start find_start(const Settings& settings, const Dialect& dialect, uint64_t skip_rows, Window& window,
                 std::vector<std::string>& notes) {
  std::vector<Trial> trials = try_dialects(settings, dialect, skip_rows, window);
  Trial& best = *std::ranges::max_element(trials, {}, &Trial::score);
  if (dialect.separator.empty()) note_separator(trials, best, window.file().name(), notes);
  if (best.dialect().escape != dialect.escape)
    notes.emplace_back("detected quotes that are escaped with a backslash; --option escape overrules it");
  if (best.start.first > 0) {
    notes.push_back(fmt::format("skipped a title of {} above the header; --option skipRows overrules it",
                                count_of(best.start.first, "row")));
  }
  return std::move(best.start);
}

}  // namespace inlet::csv
