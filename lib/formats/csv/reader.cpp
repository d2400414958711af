#include "formats/csv/reader.h"

#include <algorithm>
#include <map>

#include "base/json.h"
#include "base/text.h"

namespace inlet::csv {
namespace {

using Leftovers = SchemaRules::Leftovers;

/// How long a column does without its kernel after that refused most values, as when they are long or quoted.
constexpr uint64_t pause_blocks = 64;

/// Fields and how to read them. It is passed by value, so that its members stay in registers.
struct Cells : Fields {
  Cells(const Fields& fields, const Dialect& dialect)
      : Fields(fields),
        quote(dialect.quote ? static_cast<uint8_t>(*dialect.quote) : -1),
        null_value(dialect.null_value) {}

  bool is_null(std::string_view cell) const {
    if (cell.empty()) return true;
    return cell.size() == null_value.size() && cell[0] == null_value[0] && cell == null_value;
  }
  bool is_quoted(std::string_view cell) const { return load<uint8_t>(cell.data()) == quote; }

  /// Returns false for NULL, and for any but the usual spelling.
  template <class Parse>
  [[gnu::always_inline]] bool parse(size_t row, const Parse& parser, typename Parse::Value& value) const {
    std::string_view cell = (*this)[row];
    if (is_null(cell)) return false;
    if (is_quoted(cell)) [[unlikely]] {
      // If blanks follow the closing quote, it stays in the text, which then does not parse.
      if (cell.size() == 2) return false;
      cell = {cell.data() + 1, cell.size() - 2};
    }
    return parser(cell.data(), cell.size(), value);
  }

  int quote;
  std::string_view null_value;
};

/// Fills `values` from `row` on, and returns the first row that does not parse.
template <class Parse>
[[gnu::noinline]] size_t parse_run(const Cells cells, size_t row, const Parse parse,
                                   typename Parse::Value* values) {
  while (row < cells.rows && cells.parse(row, parse, values[row])) ++row;
  return row;
}

// The kernels that stand in for some parsers.

bool parse_many(const Fields& fields, quick::Integer<int64_t> /*parse*/, int64_t* values, uint8_t* refused) {
  return supported_kernels()[0].parse_numbers(fields, 0, Type::narrow_precision_max, values, refused);
}

bool parse_many(const Fields& fields, quick::Decimal<int64_t> parse, int64_t* values, uint8_t* refused) {
  return supported_kernels()[0].parse_numbers(fields, parse.scale, parse.whole_max, values, refused);
}

bool parse_many(const Fields& fields, quick::Date /*parse*/, int32_t* values, uint8_t* refused) {
  return supported_kernels()[0].parse_dates(fields, values, refused);
}

/// Copies `Width` bytes whatever the size, since both sides have slack and a copy of fixed size is quick.
template <size_t Width>
void copy_short(std::string_view from, char* to) {
  static_assert(Width <= Buffer::slack);
  std::memcpy(to, from.data(), Width);
  if (from.size() > Width) [[unlikely]] {
    std::memcpy(to, from.data(), from.size());
  }
}

/// Appends text to `data` from `row` on, and returns the first row that is NULL or needs decoding.
template <size_t Width>
[[gnu::noinline]] size_t copy_run(const Cells cells, size_t row, bool has_simple_quotes, Buffer& data,
                                  uint32_t* ends) {
  char* const bytes = data.data();
  size_t size = data.size();
  const size_t quotes_max = has_simple_quotes ? 1 : 0;
  for (; row < cells.rows; ++row) {
    const std::string_view cell = cells[row];
    const size_t quotes = cells.is_quoted(cell) ? 1 : 0;
    if (cells.is_null(cell) || quotes > quotes_max) [[unlikely]] {
      break;
    }
    copy_short<Width>({cell.data() + quotes, cell.size() - 2 * quotes}, bytes + size);
    size += cell.size() - 2 * quotes;
    ends[row] = static_cast<uint32_t>(size);
  }
  data.resize(size);
  return row;
}

/// By Oddity, to follow "3 rows".
constexpr std::string_view oddity_texts[oddities] = {
    "of nothing but separators skipped (--option detectLayout=false keeps them)",
    "skipped for repeating the header (--option detectLayout=false keeps them)",
    "skipped as a closing line like '(3 rows)' (--option skipFooter overrules it)",
    "loaded that may hold totals (--option skipFooter=1 leaves out the last row)",
    "read as Windows-1252 (--option encoding overrules it)"};

Widths widths_of(const Settings& settings, const Form& form, const Columns& columns) {
  if (!takes_ragged_rows(columns.leftovers)) return {form.fields_min, form.places.size()};
  return {1, settings.fails_on_unknown ? form.places.size() : settings.dialect.fields_max};
}

bool has_digit(std::string_view text) { return std::ranges::any_of(text, is_digit); }

/// For text that does not fit the parser's type.
std::string_view remedy_of(const ValueParser& parser, std::string_view text) {
  if (!parser.is_time()) return looks_like_code(text) ? "" : number_remedy(text);
  const bool may_be_serial = text.substr(0, text.find_first_of(".,")).size() == 5 &&
                             text.find_first_not_of("0123456789.,") == std::string_view::npos;
  return may_be_serial ? "save a spreadsheet's dates as dates and not as serial numbers" : date_remedy(text);
}

class Reader : public BatchReader {
 public:
  Reader(const Settings& settings, const Form& form, const Columns& columns, bool is_first, Window& window,
         Faults& faults)
      : settings_(settings),
        form_(form),
        columns_(columns),
        window_(window),
        faults_(faults),
        splitter_(settings, form.head, form.scanner, widths_of(settings, form, columns), window),
        doubted_offset_(is_first && form.head.doubts_first_row ? window.offset() : UINT64_MAX),
        has_numeric_words_(std::ranges::any_of(settings.float_words,
                                               [](const auto& word) { return has_digit(word.first); })) {
    // A kernel would read a null value such as -1 as a number.
    pauses_.resize(form.places.size(), has_digit(dialect().null_value) ? UINT64_MAX : 0);
  }

