#include "connectors/postgres/columns.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "columns/parse.h"
#include "connectors/postgres/copy_encoder.h"
#include "connectors/postgres/types.h"

namespace inlet::postgres {
namespace {

/// The server rounds a numeric to its column's scale without a word.
std::string numeric_fault(std::string_view text, const Declaration& declaration) {
  constexpr int64_t whole_digits_max = 131'072;
  constexpr int64_t scale_max = 16'383;
  if (text == "NaN") return "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text == "Infinity") return declaration.size ? "is out of range" : "";
  int64_t exponent = 0;
  const std::string_view digits = text.substr(0, text.find_first_of("eE"));
  const size_t point = std::min(digits.find('.'), digits.size());
  const size_t count = std::ranges::count_if(digits, is_digit);
  const auto is_exponent = [&](std::string_view rest) {
    return rest.find_first_not_of("+-0123456789") == std::string_view::npos &&
           parse_integer(rest, exponent) && exponent > -whole_digits_max && exponent < whole_digits_max;
  };
  if (count == 0 || count + (point < digits.size() ? 1 : 0) != digits.size() ||
      (digits.size() < text.size() && !is_exponent(text.substr(digits.size() + 1))))
    return "is not a number";
  const size_t first = digits.find_first_not_of("0.");
  if (first == std::string_view::npos) return "";
  const auto power_at = [&](size_t at) {
    return exponent + static_cast<int64_t>(point) - static_cast<int64_t>(at) - (at < point ? 1 : 0);
  };
  if (power_at(first) >= (declaration.size ? *declaration.size - declaration.scale : whole_digits_max))
    return "is out of range";
  const int64_t scale = declaration.size ? declaration.scale : scale_max;
  return power_at(digits.find_last_not_of("0.")) < -scale ? "has too many digits" : "";
}

std::string json_fault(std::string_view text, bool refuses_nul) {
  try {
    Json::parse(text);
  } catch (const Error&) {
    return "is not JSON";
  }
  for (size_t at = text.find('\\'); refuses_nul && at != std::string_view::npos;
       at = text.find('\\', at + 2)) {
    if (text.substr(at).starts_with("\\u0000")) return "holds a NUL character";
  }
  return "";
}

std::string fraction_fault(std::string_view text, size_t digits_max) {
  const size_t point = text.rfind('.');
  if (point == std::string_view::npos) return "";
  const std::string_view fraction =
      text.substr(point + 1, text.find_first_not_of("0123456789", point + 1) - point - 1);
  return fraction.find_first_not_of('0', digits_max) == std::string_view::npos ? "" : "has too many digits";
}

/// The check for a type whose values are given as text.
std::function<std::string(const Column&, size_t)> check_of(const Declaration& declaration) {
  const std::string_view name = declaration.name;
  if (name == "numeric")
    return [=](const Column& values, size_t row) { return numeric_fault(values.bytes(row), declaration); };
  if (name == "json" || name == "jsonb")
    return [=](const Column& values, size_t row) { return json_fault(values.bytes(row), name == "jsonb"); };
  if (name == "uuid")
    return
        [](const Column& values, size_t row) { return parse_uuid(values.bytes(row)) ? "" : "is not a uuid"; };
  if (name != "time" && name != "timetz" && name != "interval" && name != "money") return {};
  const size_t digits_max = name == "money" ? 2 : declaration.size.value_or(6);
  return [=](const Column& values, size_t row) { return fraction_fault(values.bytes(row), digits_max); };
}

Type element_type(const Declaration& declaration) {
  const int precision = declaration.size.value_or(0);
  if (declaration.name == "numeric" && precision > 0 && precision <= Type::precision_max &&
      declaration.scale >= 0 && declaration.scale <= precision)
    return Type::decimal(precision, declaration.scale);
  const std::optional<ColumnType> read_as = builtin_type(declaration.oid, -1);
  return read_as ? read_as->type : TypeId::string;
}

}  // namespace

sql::TableColumn column_of(const std::string& name, const Declaration& declaration) {
  // 4714-11-24 BC, and the end of the year 5874897.
  constexpr Int128 first_day = -2'440'588;
  constexpr Int128 last_day = 2'145'042'905;
  const Type element = element_type(declaration);
  sql::TableColumn column{Field{name, declaration.is_array ? Type::list(element) : element},
                          declaration.text()};
  column.field.declared = std::string(declared_prefix) + column.type;
  sql::ColumnLimits& limits = column.limits;
  if (element.id == TypeId::string) {
    limits = {.bytes_max = declaration.name == "name" ? 63U : 0U,
              .refuses_nul = true,
              .check = check_of(declaration)};
    column.field.length = declaration.length();
  } else if (element.id == TypeId::date) {
    limits = {.lowest = first_day, .highest = last_day};
  } else if (element.is_timestamp()) {
    limits = {
        .lowest = first_day * micros_per_day,
        .step = static_cast<int64_t>(powers_of_ten[6 - std::clamp(declaration.size.value_or(6), 0, 6)])};
  } else if (declaration.name == "oid") {
    limits = {.lowest = 0, .highest = UINT32_MAX};
  }
  return column;
}

}  // namespace inlet::postgres
