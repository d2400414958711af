#include "connectors/postgres/dialect.h"

#include "base/text.h"
#include "connectors/postgres/columns.h"
#include "connectors/sql/layout.h"

namespace inlet::postgres {
namespace {

using sql::TableColumn;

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

const sql::SinkDialect& sink_dialect() {
  static const PostgresDialect dialect;
  return dialect;
}

}  // namespace inlet::postgres
