#include "connectors/mysql/decoder.h"

#include <algorithm>

#include "base/text.h"
#include "columns/parse.h"
#include "connectors/mysql/errors.h"
#include "connectors/mysql/values.h"
#include "connectors/sql/naming.h"
#include "formats/records/quick.h"

namespace inlet::mysql {
namespace {

[[noreturn, gnu::noinline]] void throw_malformed() { throw malformed_row(); }

[[gnu::always_inline]] inline std::string_view take_bytes(const char*& at, const char* end, uint64_t size) {
  if (size > static_cast<uint64_t>(end - at)) [[unlikely]] {
    throw_malformed();
  }
  at += size;
  return {at - size, size};
}

template <class T>
[[gnu::always_inline]] inline T take(const char*& at, const char* end) {
  return load<T>(take_bytes(at, end, sizeof(T)).data());
}

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

[[gnu::always_inline]] inline std::string_view take_counted(const char*& at, const char* end) {
  uint64_t size = take<uint8_t>(at, end);
  if (size > 250) [[unlikely]] {
    size = little_endian(take_bytes(at, end, size == 252 ? 2 : size == 253 ? 3 : 8));
  }
  return take_bytes(at, end, size);
}

std::string_view take_value(Wire wire, const char*& at, const char* end) {
  constexpr uint8_t widths[] = {1, 2, 4, 8, 4, 8};
  return wire <= Wire::float64 ? take_bytes(at, end, widths[static_cast<size_t>(wire)])
                               : take_counted(at, end);
}

/// Skips a row's header and its bitmap of NULLs, whose first two bits are unused.
struct Nulls {
  Nulls(const char*& at, const char* end, size_t columns)
      : bits(take_bytes(at, end, 1 + (columns + 9) / 8).data() + 1) {}
  bool has(size_t column) const { return (bits[(column + 2) / 8] >> (column + 2) % 8 & 1) != 0; }

  const char* bits;
};

/// The server leaves out the trailing parts that are zero.
struct Calendar {
  explicit Calendar(std::string_view value) {
    const auto byte = [&](size_t at) { return static_cast<uint8_t>(value[at]); };
    if (value.size() < 4) return;
    year = load<uint16_t>(value.data());
    month = byte(2);
    day = byte(3);
    if (value.size() >= 7) micros = ((byte(4) * 60 + byte(5)) * 60 + byte(6)) * micros_per_second;
    if (value.size() >= 11) micros += load<uint32_t>(value.data() + 7);
  }

  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  int64_t micros = 0;
};

std::string duration_text(std::string_view value, int digits) {
  if (value.size() < 8) return clock_text(0, digits);
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(value[at]); };
  const int64_t hours = load<uint16_t>(value.data() + 1) * int64_t{24} + byte(5);
  const int64_t fraction = value.size() >= 12 ? load<uint32_t>(value.data() + 8) : 0;
  return (byte(0) != 0 ? "-" : "") +
         clock_text(((hours * 60 + byte(6)) * 60 + byte(7)) * micros_per_second + fraction, digits);
}

std::string integer_text(std::string_view value, bool is_unsigned) {
  const uint64_t bits = little_endian(value);
  const size_t shift = 64 - 8 * value.size();
  return is_unsigned ? std::to_string(bits) : std::to_string(static_cast<int64_t>(bits << shift) >> shift);
}

/// As the server would print it, but with every digit of a float, and a BIT as a number.
std::string value_text(const ResultColumn& sent, std::string_view value) {
  switch (sent.wire) {
    case Wire::float32: return fmt::format("{}", load<float>(value.data()));
    case Wire::float64: return fmt::format("{}", load<double>(value.data()));
    case Wire::duration: return duration_text(value, sent.digits);
    case Wire::calendar: {
      const Calendar time(value);
      const std::string date = fmt::format("{:04}-{:02}-{:02}", time.year, time.month, time.day);
      return sent.type.id == TypeId::date ? date : date + ' ' + clock_text(time.micros, sent.digits);
    }
    case Wire::bits: {
      if (sent.type.id == TypeId::boolean && (value == "0" || value == "1")) return std::string(value);
      uint64_t bits = 0;
      for (const char byte : value) bits = bits << 8 | static_cast<uint8_t>(byte);
      return std::to_string(bits);
    }
    case Wire::decimal:
    case Wire::text:
    case Wire::bytes: return std::string(value);
    default: return integer_text(value, sent.is_unsigned);
  }
}

bool append_converted(const ResultColumn& sent, std::string_view value, Column& column) {
  const std::string text = value_text(sent, value);
  return append_parsed(column, text) == Fit::exact;
}

/// Takes a value that has exactly its column's scale, which is all that a table holds. `end` is the packet's.
bool parse_narrow_decimal(std::string_view text, const char* end, const Type& type, int64_t& value) {
  constexpr size_t size_max = 21;
  constexpr ptrdiff_t overrun = 9;
  if (text.empty() || text.size() > size_max) return false;
  std::array<char, size_max + overrun> padded{};
  const char* start = text.data();
  if (end - text.end() < overrun) start = static_cast<char*>(std::memcpy(padded.data(), start, text.size()));
  const bool is_parsed = type.scale > 0
                             ? quick::Decimal<int64_t>{type.scale, size_max}(start, text.size(), value)
                             : quick::Integer<int64_t>()(start, text.size(), value);
  return is_parsed && std::abs(value) < static_cast<int64_t>(powers_of_ten[type.precision]);
}

}  // namespace

