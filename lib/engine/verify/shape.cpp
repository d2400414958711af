#include "engine/verify/shape.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "columns/format.h"
#include "columns/serialize.h"

namespace inlet::verify {
namespace {

constexpr size_t shown_without_key = 3;

// Any odd numbers with about half of their bits set would do.
constexpr uint64_t first_hash = 0x243F6A8885A308D3;
constexpr uint64_t value_factor = 0x9E3779B97F4A7C15;
constexpr uint64_t null_factor = 0xD6E8FEB86659FD93;

uint64_t scramble(uint64_t bits, uint64_t factor) {
  const UInt128 product = static_cast<UInt128>(bits) * factor;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

/// The constant keeps a hash of zero from staying zero.
uint64_t chain(uint64_t hash, uint64_t word) { return scramble(hash ^ word, value_factor) + first_hash; }
uint64_t chain_null(uint64_t hash) { return scramble(hash, null_factor) + 1; }
uint64_t word_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

/// Databases keep neither the sign of a zero nor the bits of a NaN.
uint64_t word_of(double value) {
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

template <class Step>
void chain_rows(const Column& column, std::span<uint64_t> hashes, Step step) {
  if (column.null_count() == 0) {
    for (size_t row = 0; row < hashes.size(); ++row) hashes[row] = step(hashes[row], row);
    return;
  }
  for (size_t row = 0; row < hashes.size(); ++row)
    hashes[row] = column.is_null(row) ? chain_null(hashes[row]) : step(hashes[row], row);
}

template <class T>
void chain_numbers(const Column& column, std::span<uint64_t> hashes) {
  const T* values = column.values<T>().data();
  chain_rows(column, hashes, [values](uint64_t hash, size_t row) {
    if constexpr (std::is_floating_point_v<T>) {
      return chain(hash, word_of(values[row]));
    } else if constexpr (sizeof(T) > sizeof(uint64_t)) {
      return chain(chain(hash, static_cast<uint64_t>(values[row])), static_cast<uint64_t>(values[row] >> 64));
    } else {
      return chain(hash, values[row]);
    }
  });
}

void chain_column(const Column& column, std::span<uint64_t> hashes) {
  const Type& type = column.type();
  if (type.is_bytes()) {
    return chain_rows(column, hashes,
                      [&](uint64_t hash, size_t row) { return chain(hash, word_of(column.bytes(row))); });
  }
  if (type.id == TypeId::float32) return chain_numbers<float>(column, hashes);
  if (type.id == TypeId::float64) return chain_numbers<double>(column, hashes);
  switch (type.width()) {
    case 1: return chain_numbers<uint8_t>(column, hashes);
    case 2: return chain_numbers<uint16_t>(column, hashes);
    case 4: return chain_numbers<uint32_t>(column, hashes);
    case 8: return chain_numbers<uint64_t>(column, hashes);
    case 16: return chain_numbers<UInt128>(column, hashes);
    default: break;
  }
  Buffer bytes;
  chain_rows(column, hashes, [&](uint64_t hash, size_t row) {
    bytes.clear();
    serialize(bytes, column, row);
    return chain(hash, word_of(bytes.view()));
  });
}

/// One spelling for all of a number's. Any other text stays as it is.
std::string plain_number(std::string_view text) {
  std::string_view rest = trim(text);
  const bool is_negative = rest.starts_with('-');
  if (is_negative || rest.starts_with('+')) rest.remove_prefix(1);
  int64_t exponent = 0;
  if (const size_t mark = rest.find_first_of("eE"); mark != npos) {
    const std::string_view power = rest.substr(mark + (rest.substr(mark + 1).starts_with('+') ? 2 : 1));
    int given = 0;
    if (std::from_chars(power.begin(), power.end(), given).ptr != power.end()) return std::string(text);
    exponent = given;
    rest = rest.substr(0, mark);
  }
  std::string digits(rest);
  if (const size_t point = digits.find('.'); point != npos) {
    digits.erase(point, 1);
    exponent -= static_cast<int64_t>(digits.size() - point);
  }
  if (digits.empty() || !std::ranges::all_of(digits, is_digit)) return std::string(text);
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return "0";
  for (; digits.back() == '0'; ++exponent) digits.pop_back();
  return fmt::format("{}{}e{}", is_negative ? "-" : "", digits, exponent);
}

void append_plain_json(std::string& out, const Json& json) {
  if (json.is_array()) {
    out += '[';
    for (const Json& item : json.items()) append_plain_json(out, item);
    out += ']';
  } else if (json.is_object()) {
    std::map<std::string_view, const Json*> members;
    for (const auto& [name, value] : json.members()) members[name] = &value;
    out += '{';
    for (const auto& [name, value] : members) {
      append_json_string(out, name);
      append_plain_json(out, *value);
    }
    out += '}';
  } else {
    out += (json.is_number() ? plain_number(json.text()) : json.dump()) + ',';
  }
}

std::string plain_json(std::string_view text) {
  try {
    std::string plain;
    append_plain_json(plain, Json::parse(text));
    return plain;
  } catch (const Error&) {
    return std::string(text);
  }
}

void chain_spelled(const Column& column, Spelling spelling, std::string_view null_text,
                   std::span<uint64_t> hashes) {
  chain_rows(column, hashes, [&](uint64_t hash, size_t row) {
    const std::string_view text = column.bytes(row);
    switch (spelling) {
      case Spelling::folded: return chain(hash, word_of(to_lower(trim(text))));
      case Spelling::unpadded: return chain(hash, word_of(text.substr(0, text.find_last_not_of(' ') + 1)));
      case Spelling::number: return chain(hash, word_of(plain_number(text)));
      case Spelling::json: return chain(hash, word_of(plain_json(text)));
      default: return text == null_text ? chain_null(hash) : chain(hash, word_of(text));
    }
  });
}

Column text_column(const Column& column) {
  Column texts(TypeId::string);
  for (size_t row = 0; row < column.size(); ++row)
    column.is_null(row) ? texts.append_null() : texts.append_bytes(text_of(column, row));
  return texts;
}

}  // namespace

Spelling spelling_of(const std::string& declared) {
  const std::string type = to_lower(declared.substr(declared.find(':') + 1));
  const std::string name = type.substr(0, type.find('('));
  // SQLite stores a text as it is given, whatever the column is called.
  if (declared.starts_with("sqlite:")) return Spelling::exact;
  if (name == "uuid" || name == "uniqueidentifier") return Spelling::folded;
  if (name == "char" || name == "nchar" || name == "character" || name == "bpchar") return Spelling::unpadded;
  if (name == "numeric" || name == "decimal") return Spelling::number;
  return name == "jsonb" || declared == "mysql:json" ? Spelling::json : Spelling::exact;
}

std::vector<size_t> Shape::shown() const {
  if (!key.empty()) return key;
  std::vector<size_t> places;
  for (const size_t place : values) {
    const Type& type = columns[place].type;
    if (places.size() < shown_without_key && !type.is_nested() && type.id != TypeId::binary)
      places.push_back(place);
  }
  if (places.empty() && !values.empty()) places.push_back(values[0]);
  return places;
}

Schema Shape::shown_fields() const {
  Schema fields;
  for (const size_t place : shown())
    fields.push_back({columns[place].name, forms[place].as_text ? TypeId::string : columns[place].type});
  return fields;
}

void Fingerprinter::fingerprint(ColumnViews& columns, size_t rows) {
  texts_.clear();
  texts_.reserve(shape_.columns.size());
  for (size_t i = 0; i < shape_.columns.size(); ++i) {
    if (shape_.forms[i].as_text && columns[i]->type().id != TypeId::string)
      columns[i] = &texts_.emplace_back(text_column(*columns[i]));
  }
  keys_.assign(rows, first_hash);
  add_columns(shape_.key, columns, keys_);
  values_ = keys_;
  add_columns(shape_.values, columns, values_);
}

void Fingerprinter::add_columns(const std::vector<size_t>& places, const ColumnViews& columns,
                                std::vector<uint64_t>& to) {
  for (const size_t place : places) {
    const Column& column = *columns[place];
    const Spelling spelling = shape_.forms[place].spelling;
    if (spelling == Spelling::exact || column.type().id != TypeId::string) {
      chain_column(column, to);
    } else {
      chain_spelled(column, spelling, shape_.null_text, to);
    }
  }
  // Sums of these are compared, so a change in the last column must not move them by a like amount each time.
  for (uint64_t& hash : to) hash = scramble(hash, null_factor);
}

}  // namespace inlet::verify