  bool read(Batch& batch) override {
    const uint64_t start = window_.offset();
    size_t rows = 0;
    dropped_.clear();
    while (rows < Batch::rows_target && window_.offset() - start < Batch::bytes_target) {
      block_ = splitter_.next();
      if (block_ == nullptr) break;
      if (block_->rows > 0) convert_block(batch, rows);
      note_starts();
      report_faults(rows);
      rows += block_->rows;
    }
    for (Column& column : batch.columns) pad(column, rows);
    if (!dropped_.empty()) drop_rows(batch);
    return window_.offset() != start;
  }

 private:
  const Dialect& dialect() const { return form_.head.dialect; }
  const Target& target_of(size_t field) const { return columns_.targets[form_.places[field]]; }

  static Column& pad(Column& column, size_t rows) {
    if (column.size() < rows) column.append_nulls(rows - column.size());
    return column;
  }

  /// `first` is the place of the block's first row in the batch.
  void convert_block(Batch& batch, size_t first) {
    for (size_t field = 0; field < block_->fields; ++field) {
      if (field < form_.places.size() && form_.places[field] != Form::nowhere) {
        convert(field, pad(batch.columns[form_.places[field]], first));
      } else {
        leave_over(field);
      }
    }
    if (block_->fields < form_.fields_min) {
      faults_.tally("had too few fields and got NULLs", block_->rows);
      for (size_t row = 0; columns_.leftovers == Leftovers::recorded && row < block_->rows; ++row)
        record(row);
    }
    if (leftovers_.empty()) return;
    Column& column = pad(batch.columns.back(), first);
    for (std::string& text : leftovers_) {
      if (text.empty()) {
        column.append_null();
      } else {
        column.append_bytes(columns_.leftovers == Leftovers::rescued ? text += '}' : text);
      }
    }
    leftovers_.clear();
  }

  void convert(size_t field, Column& column) {
    const Cells cells(block_->column(field), dialect());
    const ValueParser& parser = target_of(field).parser;
    if (parser.takes_any_text()) return copy_text(cells, column);
    // The quick parsers would take a point among decimal commas.
    const bool has_commas = form_.notation(field, settings_.spelling).numbers == Notation::Numbers::comma &&
                            (parser.type().is_float() || parser.type().id == TypeId::decimal);
    if (has_commas || has_numeric_words_ ||
        !parser.with_quick_parser([&](auto parse) { return parse_values(cells, field, parse, column); })) {
      for (size_t row = 0; row < cells.rows; ++row) convert_one(row, field, column);
    }
  }

