#include "connectors/odbc/driver.h"

#include <sqlext.h>

#include "base/error.h"
#include "base/text.h"
#include "connectors/sqlite/dialect.h"
#include "connectors/sqlite/values.h"

namespace inlet::odbc {
namespace {

bool is_time(const Type& type) { return type.id == TypeId::date || type.is_timestamp(); }

class PostgresDriver : public Driver {
 public:
  PostgresDriver()
      : Driver({.family = Family::postgres,
                // A cursor instead of the whole result; no savepoint for each statement; numeric without a
                // precision as text; and line ends left alone.
                .settings = {{"UseDeclareFetch", "1"},
                             {"Protocol", "7.4-1"},
                             {"NumericAs", "-1"},
                             {"BoolsAsChar", "0"},
                             {"LFConversion", "0"},
                             {"ByteaAsLongVarBinary", "1"},
                             {"CommLog", "0"}},
                .session = {"SET client_encoding = 'UTF8'", "SET TIME ZONE 'UTC'",
                            "SET extra_float_digits = 3", "SET cursor_tuple_fraction = 1"},
                .read_only = "SET default_transaction_read_only = on",
                .current_schema = "SELECT current_schema()",
                .hidden_tables = "SELECT nspname, relname FROM pg_catalog.pg_class JOIN"
                                 " pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE relispartition",
                .syntax = sql::postgres_syntax,
                .is_narrow = true,
                .rereads_in_block = true}) {}

  bool takes_braces(const Attribute& attribute) const override {
    const std::string key = to_lower(attribute.key);
    return key == "pwd" || key == "password" || key == "connsettings" || key == "pqopt";
  }

  Reading reading(const Described& column, Wire text) const override {
    Reading reading = standard_reading(column, text);
    const std::string& name = column.type_name;
    // The driver drops offsets and eras, turns infinity into a real date, and money into a float.
    if (is_time(reading.type) || column.sql_type == SQL_TYPE_TIME || name == "uuid") {
      reading = Reading::parsed(name == "timestamptz" ? TypeId::timestamp : reading.type);
      reading.expression = "CAST({0} AS text)";
    } else if (name == "money") {
      reading = Reading::parsed(TypeId::string);
      reading.expression = "CAST({0} AS numeric)";
    } else if (reading.type.is_float()) {
      reading = Reading::parsed(reading.type);
    }
    reading.is_number |= name == "numeric";
    return reading;
  }

  void order(const Reading& reading, sql::OrderedColumn& column) const override {
    if (is_time(reading.type)) {
      column.above_ordinary = {column.expression + " = 'infinity'"};
      column.below_ordinary = {column.expression + " = '-infinity'"};
    } else if (reading.is_number && !reading.type.is_integer()) {
      column.above_ordinary = {column.expression + " = 'NaN'"};
    }
  }
};

class MysqlDriver : public Driver {
 public:
  MysqlDriver()
      : Driver({.family = Family::mysql,
                // MariaDB's driver and MySQL's each ignore the other's word for a forward-only cursor.
                .settings = {{"Charset", "utf8mb4"},
                             {"NO_CACHE", "1"},
                             {"FORWARDONLY", "1"},
                             {"FORWARD_CURSOR", "1"}},
                .session = {"SET time_zone = '+00:00', net_write_timeout = 3600"},
                .read_only = "SET SESSION TRANSACTION READ ONLY",
                .syntax = sql::mysql_syntax(true),
                .passing_errors = {1205},
                .is_narrow = true,
                .cancels_connection = true}) {}

  Reading reading(const Described& column, Wire text) const override {
    Reading reading = standard_reading(column, text);
    // As a struct, a zero date would pass for NULL.
    if (!is_time(reading.type)) return reading;
    return Reading::parsed(column.type_name == "timestamp" ? TypeId::timestamp : reading.type);
  }

