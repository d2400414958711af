#include "formats/orc/columns.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "formats/orc/types.h"
#include "formats/typed/calendar.h"
#include "formats/typed/values.h"

namespace inlet::orc {
namespace {

using typed::damaged;
using typed::refuse_value;
using Coding = Runs::Coding;

constexpr size_t entries_max = size_t{1} << 26;
constexpr size_t dictionary_bytes_max = size_t{1} << 30;
/// Timestamps count from 2015.
constexpr int64_t epoch_micros = 16'436 * micros_per_day;

/// Reads which rows are NULL, and leaves the values of the others to its heirs.
class Reader : public ColumnReader {
 public:
  Reader(StripeContext& context, uint32_t column, std::string path)
      : context_(context),
        type_(context.footer.types[column]),
        chunk_(context.stripe.chunks[column]),
        path_(std::move(path)) {
    if (chunk_.streams[present_stream].size > 0) flags_.emplace(stream(present_stream), Coding::bits);
  }

  size_t rows_within(size_t rows, size_t /*bytes*/) override { return rows; }

  void read(size_t rows, std::span<const uint8_t> exists, Column& out) final {
    context_.current = path_;
    size_t values = exists.empty() ? rows : static_cast<size_t>(std::ranges::count(exists, 1));
    present_.assign(exists.begin(), exists.end());
    if (flags_) {
      present_.resize(rows, 1);
      const int64_t* flags = flags_->take(values).data();
      for (uint8_t& flag : present_) flag = flag != 0 ? static_cast<uint8_t>(*flags++) : 0;
      values = static_cast<size_t>(std::ranges::count(present_, 1));
    }
    if (values == rows) present_.clear();
    const size_t first = out.size();
    read_values(rows, values, out);
    out.set_nulls(first, present_);
  }

 protected:
  /// Appends `rows` rows, of which `values` are not NULL.
  virtual void read_values(size_t rows, size_t values, Column& out) = 0;

  Stream stream(StreamKind kind) const {
    return {context_.file, context_.footer.packing, chunk_.streams[kind]};
  }
  Runs integers(StreamKind kind, bool is_signed) const {
    return {stream(kind), chunk_.has_version_2_runs ? Coding::version_2 : Coding::version_1, is_signed};
  }
  bool is_present(size_t row) const { return present_.empty() || present_[row] != 0; }

  /// Appends rows from `next`, which gives each value that is not NULL by its number.
  template <class T, class Next>
  void spread(size_t rows, Column& out, Next next) const {
    T* slots = out.extend<T>(rows);
    for (size_t row = 0, value = 0; row < rows; ++row) slots[row] = is_present(row) ? next(value++) : T{};
  }

  /// Ends rows of strings, lists or maps that have these lengths. Returns their sum.
  uint64_t spread_lengths(size_t rows, std::span<const int64_t> lengths, size_t total_max,
                          Column& out) const {
    const uint64_t start = out.offsets().back();
    uint64_t end = start;
    uint32_t* ends = out.extend_offsets(rows);
    for (size_t row = 0, value = 0; row < rows; ++row) {
      if (is_present(row)) end += std::min<uint64_t>(lengths[value++], total_max + 1);
      ends[row] = static_cast<uint32_t>(end);
    }
    if (end <= total_max) return end - start;
    throw Error(ErrorKind::data, "a row has more than 2 GiB or 67 million elements",
                "get a sound copy of the file, or write it again with smaller values");
  }

  static size_t count_within(std::span<const int64_t> lengths, size_t rows, uint64_t total) {
    for (size_t i = 0; i < lengths.size(); ++i) {
      if (static_cast<uint64_t>(lengths[i]) > total) return i;
      total -= lengths[i];
    }
    return rows;
  }

  StripeContext& context() const { return context_; }
  const StoredType& type() const { return type_; }
  const Chunk& chunk() const { return chunk_; }
  const std::string& path() const { return path_; }
  /// Empty if no row is NULL.
  std::span<const uint8_t> present() const { return present_; }

