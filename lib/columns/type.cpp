#include "columns/type.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

struct TypeName {
  TypeId id;
  std::string_view delta;
  std::string_view sql;
  size_t width;
};

constexpr TypeName type_names[] = {
    {TypeId::boolean, "boolean", "boolean", 1},
    {TypeId::int8, "byte", "tinyint", 1},
    {TypeId::int16, "short", "smallint", 2},
    {TypeId::int32, "integer", "int", 4},
    {TypeId::int64, "long", "bigint", 8},
    {TypeId::float32, "float", "real", 4},
    {TypeId::float64, "double", "double", 8},
    {TypeId::decimal, "decimal", "decimal", 8},
    {TypeId::string, "string", "string", 0},
    {TypeId::binary, "binary", "binary", 0},
    {TypeId::date, "date", "date", 4},
    {TypeId::timestamp, "timestamp", "timestamp", 8},
    {TypeId::timestamp_ntz, "timestamp_ntz", "timestamp_ntz", 8},
};

/// `arguments` is what follows "decimal": "(9,2)" or "(9)".
std::optional<Type> parse_decimal_type(std::string_view arguments) {
  if (!arguments.starts_with('(') || !arguments.ends_with(')')) return std::nullopt;
  const std::vector<std::string_view> parts = split(arguments.substr(1, arguments.size() - 2), ',');
  if (parts.size() > 2) return std::nullopt;
  int numbers[2] = {0, 0};
  for (size_t i = 0; i < parts.size(); ++i) numbers[i] = whole_number<int>(trim(parts[i])).value_or(-1);
  const auto [precision, scale] = numbers;
  if (precision < 1 || precision > Type::precision_max || scale < 0 || scale > precision) return std::nullopt;
  return Type::decimal(precision, scale);
}

}  // namespace

Type::Type(TypeId type_id) : id(type_id) {}
Type::Type(const Type& other) = default;
Type::Type(Type&& other) noexcept = default;
Type& Type::operator=(const Type& other) = default;
Type& Type::operator=(Type&& other) noexcept = default;
Type::~Type() = default;

Type Type::decimal(int precision, int scale) {
  INLET_CHECK(precision >= 1 && precision <= precision_max && scale >= 0 && scale <= precision);
  Type type(TypeId::decimal);
  type.precision = static_cast<uint8_t>(precision);
  type.scale = static_cast<uint8_t>(scale);
  return type;
}

Type Type::list(Type element, bool holds_nulls) {
  Type type(TypeId::list);
  type.children.push_back({"element", std::move(element), holds_nulls});
  return type;
}

Type Type::map(Type key, Type value, bool holds_nulls) {
  Type type(TypeId::map);
  type.children.push_back({"key", std::move(key), false});
  type.children.push_back({"value", std::move(value), holds_nulls});
  return type;
}

Type Type::structure(std::vector<Field> fields) {
  Type type(TypeId::structure);
  type.children = std::move(fields);
  return type;
}

size_t Type::width() const {
  if (is_nested()) return 0;
  return is_wide_decimal() ? sizeof(Int128) : type_names[static_cast<size_t>(id)].width;
}

bool Type::operator==(const Type& other) const {
  const auto same = [&](const Field& a, const Field& b) {
    return a.type == b.type && (id != TypeId::structure || a.name == b.name);
  };
  return id == other.id && precision == other.precision && scale == other.scale &&
         std::equal(children.begin(), children.end(), other.children.begin(), other.children.end(), same);
}

std::string to_string(const Type& type) {
  if (type.id == TypeId::decimal) return fmt::format("decimal({},{})", type.precision, type.scale);
  if (!type.is_nested()) return std::string(type_names[static_cast<size_t>(type.id)].delta);
  std::vector<std::string> children;
  children.reserve(type.children.size());
  for (const Field& child : type.children) {
    children.push_back((type.id == TypeId::structure ? child.name + ":" : "") + to_string(child.type));
  }
  const char* name = type.id == TypeId::list ? "array" : type.id == TypeId::map ? "map" : "struct";
  return fmt::format("{}<{}>", name, join(children, ","));
}

std::optional<Type> parse_type(std::string_view name) {
  const std::string lowered = to_lower(trim(name));
  if (lowered == "decimal") return Type::decimal(10, 0);
  if (lowered.starts_with("decimal")) return parse_decimal_type(trim(std::string_view(lowered).substr(7)));
  for (const TypeName& entry : type_names) {
    if (lowered == entry.delta || lowered == entry.sql) return Type(entry.id);
  }
  return std::nullopt;
}

std::optional<size_t> find_field(const Schema& schema, std::string_view name) {
  std::optional<size_t> near;
  for (size_t i = 0; i < schema.size(); ++i) {
    if (schema[i].name == name) return i;
    if (!near && equals_ignoring_case(schema[i].name, name)) near = i;
  }
  return near;
}

size_t require_field(const Schema& schema, std::string_view name, std::string_view role) {
  if (const std::optional<size_t> index = find_field(schema, name)) return *index;
  const std::optional<std::string> meant = nearest(name, names_of(schema));
  throw Error(ErrorKind::config, fmt::format("the {} {} does not exist", role, quote(name)),
              meant ? fmt::format("did you mean {}?", quote(*meant))
                    : fmt::format("the columns are {}", quote_all(names_of(schema))));
}

std::vector<std::string> names_of(const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.size());
  for (const Field& field : schema) names.push_back(field.name);
  return names;
}

std::vector<std::string> distinct_names(std::vector<std::string> names) {
  std::unordered_set<std::string> in_use;
  std::vector<size_t> clashing;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || !in_use.insert(to_lower(names[i])).second) clashing.push_back(i);
  }
  for (const size_t i : clashing) {
    const std::string stem = names[i].empty() ? fmt::format("_c{}", i) : names[i];
    names[i] = stem;
    for (int n = 2; !in_use.insert(to_lower(names[i])).second; ++n) names[i] = fmt::format("{}_{}", stem, n);
  }
  return names;
}

}  // namespace inlet