  void order(const Reading& reading, sql::OrderedColumn& column) const override {
    // IS NULL finds some zero dates too, so they are in every range whatever we do.
    if (is_time(reading.type)) column.above_ordinary = {column.expression + " < '0001-01-01'"};
  }
};

class SqliteDriver : public Driver {
 public:
  SqliteDriver()
      : Driver(
            {.family = Family::sqlite,
             // LongNames keeps a dot in a column's label, and the pragmas undo the rest of it.
             .settings = {{"StepAPI", "1"}, {"Timeout", "100"}, {"SyncPragma", "FULL"}, {"LongNames", "1"}},
             .session = {"PRAGMA full_column_names = OFF", "PRAGMA short_column_names = ON"},
             .read_only = "PRAGMA query_only = ON",
             .syntax = sql::sqlite_syntax,
             .passing_errors = {5, 6},
             .is_narrow = true,
             .cancels_connection = true}) {}

  bool takes_braces(const Attribute& /*attribute*/) const override { return false; }

  /// The driver holds every value as a C string, and its conversions cut or null whatever does not fit. Left
  /// alone, it would also round a real to 15 digits, end text at a NUL, and take the text x'00' for a blob.
  Reading reading(const Described& column, Wire /*text*/) const override {
    const sqlite::Declaration declaration = sqlite::parse_declaration(column.type_name);
    Reading reading = {TypeId::string, Wire::bytes};
    if (declaration.kind != sqlite::Declared::nothing) reading.type = declaration.candidates.front();
    if (declaration.kind == sqlite::Declared::time)
      reading.type = sqlite::column_of("", column.type_name).field.type;
    reading.is_number = declaration.kind == sqlite::Declared::number;
    reading.expression = fmt::format(
        "CASE WHEN typeof({{0}}) = 'real' THEN {} WHEN typeof({{0}}) = 'text' AND (instr({{0}}, char(0)) OR"
        " {{0}} LIKE 'x''%') THEN CAST({{0}} AS BLOB) ELSE {{0}} END",
        reading.type.is_float() ? "printf('%!.20e', {0})" : "quote({0})");
    return reading;
  }

  void order(const Reading& reading, sql::OrderedColumn& column) const override {
    if (reading.is_number) column.above_ordinary = {column.expression + " >= ''"};
    if (!is_time(reading.type)) return;
    // Times are text, so each is filled up to one spelling.
    const auto filled = [](const std::string& time) {
      return fmt::format(
          "(replace({0}, 'T', ' ') || substr('0000-00-00 00:00:00.000000000', length({0}) + 1))",
          fmt::format("replace(rtrim({}, 'Z'), '+00:00', '')", time));
    };
    column.expression = filled(column.expression);
    column.literal = [filled, plain = column.literal](const std::string& text) {
      return filled(plain(text));
    };
  }
};

class OracleDriver : public Driver {
 public:
  OracleDriver()
      : Driver({.family = Family::oracle,
                .session = {"ALTER SESSION SET TIME_ZONE = '+00:00'",
                            "ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,'"},
                .current_schema = "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL",
                .passing_errors = {60, 1555}}) {}

  Reading reading(const Described& column, Wire text) const override {
    if (column.type_name.find("time zone") == std::string::npos) return standard_reading(column, text);
    return {.type = TypeId::timestamp, .wire = Wire::timestamp, .expression = "SYS_EXTRACT_UTC({0})"};
  }
};

}  // namespace

const Driver& driver_of(std::string_view library) {
  static const PostgresDriver postgres;
  static const MysqlDriver mysql;
  static const SqliteDriver sqlite;
  static const OracleDriver oracle;
  static const Driver db2(
      {.family = Family::db2, .current_schema = "SELECT RTRIM(CURRENT SCHEMA) FROM SYSIBM.SYSDUMMY1"});
  static const Driver snowflake({.family = Family::snowflake,
                                 .session = {"ALTER SESSION SET TIMEZONE = 'UTC'"},
                                 .current_schema = "SELECT CURRENT_SCHEMA()"});
  static const Driver other({});

  const std::pair<std::string_view, const Driver&> known[] = {
      {"psqlodbc", postgres}, {"libmaodbc", mysql}, {"libmyodbc", mysql},       {"libsqlite3odbc", sqlite},
      {"libsqora", oracle},   {"libdb2", db2},      {"libsnowflake", snowflake}};
  const std::string file = to_lower(library.substr(library.rfind('/') + 1));
  for (const auto& [prefix, driver] : known) {
    if (file.starts_with(prefix)) return driver;
  }
  return other;
}

}  // namespace inlet::odbc
