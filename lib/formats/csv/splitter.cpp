#include "formats/csv/splitter.h"

#include <algorithm>

#include "base/text.h"
#include "formats/encoding.h"
#include "formats/records/syntax.h"

namespace inlet::csv {
namespace {

constexpr size_t block_bytes_min = size_t{16} << 10;
constexpr size_t block_bytes_max = size_t{512} << 10;
/// Wide rows get larger blocks, so that each column's loop runs for a while.
constexpr size_t block_bytes_per_column = 1024;

constexpr std::string_view escape_hint = R"(read \" as a quote with --option 'escape=\')";

bool is_break(char c) { return c == '\n' || c == '\r'; }

bool may_have_escapes(const Dialect& dialect, std::string_view text) {
  return !dialect.escape && text.find("\\\"") != std::string_view::npos;
}

}  // namespace

Splitter::Splitter(const Settings& settings, const Head& head, const Scanner& scanner, Widths widths,
                   Window& window)
    : settings_(settings),
      head_(head),
      scanner_(scanner),
      widths_(widths),
      columns_(head.fields.size()),
      window_(window),
      block_bytes_(std::clamp(columns_ * block_bytes_per_column, block_bytes_min, block_bytes_max)) {
  const Dialect& dialect = scanner.dialect();
  const bool has_usual_lines =
      dialect.line_end.empty() || dialect.line_end == "\n" || dialect.line_end == "\r\n";
  if (dialect.separator.size() > 1 || is_break(dialect.separator[0]) || !has_usual_lines || columns_ == 0 ||
      columns_ < widths.min || columns_ > widths.max)
    irregular_until_ = UINT64_MAX;
}

const Block* Splitter::next() {
  if (window_.at_end()) return nullptr;
  // No record that starts in this block is then part of a footer, unless the end of the file is in sight.
  const size_t sight = block_bytes_ + footer_bytes(settings_);
  window_.want(sight);
  if (!footer_ && window_.text().size() < sight) {
    footer_ = find_footer(settings_, scanner_, columns_, window_);
    if (footer_->kind != Footer::Kind::none) irregular_until_ = UINT64_MAX;
  }
  block_.fault.reset();
  block_.odd_rows = {};
  block_.offset = window_.offset();
  block_.gap = static_cast<uint32_t>(scanner_.dialect().separator.size());
  if (block_.offset >= irregular_until_) {
    if (index_block()) return &block_;
    irregular_until_ = block_.offset + block_bytes_;
  }
  scan_block();
  return &block_;
}

std::optional<std::string_view> Splitter::decode(std::string_view field) {
  const std::optional<std::string_view> text = scanner_.decode(field, scratch_);
  return text && block_.has_western() ? as_utf8(*text) : text;
}

std::string_view Splitter::as_utf8(std::string_view text) {
  if (is_utf8(text)) return text;
  decode_western(text, decoded_);
  return decoded_;
}

/// Succeeds only if the text is nothing but well-quoted rows with one kind of line end.
bool Splitter::index_block() {
  const Dialect& dialect = scanner_.dialect();
  const std::string_view text = window_.text().substr(0, block_bytes_);
  if (dialect.escape && text.find(*dialect.escape) != std::string_view::npos) return false;
  indexed_.reserve((text.size() + 65) * sizeof(uint32_t));
  auto* marks = indexed_.as<uint32_t>();
  marks[0] = 0 - block_.gap;
  const Index index = supported_kernels()[0].index(text, dialect.separator[0],
                                                   dialect.quote ? *dialect.quote : -1, marks + 1);
  if (index.has_stray_quotes || index.marks < columns_) return false;

  const size_t line_end_size = text[marks[columns_]] == '\r' ? 2 : 1;
  if (!dialect.line_end.empty() && dialect.line_end.size() != line_end_size) return false;
  const size_t stride = columns_ + line_end_size - 1;
  size_t rows = index.marks / stride;
  for (size_t row = 0; row < rows; ++row) {
    if (!is_regular_row(text, marks + row * stride, stride)) return false;
  }
  // Each row ends in a line end; the count shows that none holds another.
  size_t breaks = rows * line_end_size;
  for (size_t i = rows * stride + 1; i <= index.marks; ++i) breaks += is_break(text[marks[i]]) ? 1 : 0;
  if (rows == 0 || breaks != index.breaks) return false;

  while (rows > 1 && marks[(rows - 1) * stride] + 1 >= window_.bytes_to_limit()) --rows;
  const size_t size = marks[rows * stride] + 1;
  if (!is_utf8(text.substr(0, size))) return false;
  if (!dialect.spans_lines &&
      static_cast<size_t>(std::ranges::count_if(text.substr(0, size), is_break)) != rows * line_end_size)
    return false;
  block_.text = text.data();
  block_.size = size;
  block_.rows = rows;
  block_.fields = columns_;
  block_.marks = marks;
  block_.stride = stride;
  block_.has_simple_quotes = !index.has_doubled_quotes;
  window_.consume(size);
  return true;
}

bool Splitter::is_regular_row(std::string_view text, const uint32_t* marks, size_t stride) const {
  const uint32_t last = marks[stride];
  if (text[last] != '\n' || text[marks[0] + 1] == scanner_.dialect().comment) return false;
  const std::string_view row(text.data() + (marks[0] + 1), marks[columns_] - (marks[0] + 1));
  if (row.size() > settings_.characters_max || repeats_header(row)) return false;
  if (row.size() + 1 == columns_ && columns_ > 1) return false;
  return stride == columns_ || (marks[columns_] + 1 == last && text[last - 1] == '\r');
}

bool Splitter::repeats_header(std::string_view text) const {
  // Files that were joined may each have had a mark.
  if (text.size() - head_.header.size() > utf8_mark.size()) [[likely]] {
    return false;
  }
  if (text.starts_with(utf8_mark)) text.remove_prefix(utf8_mark.size());
  return text == head_.header && settings_.detects_layout && columns_ > 1;
}

void Splitter::scan_block() {
  block_.rows = 0;
  block_.fields = columns_;
  block_.stride = columns_ + 1;
  block_.has_simple_quotes = false;
  scanned_.clear();
  const uint64_t limit = std::min<uint64_t>(block_bytes_, window_.bytes_to_limit());
  size_t begin = 0;
  while (begin < limit && begin < window_.text().size() && !block_.fault) {
    const size_t first_mark = scanned_.size();
    scanned_.push_back(static_cast<uint32_t>(begin) - block_.gap);
    if (const auto record = scanner_.scan(window_.text(), begin, window_.is_last(), scanned_)) {
      if (!accept(*record, begin, first_mark)) break;
      begin += record->size;
      continue;
    }
    scanned_.resize(first_mark);
    if (begin > 0) break;
    window_.grow();
  }
  block_.text = window_.text().data();
  block_.size = begin;
  block_.marks = scanned_.data();
  window_.consume(begin);
}

bool Splitter::accept(const Record& record, size_t begin, size_t first_mark) {
  const std::string_view text = window_.text().substr(begin, record.length);
  const size_t fields = scanned_.size() - first_mark - 1;
  const uint64_t offset = block_.offset + begin;
  if (!passes_over(record, text, offset, fields)) {
    block_.fault = fault_of(record, begin, first_mark);
    block_.fault_offset = offset;
    if (!block_.fault) {
      if (block_.rows > 0 && fields != block_.fields) return false;
      block_.fields = fields;
      block_.stride = fields + 1;
      ++block_.rows;
      if (head_.may_be_western && !is_utf8(text)) count(Oddity::western);
      if (footer_ && footer_->offset == offset) count(Oddity::totals);
    }
  }
  scanned_.resize(block_.rows * block_.stride);
  return true;
}

bool Splitter::passes_over(const Record& record, std::string_view text, uint64_t offset, size_t fields) {
  // With one column, an empty line is how a NULL is written.
  if (record.kind == Record::Kind::comment || (record.kind == Record::Kind::blank && columns_ != 1))
    return true;
  if (footer_ && offset >= footer_->offset && footer_->kind == Footer::Kind::given) return true;
  std::optional<Oddity> oddity;
  if (footer_ && offset == footer_->offset && footer_->kind == Footer::Kind::trailer)
    oddity = Oddity::trailer;
  if (settings_.detects_layout && columns_ > 1 && record.kind == Record::Kind::fields &&
      text.size() == (fields - 1) * block_.gap)
    oddity = Oddity::bare_separators;
  if (repeats_header(text)) oddity = Oddity::header_again;
  if (oddity) count(*oddity);
  return oddity.has_value();
}

std::optional<BadRow> Splitter::fault_of(const Record& record, size_t begin, size_t first_mark) {
  const std::string_view text = window_.text().substr(begin, record.length);
  const size_t fields = scanned_.size() - first_mark - 1;
  if (record.kind == Record::Kind::unclosed_quote || record.kind == Record::Kind::text_after_quote)
    return quote_fault(head_.dialect, record, text);
  if (!is_utf8(text) && !(head_.may_be_western && looks_western(text))) return invalid_utf8(text);
  if (footer_ && footer_->kind == Footer::Kind::totals && footer_->offset == block_.offset + begin) {
    return BadRow{.reason = fmt::format("the last row looks like totals: {}", quote(text)),
                  .hint = "leave it out with --option skipFooter=1, load it with --option skipFooter=0",
                  .raw = std::string(text)};
  }
  std::optional<BadRow> fault;
  if (fields < widths_.min || fields > widths_.max) {
    const size_t limit = head_.dialect.fields_max;
    fault = {.reason = fmt::format("the row has {}{}, not {}: {}", fields > limit ? "more than " : "",
                                   count_of(std::min(fields, limit), "field"),
                                   std::clamp(head_.named_fields, widths_.min, widths_.max), quote(text)),
             .hint = may_have_escapes(head_.dialect, text)
                         ? std::string(escape_hint)
                         : "correct the row, check the options sep, quote, skipRows and skipFooter"};
  } else if (text.size() > settings_.characters_max) {
    fault = long_value_fault(first_mark);
  }
  if (fault) fault->raw = text;
  return fault;
}

std::optional<BadRow> Splitter::long_value_fault(size_t first_mark) {
  for (size_t mark = first_mark; mark + 1 < scanned_.size(); ++mark) {
    const Fields field{window_.text().data(), &scanned_[mark], 0, block_.gap, 1};
    const std::string_view value = as_utf8(scanner_.decode(field[0], scratch_).value_or(""));
    if (count_characters(value) <= settings_.characters_max) continue;
    return BadRow{.reason = fmt::format("field {} has more than {}: {}", mark - first_mark + 1,
                                        count_of(settings_.characters_max, "character"), quote(value)),
                  .hint = "raise the option maxCharsPerColumn"};
  }
  return std::nullopt;
}

Record peek_record(const Scanner& scanner, Window& window, std::vector<uint32_t>& ends) {
  for (;; window.grow()) {
    ends.clear();
    if (const auto record = scanner.scan(window.text(), 0, window.is_last(), ends)) return *record;
  }
}

BadRow quote_fault(const Dialect& dialect, const Record& record, std::string_view text) {
  const bool is_unclosed = record.kind == Record::Kind::unclosed_quote;
  const std::string_view reason = !is_unclosed          ? "a quoted field does not end at its closing quote"
                                  : dialect.spans_lines ? "a quote is never closed"
                                                        : "a quote is not closed on its line";
  const std::string_view hint = may_have_escapes(dialect, text) ? escape_hint
                                : is_unclosed && !dialect.spans_lines
                                    ? "let quotes hold line breaks with --option multiLine=true"
                                : is_unclosed ? "close the quote, turn quoting off with --option quote="
                                              : "double the quotes inside a field, keep them with --option "
                                                "unescapedQuoteHandling=STOP_AT_CLOSING_QUOTE";
  return {.reason = fmt::format("{}: {}", reason, quote(text)),
          .hint = std::string(hint),
          .raw = std::string(text)};
}

}  // namespace inlet::csv