 private:
  StripeContext& context_;
  const StoredType& type_;
  const Chunk& chunk_;
  std::string path_;
  std::optional<Runs> flags_;
  std::vector<uint8_t> present_;
};

/// Booleans and dates too.
class IntegerReader : public Reader {
 public:
  using Reader::Reader;

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    const std::span<const int64_t> numbers = data_.take(values);
    switch (out.type().width()) {
      case 1: return narrow<int8_t>(rows, numbers, out);
      case 2: return narrow<int16_t>(rows, numbers, out);
      case 4: narrow<int32_t>(rows, numbers, out); break;
      default: return narrow<int64_t>(rows, numbers, out);
    }
    if (type().kind != Kind::date || !context().footer.is_hybrid) return;
    for (int32_t& days : std::span(out.data().as<int32_t>(), out.size()).last(rows))
      days = typed::rebased_days(days);
  }

  template <class T>
  void narrow(size_t rows, std::span<const int64_t> numbers, Column& out) const {
    bool fits = true;
    spread<T>(rows, out, [&](size_t i) {
      fits &= numbers[i] == static_cast<T>(numbers[i]);
      return static_cast<T>(numbers[i]);
    });
    if (!fits) refuse_value(out.type());
  }

  Runs data_ = type().kind == Kind::boolean ? Runs(stream(data_stream), Coding::bits)
               : type().kind == Kind::int8  ? Runs(stream(data_stream), Coding::bytes, true)
                                            : integers(data_stream, true);
};

class FloatReader : public Reader {
 public:
  using Reader::Reader;

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    const size_t width = out.type().width();
    const char* bytes = data_.take(values * width).data();
    if (width == sizeof(float))
      return spread<float>(rows, out, [&](size_t i) { return load<float>(bytes + i * sizeof(float)); });
    spread<double>(rows, out, [&](size_t i) { return load<double>(bytes + i * sizeof(double)); });
  }

  Stream data_ = stream(data_stream);
};

class DecimalReader : public Reader {
 public:
  using Reader::Reader;

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    const std::span<const int64_t> scales = scales_.take(values);
    const Type& wanted = out.type();
    const auto next = [&](size_t i) { return rescaled(next_unscaled(), scales[i], wanted); };
    if (wanted.is_wide_decimal()) return spread<Int128>(rows, out, next);
    if (wanted.id == TypeId::decimal)
      return spread<int64_t>(rows, out, [&](size_t i) { return static_cast<int64_t>(next(i)); });
    std::string text;
    for (size_t row = 0, value = 0; row < rows; ++row) {
      text.clear();
      if (is_present(row)) append_unbounded(text, next_unscaled(), scales[value++]);
      out.append_bytes(text);
    }
  }

  Int128 next_unscaled() {
    const auto stored = data_.varint<UInt128>();
    return static_cast<Int128>(stored >> 1 ^ (0 - (stored & 1)));
  }

  /// Each value has a scale of its own.
  static Int128 rescaled(Int128 value, int64_t scale, const Type& type) {
    const Int128 missing = Int128{type.scale} - scale;
    if (missing > Type::precision_max || missing < -Type::precision_max) refuse_value(type);
    const Int128 factor = powers_of_ten[static_cast<size_t>(missing < 0 ? -missing : missing)];
    if (missing > 0 && __builtin_mul_overflow(value, factor, &value)) refuse_value(type);
    if (missing < 0 && value % factor != 0) refuse_value(type);
    if (missing < 0) value /= factor;
    typed::check_digits(value, type);
    return value;
  }

  static void append_unbounded(std::string& out, Int128 value, int64_t scale) {
    if (scale > Type::precision_max || scale < -Type::precision_max) damaged("a decimal has too many digits");
    append_decimal(out, value, static_cast<int>(std::max<int64_t>(scale, 0)));
    if (scale < 0 && value != 0) out.append(static_cast<size_t>(-scale), '0');
  }

  Stream data_ = stream(data_stream);
  Runs scales_ = integers(secondary_stream, true);
};

