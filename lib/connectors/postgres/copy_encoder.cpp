#include "connectors/postgres/copy_encoder.h"

#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "connectors/postgres/codec.h"
#include "connectors/postgres/declarations.h"
#include "connectors/postgres/field_writer.h"

namespace inlet::postgres {
namespace {

using namespace std::string_view_literals;

/// The most that a field takes beyond the bytes of a string: a length, and a numeric of 38 digits.
constexpr size_t field_bytes_max = 4 + 8 + 2 * 11;

template <class Unsigned, class Signed>
void put_numeric(FieldWriter& out, Signed value, int scale) {
  Unsigned rest = value < 0 ? -static_cast<Unsigned>(value) : static_cast<Unsigned>(value);
  // Digits in base 10000, the lowest first. The point falls between two of them.
  std::array<uint16_t, 11> digits{};
  int count = 0;
  if (const int odd = scale % 4; odd > 0) {
    const auto unit = static_cast<uint32_t>(powers_of_ten[odd]);
    digits[count++] = static_cast<uint32_t>(rest % unit) * static_cast<uint32_t>(powers_of_ten[4 - odd]);
    rest /= unit;
  }
  for (; rest > 0; rest /= 10000) digits[count++] = rest % 10000;
  out.put<int32_t>(8 + 2 * count);
  out.put<int16_t>(count);
  out.put<int16_t>(count - 1 - (scale + 3) / 4);
  out.put<int16_t>(value < 0 ? 0x4000 : 0);
  out.put<int16_t>(scale);
  while (count > 0) out.put(digits[--count]);
}

void put_value(FieldWriter& out, Wire wire, const Column& column, size_t row) {
  switch (wire) {
    case Wire::byte: *out.start_field(1) = column.value<char>(row); return;
    case Wire::int2: return out.put_number(column.value<int16_t>(row));
    case Wire::int4: return out.put_number(column.value<int32_t>(row));
    case Wire::int8: return out.put_number(column.value<int64_t>(row));
    case Wire::oid: return out.put_number(static_cast<uint32_t>(column.value<int64_t>(row)));
    case Wire::float4: return out.put_number(column.value<float>(row));
    case Wire::float8: return out.put_number(column.value<double>(row));
    case Wire::date: return out.put_number<int32_t>(column.value<int32_t>(row) - epoch_days);
    case Wire::timestamp:
      return out.put_number<int64_t>(column.value<int64_t>(row) - epoch_days * micros_per_day);
    case Wire::decimal:
      if (column.type().is_wide_decimal())
        return put_numeric<UInt128>(out, column.value<Int128>(row), column.type().scale);
      return put_numeric<uint64_t>(out, column.value<int64_t>(row), column.type().scale);
    case Wire::uuid: return out.put_bytes({parse_uuid(column.bytes(row)).value().data(), 16});
    case Wire::jsonb: {
      const std::string_view text = column.bytes(row);
      char* field = out.start_field(1 + text.size());
      *field = 1;
      text.copy(field + 1, text.size());
      return;
    }
    case Wire::bytes:
    case Wire::numeric_text: break;
  }

  out.put_bytes(column.bytes(row));
}

/// A value as the server reads it.
void append_literal(std::string& out, const Column& column, size_t row) {
  const Type& type = column.type();
  if (type.id == TypeId::binary) {
    out += "\\x" + to_hex(column.bytes(row));
  } else if (type.id == TypeId::date) {
    out += date_text(column.value<int32_t>(row) - epoch_days);
  } else if (type.is_timestamp()) {
    out += timestamp_text(column.value<int64_t>(row) - epoch_days * micros_per_day,
                          type.id == TypeId::timestamp);
  } else {
    append_text(out, column, row);
  }
}

void append_array(std::string& out, const Column& lists, size_t row, char delimiter) {
  const Column& elements = lists.children()[0];
  std::string text;
  out += '{';
  for (size_t i = lists.offsets()[row]; i < lists.offsets()[row + 1]; ++i) {
    if (i > lists.offsets()[row]) out += delimiter;
    if (elements.is_null(i)) {
      out += "NULL";
      continue;
    }
    text.clear();
    append_literal(text, elements, i);
    out += quote_element(text);
  }
  out += '}';
}

void append_escaped(Buffer& out, std::string_view text) {
  char* at = out.extend(2 * text.size());
  for (const char byte : text) {
    const bool is_special = byte == '\\' || byte == '\t' || byte == '\n' || byte == '\r';
    if (is_special) *at++ = '\\';
    *at++ = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte;
  }
  out.resize(at - out.data());
}

}  // namespace

std::optional<std::array<char, 16>> parse_uuid(std::string_view text) {
  const bool has_hyphens = text.size() == 36;
  if (!has_hyphens && text.size() != 32) return std::nullopt;
  std::array<char, 16> bytes{};
  const char* at = text.data();
  for (size_t i = 0; i < bytes.size(); ++i, at += 2) {
    if (has_hyphens && (i == 4 || i == 6 || i == 8 || i == 10) && *at++ != '-') return std::nullopt;
    const auto byte = whole_number<uint8_t>({at, 2}, 16);
    if (!byte) return std::nullopt;
    bytes[i] = static_cast<char>(*byte);
  }
  return bytes;
}

CopyEncoder::CopyEncoder(const std::vector<sql::TableColumn>& columns) {
  for (const sql::TableColumn& column : columns) {
    const std::optional<Declaration> declaration = Declaration::parse(column.type);
    const std::optional<ColumnType> builtin =
        declaration && !declaration->is_array ? builtin_type(declaration->oid, -1) : std::nullopt;
    const bool is_decimal = column.field.type.id == TypeId::decimal;
    wires_.push_back(is_decimal ? Wire::decimal : builtin ? builtin->wire : Wire::numeric_text);
    delimiters_ += declaration && declaration->name == "box" ? ';' : ',';
    is_binary_ = is_binary_ && wires_.back() != Wire::numeric_text;
  }
}

std::string_view CopyEncoder::header() const {
  return is_binary_ ? "PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"sv : "";
}
std::string_view CopyEncoder::trailer() const { return is_binary_ ? "\xff\xff" : ""; }

void CopyEncoder::append_rows(const Batch& batch, size_t first, size_t count, Buffer& out) {
  if (is_binary_) return append_binary(batch, first, count, out);
  append_lines(batch, first, count, out);
}

void CopyEncoder::append_binary(const Batch& batch, size_t first, size_t count, Buffer& out) const {
  size_t bytes_max = count * (2 + field_bytes_max * wires_.size());
  for (const Column& column : batch.columns) {
    if (column.type().is_bytes()) bytes_max += column.offsets()[first + count] - column.offsets()[first];
  }
  FieldWriter fields{out.extend(bytes_max)};
  for (size_t row = first; row < first + count; ++row) {
    fields.put<int16_t>(wires_.size());
    for (size_t i = 0; i < wires_.size(); ++i) {
      if (batch.columns[i].is_null(row)) {
        fields.put_null();
      } else {
        put_value(fields, wires_[i], batch.columns[i], row);
      }
    }
  }
  out.resize(fields.at - out.data());
}

void CopyEncoder::append_lines(const Batch& batch, size_t first, size_t count, Buffer& out) {
  for (size_t row = first; row < first + count; ++row) {
    for (size_t i = 0; i < wires_.size(); ++i) {
      const Column& column = batch.columns[i];
      text_.clear();
      if (column.is_null(row)) {
        out.append("\\N");
      } else if (column.type().is_nested()) {
        append_array(text_, column, row, delimiters_[i]);
      } else {
        append_literal(text_, column, row);
      }
      append_escaped(out, text_);
      out.push(i + 1 < wires_.size() ? '\t' : '\n');
    }
  }
}

}  // namespace inlet::postgres