/// One for each common pair of what is sent and what is stored.
enum class RowDecoder::Step : uint8_t {
  copy1,
  copy2,
  copy4,
  copy8,
  widen1,
  widen2,
  widen4,
  widen8,
  zone,
  decimal,
  date,
  timestamp,
  text,
  bytes,
  convert,
};

RowDecoder::Step RowDecoder::step_for(const ResultColumn& sent, const Type& type) {
  if (type.id == TypeId::binary && sent.wire >= Wire::text) return Step::bytes;
  if (type.id == TypeId::string && sent.wire >= Wire::decimal) return Step::text;
  if (sent.wire == Wire::calendar && type.is_timestamp()) return Step::timestamp;
  if (sent.wire == Wire::decimal && type.id == TypeId::decimal && !type.is_wide_decimal())
    return Step::decimal;
  if (sent.type != type) return Step::convert;
  switch (sent.wire) {
    case Wire::int8: return type.width() == 1 ? Step::copy1 : Step::widen1;
    case Wire::int16: return type.width() == 2 ? Step::copy2 : Step::widen2;
    case Wire::int32:
    case Wire::float32: return type.width() == 4 ? Step::copy4 : Step::widen4;
    case Wire::int64:
    case Wire::float64: return type.width() == 8 ? Step::copy8 : Step::widen8;
    case Wire::calendar: return Step::date;
    default: return Step::convert;
  }
}

RowDecoder::RowDecoder(const RowLayout& layout, std::vector<ResultColumn> sent, Findings& findings)
    : layout_(layout), sent_(std::move(sent)), findings_(findings) {
  if (sent_.size() != layout.schema.size() + (layout.has_zone ? 1 : 0)) throw malformed_row();
  for (size_t i = 0; i < layout.schema.size(); ++i)
    steps_.push_back(step_for(sent_[i], layout.schema[i].type));
  if (!layout.has_zone) return;
  if (sent_.back().wire > Wire::int64) throw malformed_row();
  steps_.push_back(Step::zone);
}