class TimestampReader : public Reader {
 public:
  using Reader::Reader;

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    if (zone_ == nullptr) {
      const std::string& name = context().stripe.zone;
      zone_ = &typed::writer_zone(type().kind == Kind::instant || name.empty() ? "UTC" : name);
      epoch_seconds_ = zone_->instant_of(epoch_micros) / micros_per_second;
    }
    const std::span<const int64_t> seconds = seconds_.take(values);
    const std::span<const int64_t> fractions = fractions_.take(values);
    const bool is_wall_clock = out.type().id == TypeId::timestamp_ntz;
    const Footer& footer = context().footer;
    uint64_t cut = 0;
    spread<int64_t>(rows, out, [&](size_t i) {
      const int64_t nanos = nanos_of(fractions[i]);
      cut += nanos % 1000 != 0 ? 1 : 0;
      int64_t micros = instant_of(seconds[i], nanos);
      if (!is_wall_clock) return footer.is_hybrid ? typed::rebased_instant(micros, *zone_) : micros;
      micros += footer.is_from_java ? typed::java_offset(*zone_, micros) : zone_->offset_at(micros);
      return footer.is_hybrid ? typed::rebased_wall_clock(micros) : micros;
    });
    context().load.findings.changed(path(), change::digits_cut, cut);
  }

  /// The last three bits count zeros that were dropped. Arrow's writer has negative fractions before 1970.
  static int64_t nanos_of(int64_t stored) {
    constexpr int64_t factors[] = {1, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
    const Int128 nanos = Int128{stored >> 3} * factors[stored & 7];
    if (nanos >= 1'000'000'000 || nanos <= -1'000'000'000) refuse_value(TypeId::timestamp);
    return static_cast<int64_t>(nanos);
  }

  int64_t instant_of(int64_t stored_seconds, int64_t nanos) const {
    constexpr int64_t seconds_max = (INT64_MAX - 4 * micros_per_day) / micros_per_second;
    Int128 seconds = Int128{stored_seconds} + epoch_seconds_;
    // Writers round milliseconds towards 1970, rather than down.
    if (seconds < 0 && nanos >= 1'000'000) --seconds;
    if (seconds > seconds_max || seconds < -seconds_max) refuse_value(TypeId::timestamp);
    return static_cast<int64_t>(seconds) * micros_per_second + floor_div(nanos, 1000);
  }

  Runs seconds_ = integers(data_stream, true);
  Runs fractions_ = integers(secondary_stream, false);
  const TimeZone* zone_ = nullptr;
  int64_t epoch_seconds_ = 0;
};

class BytesReader : public Reader {
 public:
  using Reader::Reader;

  size_t rows_within(size_t rows, size_t bytes) override {
    context().current = path();
    return count_within(lengths_.peek(rows), rows, bytes);
  }

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    data_.append_to(out.data(), spread_lengths(rows, lengths_.take(values), INT32_MAX, out));
    if (out.type().id == TypeId::string) typed::check_text(out, out.size() - rows);
  }

  Stream data_ = stream(data_stream);
  Runs lengths_ = integers(length_stream, false);
};

class DictionaryReader : public Reader {
 public:
  using Reader::Reader;

  size_t rows_within(size_t rows, size_t bytes) override {
    context().current = path();
    need_entries();
    if (longest_ * rows <= bytes) return rows;
    const std::span<const int64_t> indices = indices_.peek(rows);
    for (size_t i = 0; i < indices.size(); ++i) {
      const size_t size = entry(indices[i]).size();
      if (size > bytes) return i;
      bytes -= size;
    }
    return rows;
  }

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    need_entries();
    const std::span<const int64_t> indices = indices_.take(values);
    for (size_t row = 0, value = 0; row < rows; ++row)
      out.append_bytes(is_present(row) ? entry(indices[value++]) : std::string_view());
  }

  std::string_view entry(int64_t index) const {
    if (static_cast<uint64_t>(index) >= entries_->size()) [[unlikely]] {
      damaged("a dictionary lacks an entry");
    }
    return entries_->bytes(static_cast<size_t>(index));
  }

  void need_entries() {
    if (entries_) return;
    Column& entries = entries_.emplace(TypeId::string);
    stream(dictionary_stream).append_rest(entries.data(), dictionary_bytes_max, "a dictionary");
    // Entries differ, so only one is empty.
    if (chunk().dictionary_size > entries.data().size() + 1) damaged("a dictionary lacks an entry");
    Runs lengths = integers(length_stream, false);
    for (uint64_t end = 0; entries.size() < chunk().dictionary_size;) {
      for (const uint64_t length :
           lengths.take(std::min<uint64_t>(chunk().dictionary_size - entries.size(), Batch::rows_target))) {
        if (length > entries.data().size() - end) damaged("a dictionary lacks an entry");
        *entries.extend_offsets(1) = static_cast<uint32_t>(end += length);
        longest_ = std::max(longest_, length);
      }
    }
    if (type().kind != Kind::binary) typed::check_text(entries, 0);
  }

  Runs indices_ = integers(data_stream, false);
  std::optional<Column> entries_;
  uint64_t longest_ = 0;
};

