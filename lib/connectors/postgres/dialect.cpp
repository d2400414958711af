#include "connectors/postgres/dialect.h"

#include <algorithm>

#include "base/text.h"
#include "columns/parse.h"
#include "connectors/postgres/copy_encoder.h"
#include "connectors/postgres/types.h"
#include "connectors/sql/layout.h"

namespace inlet::postgres {
namespace {

using sql::TableColumn;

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

std::string type_name(const Type& type, uint32_t length, bool is_key) {
  constexpr uint32_t varchar_max = 10'485'760;
  switch (type.id) {
    case TypeId::boolean: return "boolean";
    case TypeId::int8:
    case TypeId::int16: return "smallint";
    case TypeId::int32: return "integer";
    case TypeId::int64: return "bigint";
    case TypeId::float32: return "real";
    case TypeId::float64: return "double precision";
    case TypeId::decimal: return fmt::format("numeric({},{})", type.precision, type.scale);
    case TypeId::string:
      return length > 0 && length <= varchar_max ? fmt::format("varchar({})", length) : "text";
    case TypeId::binary: return "bytea";
    case TypeId::date: return "date";
    case TypeId::timestamp: return "timestamptz";
    case TypeId::timestamp_ntz: return "timestamp";
    case TypeId::list:
      if (!type.children[0].type.is_nested()) return type_name(type.children[0].type, 0, false) + "[]";
      break;
    case TypeId::map:
    case TypeId::structure: break;
  }
  return is_key ? "text" : "jsonb";
}

class PostgresDialect : public sql::SinkDialect {
 public:
  PostgresDialect()
      : SinkDialect({.transactional_ddl = true,
                     .name_bytes_max = 63,
                     .chunk_length = 1 << 16,
                     .syntax = sql::postgres_syntax}) {}

  TableColumn column_for(const Field& field, bool is_key) const override {
    std::optional<TableColumn> column = declared_column(field, is_key);
    if (!column)
      column = column_of(field.name, *Declaration::parse(type_name(field.type, field.length, is_key)));
    column->field.nullable = field.nullable;
    return *column;
  }

  TableColumn adapt(TableColumn column, const Field& offered) const override {
    // A server has checked these values already.
    if (!offered.declared.empty() && offered.declared == column.field.declared) column.limits.check = nullptr;
    // Text for an array is taken as the server's own form of one.
    if (column.field.type.id == TypeId::list && offered.type.id == TypeId::string) {
      column.field.type = TypeId::string;
      column.field.length = 0;
      column.limits = {.refuses_nul = true};
    }
    return column;
  }

  std::string parameter(size_t number) const override { return fmt::format("${}", number); }
  std::optional<TableName> temporary_name(const std::string& table) const override {
    return {{"pg_temp", table}};
  }

  std::vector<std::string> reshape_table(const sql::TableDescription& table,
                                         const std::vector<TableColumn>& columns) const override {
    std::vector<std::string> changes;
    for (const TableColumn& old : table.columns) {
      const TableColumn* kept = sql::find_column(columns, old.field.name);
      const std::string name = quote(old.field.name);
      if (kept == nullptr || kept->field.name != old.field.name) {
        changes.push_back("DROP COLUMN " + name);
      } else if (kept->type != old.type) {
        changes.push_back(fmt::format("ALTER COLUMN {} TYPE {} USING NULL", name, kept->type));
      }
    }
    for (const TableColumn& column : columns) {
      if (sql::find_column(table.columns, column.field.name) == nullptr)
        changes.push_back("ADD COLUMN " + definition(column));
    }
    return {fmt::format("ALTER TABLE {} {}", qualified(table.name), join(changes, ", "))};
  }

  std::vector<TableName> fetch_cascades(sql::SinkSession& session, const TableName& table) const override {
    std::vector<TableName> others;
    for (const sql::Row& row :
         session.query("SELECT nspname, relname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid"
                       " JOIN pg_namespace n ON n.oid = relnamespace WHERE confrelid = to_regclass($1)"
                       " AND confdeltype IN ('c', 'n', 'd') AND conrelid <> confrelid AND conparentid = 0",
                       {qualified(table)}))
      others.push_back({row[0], row[1]});
    return others;
  }

  std::vector<std::string> analyze(const TableName& table) const override {
    return {"ANALYZE " + qualified(table)};
  }

  std::string insert_into(const TableName& table, const std::string& columns) const override {
    // As COPY does, for a column that is GENERATED ALWAYS AS IDENTITY.
    return SinkDialect::insert_into(table, columns) + " OVERRIDING SYSTEM VALUE";
  }

  std::string same_value(const TableColumn& column, const std::string& left,
                         const std::string& right) const override {
    // Some types have no equality, and that of others ignores case or trailing zeros.
    const Type& type = column.field.type;
    const char* form = type.id == TypeId::string || type.is_nested() ? "::text COLLATE \"C\"" : "";
    return fmt::format("({0}{2} IS NOT DISTINCT FROM {1}{2})", left, right, form);
  }

  std::string update_joined(const sql::Join& join,
                            const std::vector<std::pair<std::string, std::string>>& values) const override {
    return sql::update_from(join, values);
  }

 private:
  /// The source's own type, unless a mapping has asked for something else.
  static std::optional<TableColumn> declared_column(const Field& field, bool is_key) {
    if (!field.declared.starts_with(declared_prefix)) return std::nullopt;
    const std::optional<Declaration> declaration =
        Declaration::parse(field.declared.substr(declared_prefix.size()));
    if (!declaration || (is_key && (declaration->name == "json" || declaration->name == "xml")))
      return std::nullopt;
    TableColumn column = column_of(field.name, *declaration);
    const bool holds_values = column.field.type == field.type || declaration->name == "numeric";
    if (!holds_values || (field.length > 0 && field.length != column.field.length)) return std::nullopt;
    return column;
  }
};

}  // namespace

TableColumn column_of(const std::string& name, const Declaration& declaration) {
  // 4714-11-24 BC, and the end of the year 5874897.
  constexpr Int128 first_day = -2'440'588;
  constexpr Int128 last_day = 2'145'042'905;
  const Type element = element_type(declaration);
  TableColumn column{{name, declaration.is_array ? Type::list(element) : element}, declaration.text()};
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

const sql::SinkDialect& sink_dialect() {
  static const PostgresDialect dialect;
  return dialect;
}

}  // namespace inlet::postgres