[[gnu::always_inline]] inline RowDecoder::Outcome RowDecoder::append_value(Step step,
                                                                           const ResultColumn& sent,
                                                                           const char*& at, const char* end,
                                                                           Column& column) {
  const auto fits = [](bool appended) { return appended ? Outcome::exact : Outcome::misfit; };
  switch (step) {
    case Step::copy1: column.append(take<uint8_t>(at, end)); break;
    case Step::copy2: column.append(take<uint16_t>(at, end)); break;
    case Step::copy4: column.append(take<uint32_t>(at, end)); break;
    case Step::copy8: column.append(take<uint64_t>(at, end)); break;
    case Step::widen1: column.append<int16_t>(take<uint8_t>(at, end)); break;
    case Step::widen2: column.append<int32_t>(take<uint16_t>(at, end)); break;
    case Step::widen4: column.append<int64_t>(take<uint32_t>(at, end)); break;
    case Step::widen8: column.append<Int128>(take<uint64_t>(at, end)); break;
    case Step::zone: column.append(take_value(sent.wire, at, end)[0]); break;
    case Step::bytes: column.append_bytes(take_counted(at, end)); break;
    case Step::text: {
      const std::string_view value = take_counted(at, end);
      if (!is_text(value)) return Outcome::misfit;
      column.append_bytes(value);
      break;
    }
    case Step::decimal: {
      const std::string_view value = take_counted(at, end);
      int64_t unscaled = 0;
      if (!parse_narrow_decimal(value, end, column.type(), unscaled))
        return fits(append_converted(sent, value, column));
      column.append(unscaled);
      break;
    }
    case Step::date:
    case Step::timestamp: {
      const Calendar time(take_counted(at, end));
      int32_t days = 0;
      if (!to_days(time.year, time.month, time.day, days)) return Outcome::impossible_date;
      if (step == Step::date) {
        column.append(days);
      } else {
        column.append(days * micros_per_day + time.micros);
      }
      break;
    }
    case Step::convert: return fits(append_converted(sent, take_value(sent.wire, at, end), column));
  }
  return Outcome::exact;
}

void RowDecoder::append(std::string_view packet, Batch& batch) {
  const char* at = packet.data();
  const char* const end = at + packet.size();
  const size_t count = steps_.size();
  const Nulls nulls(at, end, count);
  const size_t rows_before = batch.rows();
  const size_t impossible_before = impossible_.size();
  Column* const columns = batch.columns.data();
  for (size_t i = 0; i < count; ++i) {
    if (!nulls.has(i)) {
      const Outcome outcome = append_value(steps_[i], sent_[i], at, end, columns[i]);
      if (outcome == Outcome::exact) [[likely]] {
        continue;
      }
      if (outcome == Outcome::misfit) {
        batch.truncate(rows_before);
        impossible_.resize(impossible_before);
        reject(packet, i);
        return;
      }
      impossible_.push_back(i);
    }
    columns[i].append_null();
  }
  if (at != end) throw_malformed();
}

void RowDecoder::flush() { report_impossible_dates(impossible_, layout_.schema, findings_); }

void RowDecoder::reject(std::string_view packet, size_t column) const {
  const char* at = packet.data();
  const char* const end = at + packet.size();
  const Nulls nulls(at, end, sent_.size());
  sql::RowText row{names_of(layout_.schema), {}};
  for (size_t i = 0; i < layout_.schema.size(); ++i) {
    std::optional<std::string>& text = row.values.emplace_back();
    if (nulls.has(i)) continue;
    text = value_text(sent_[i], take_value(sent_[i].wire, at, end));
    if (sent_[i].wire == Wire::bytes || !is_utf8(*text)) text = "0x" + to_hex(*text);
  }
  const Field& field = layout_.schema[column];
  const bool is_string = field.type.id == TypeId::string;
  const std::string hint = fmt::format("select CAST({} AS {}) in a query", enclose(field.name, '`'),
                                       is_string ? "BINARY" : "CHAR");
  findings_.reject(row.bad_row(layout_.key, column,
                               is_string ? "is not UTF-8" : "is not a " + to_string(field.type), hint));
}

}  // namespace inlet::mysql