class NestedReader : public Reader {
 public:
  NestedReader(StripeContext& context, uint32_t column, const std::string& path)
      : Reader(context, column, path) {
    const bool has_names = type().kind == Kind::structure || type().kind == Kind::choice;
    const std::string prefix = path.empty() ? "" : path + ".";
    for (size_t i = 0; i < type().children.size(); ++i)
      children_.push_back(
          open_column(context, type().children[i], has_names ? prefix + child_name(type(), i) : path));
  }

  size_t rows_within(size_t rows, size_t bytes) override {
    for (const auto& child : children_) rows = child->rows_within(rows, bytes);
    return rows;
  }

 protected:
  ColumnReader& child(size_t index) const { return *children_[index]; }

 private:
  std::vector<std::unique_ptr<ColumnReader>> children_;
};

class StructReader : public NestedReader {
 public:
  using NestedReader::NestedReader;

 private:
  void read_values(size_t rows, size_t /*values*/, Column& out) override {
    for (size_t i = 0; i < out.children().size(); ++i) child(i).read(rows, present(), out.children()[i]);
    if (out.type().is_nested()) return out.end_struct(rows);
    for (size_t row = 0; row < rows; ++row) out.append_bytes(is_present(row) ? typed::empty_struct : "");
  }
};

class UnionReader : public NestedReader {
 public:
  using NestedReader::NestedReader;

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    const std::span<const int64_t> tags = tags_.take(values);
    const auto count = static_cast<int64_t>(out.children().size());
    if (std::ranges::any_of(tags, [&](int64_t tag) { return tag >= count; }))
      damaged("a union has no such choice");
    chosen_.resize(rows);
    for (int64_t i = 0; i < count; ++i) {
      for (size_t row = 0, value = 0; row < rows; ++row)
        chosen_[row] = is_present(row) && tags[value++] == i ? 1 : 0;
      child(i).read(rows, chosen_, out.children()[i]);
    }
    out.end_struct(rows);
  }

  Runs tags_{stream(data_stream), Coding::bytes};
  std::vector<uint8_t> chosen_;
};

/// Lists and maps.
class EntriesReader : public NestedReader {
 public:
  using NestedReader::NestedReader;

  size_t rows_within(size_t rows, size_t bytes) override {
    context().current = path();
    const std::span<const int64_t> lengths = lengths_.peek(rows);
    const uint64_t entries_wanted = bytes / sizeof(Int128);
    uint64_t entries = 0;
    for (const uint64_t length : lengths) entries += std::min(length, entries_wanted - entries);
    return count_within(lengths, rows, NestedReader::rows_within(entries, bytes));
  }

 private:
  void read_values(size_t rows, size_t values, Column& out) override {
    // In steps, so that a false length runs out of data before it costs memory.
    for (uint64_t left = spread_lengths(rows, lengths_.take(values), entries_max, out); left > 0;) {
      const size_t step = std::min<uint64_t>(left, Batch::rows_target);
      for (size_t i = 0; i < out.children().size(); ++i) child(i).read(step, {}, out.children()[i]);
      left -= step;
    }
    typed::check_keys(out);
  }

  Runs lengths_ = integers(length_stream, false);
};

}  // namespace

std::unique_ptr<ColumnReader> open_column(StripeContext& context, uint32_t column, const std::string& path) {
  const Kind kind = context.footer.types[column].kind;
  const bool has_dictionary = context.stripe.chunks[column].has_dictionary;
  if (kind == Kind::string || kind == Kind::varchar || kind == Kind::character || kind == Kind::binary) {
    if (has_dictionary) return std::make_unique<DictionaryReader>(context, column, path);
    return std::make_unique<BytesReader>(context, column, path);
  }
  if (has_dictionary) damaged("a column that is not text has a dictionary");
  switch (kind) {
    case Kind::float32:
    case Kind::float64: return std::make_unique<FloatReader>(context, column, path);
    case Kind::decimal: return std::make_unique<DecimalReader>(context, column, path);
    case Kind::timestamp:
    case Kind::instant: return std::make_unique<TimestampReader>(context, column, path);
    case Kind::structure: return std::make_unique<StructReader>(context, column, path);
    case Kind::choice: return std::make_unique<UnionReader>(context, column, path);
    case Kind::list:
    case Kind::map: return std::make_unique<EntriesReader>(context, column, path);
    default: return std::make_unique<IntegerReader>(context, column, path);
  }
}

}  // namespace inlet::orc