  void copy_text(const Cells& cells, Column& column) {
    const size_t first = column.size();
    uint32_t* ends = column.extend_offsets(cells.rows);
    Buffer& data = column.data();
    data.reserve(data.size() + size_bound(cells));
    const auto copy = data.size() > 6 * first ? copy_run<64> : copy_run<16>;
    const bool decodes_all = dialect().trims_start || dialect().trims_end || !dialect().empty_value.empty() ||
                             block_->has_western();
    for (size_t row = 0; row < cells.rows; ++row) {
      if (!decodes_all) row = copy(cells, row, block_->has_simple_quotes, data, ends);
      if (row == cells.rows) break;
      const auto text = cells[row].empty() ? std::nullopt : splitter_.decode(cells[row]);
      if (text) data.append(*text);
      if (!text) column.set_null(first + row);
      ends[row] = static_cast<uint32_t>(data.size());
    }
  }

  /// At least the size of the fields together, which is not worth adding up in a small block.
  size_t size_bound(const Fields& fields) const {
    if (block_->size <= size_t{64} << 10) return block_->size;
    size_t size = 0;
    for (size_t row = 0; row < fields.rows; ++row) size += fields[row].size();
    return size;
  }

  template <class Parse>
  bool parse_values(const Cells& cells, size_t field, Parse parse, Column& column) {
    auto* values = column.extend<typename Parse::Value>(cells.rows);
    if constexpr (requires { parse_many(cells, parse, values, nullptr); }) {
      if (pauses_[field] == 0) return parse_with_kernel(cells, field, parse, values, column);
      --pauses_[field];
    }
    for (size_t row = 0; (row = parse_run(cells, row, parse, values)) < cells.rows; ++row)
      parse_odd(cells, row, field, values[row], column);
    return true;
  }

  template <class Parse, class Value>
  bool parse_with_kernel(const Cells& cells, size_t field, Parse parse, Value* values, Column& column) {
    refused_.reserve(cells.rows);
    if (!parse_many(cells, parse, values, refused_.as<uint8_t>())) return true;
    const std::string_view refused(refused_.data(), cells.rows);
    size_t missed = 0;
    for (size_t row = 0; (row = refused.find('\xFF', row)) != std::string_view::npos; ++row) {
      if (cells.parse(row, parse, values[row])) {
        ++missed;
      } else {
        parse_odd(cells, row, field, values[row], column);
      }
    }
    if (2 * missed > cells.rows) pauses_[field] = pause_blocks;
    return true;
  }

  /// Fills in a row that the column already has.
  template <class Value>
  void parse_odd(const Cells& cells, size_t row, size_t field, Value& value, Column& column) {
    const size_t place = column.size() - cells.rows + row;
    value = Value();
    if (cells.is_null(cells[row])) return column.set_null(place);
    Column& one = spare_.try_emplace(field, column.type()).first->second;
    one.clear();
    convert_one(row, field, one);
    value = one.value<Value>(0);
    if (one.is_null(0)) column.set_null(place);
  }

  /// Appends a field of any spelling, or NULL in place of one that does not fit.
  void convert_one(size_t row, size_t field, Column& column) {
    const Target& target = target_of(field);
    const std::optional<std::string_view> text = splitter_.decode(block_->column(field)[row]);
    if (!text || (text->empty() && !column.type().is_bytes())) return column.append_null();
    if (text->empty()) return column.append_bytes({});
    const std::string_view plain =
        settings_.respell(*text, form_.notation(field, settings_.spelling), respelled_);
    if (column.type().is_bytes()) {
      target.parser.check(plain, Token::field);
      return column.append_bytes(*text);
    }
    if (plain.data() == respelled_.data() && target.parser.append_quickly(column, plain)) return;
    const Fit fit = target.parser.append(column, plain, Token::field);
    if (fit == Fit::cut) changes_.push_back({row, &target, change::digits_cut});
    if (fit != Fit::none) return;
    column.append_null();
    if (settings_.fails_on_widened) refuse_widening(target, plain);
    keep_misfit(row, field, *text);
  }

  void refuse_widening(const Target& target, std::string_view text) {
    Spelling widening = settings_.spelling;
    widening.follow({.widens = true});
    Guess guess;
    guess.add(text, Token::field, widening);
    const Type& type = target.parser.type();
    if (guess.widen(type) != type) throw would_widen(target.name, type, guess.widen(type));
  }

  void keep_misfit(size_t row, size_t field, std::string_view text) {
    const Target& target = target_of(field);
    if (columns_.leftovers == Leftovers::rescued) return rescue(row, target.name, text);
    if (columns_.leftovers == Leftovers::recorded) {
      changes_.push_back({row, &target, change::misfit});
      return record(row);
    }
    if (misfits_.contains(row)) return;
    BadRow& misfit = misfits_.emplace(row, target.parser.misfit(target.name, text)).first->second;
    std::string_view remedy = remedy_of(target.parser, text);
    if (block_->offset + block_->start(row) == doubted_offset_)
      remedy = "skip a row of units or a second header with --option skipRowsAfterHeader=1";
    if (!remedy.empty()) misfit.hint = fmt::format("correct the value, {}", remedy);
  }

  /// Deals with a field that has no column.
  void leave_over(size_t field) {
    const bool is_surplus = field >= form_.places.size();
    const bool is_rescued = columns_.leftovers == Leftovers::rescued;
    // The notes have told of these.
    if (!is_rescued && field < form_.head.named_fields) return;
    const std::string name =
        is_surplus ? settings_.column_prefix + std::to_string(field) : form_.names[field];
    const Fields fields = block_->column(field);
    uint64_t passed_over = 0;
    for (size_t row = 0; row < fields.rows; ++row) {
      const std::optional<std::string_view> text = splitter_.decode(fields[row]);
      if (!text || (text->empty() && field >= form_.head.named_fields)) continue;
      if (columns_.may_grow && !is_surplus && field >= form_.head.named_fields) throw Replan();
      if (is_rescued) {
        rescue(row, name, *text);
        continue;
      }
      if (columns_.leftovers == Leftovers::recorded) record(row);
      ++passed_over;
    }
    if (passed_over > 0)
      faults_.tally(fmt::format("had a value in field {}, which has no column", field + 1), passed_over);
  }

  void rescue(size_t row, std::string_view name, std::string_view text) {
    leftovers_.resize(block_->rows);
    std::string& object = leftovers_[row];
    object += object.empty() ? '{' : ',';
    append_json_string(object, name);
    object += ':';
    append_json_string(object, text);
  }

  void record(size_t row) {
    leftovers_.resize(block_->rows);
    if (leftovers_[row].empty()) leftovers_[row] = splitter_.as_utf8(block_->record(row));
  }

  void note_starts() {
    std::vector<uint64_t>& starts = faults_.row_starts;
    const size_t first = starts.size();
    starts.resize(first + block_->rows);
    for (size_t row = 0; row < block_->rows; ++row) starts[first + row] = block_->offset + block_->start(row);
  }

  void report_faults(size_t first) {
    for (auto& [row, misfit] : misfits_) {
      misfit.raw = block_->record(row);
      faults_.reject(block_->offset + block_->start(row), std::move(misfit));
      dropped_.push_back(first + row);
    }
    if (block_->fault) faults_.reject(block_->fault_offset, *block_->fault);
    for (const Change& change : changes_) {
      if (!misfits_.contains(change.row)) faults_.changed(change.target->name, change.what, 1);
    }
    for (size_t i = 0; i < oddities; ++i) {
      if (block_->odd_rows[i] > 0) faults_.tally(oddity_texts[i], block_->odd_rows[i]);
    }
    misfits_.clear();
    changes_.clear();
  }

  void drop_rows(Batch& batch) const {
    std::vector<uint32_t> kept;
    auto dropped = dropped_.begin();
    for (uint32_t row = 0; row < batch.rows(); ++row) {
      if (dropped != dropped_.end() && *dropped == row) {
        ++dropped;
      } else {
        faults_.row_starts[kept.size()] = faults_.row_starts[row];
        kept.push_back(row);
      }
    }
    faults_.row_starts.resize(kept.size());
    batch.keep(kept);
  }

  struct Change {
    size_t row;
    const Target* target;
    std::string_view what;
  };

  const Settings& settings_;
  const Form& form_;
  const Columns& columns_;
  Window& window_;
  Faults& faults_;
  Splitter splitter_;
  /// Of a row that may be no row at all.
  uint64_t doubted_offset_;
  /// A word such as -999 for NaN, which the quick parsers would take as a number.
  bool has_numeric_words_;
  const Block* block_ = nullptr;
  std::string respelled_;
  Buffer refused_;
  /// By field, for how many more blocks its kernel is not tried.
  std::vector<uint64_t> pauses_;
  /// By field, a column for the odd value that a quick parser refuses.
  std::map<size_t, Column> spare_;
  // By row of the block.
  std::map<size_t, BadRow> misfits_;
  std::vector<Change> changes_;
  /// Empty if no row has any.
  std::vector<std::string> leftovers_;
  /// Rows of the batch, ascending.
  std::vector<size_t> dropped_;
};

}  // namespace

std::unique_ptr<BatchReader> open_reader(const Settings& settings, const Form& form, const Columns& columns,
                                         bool is_first, Window& window, Faults& faults) {
  return std::make_unique<Reader>(settings, form, columns, is_first, window, faults);
}

}  // namespace inlet::csv
