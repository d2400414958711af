#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connections/attributes.h"
#include "connectors/odbc/types.h"
#include "connectors/sql/ordered_column.h"
#include "connectors/sql/statement.h"

namespace inlet::odbc {

enum class Family : uint8_t { other, postgres, mysql, sqlite, oracle, db2, snowflake };

/// What ODBC cannot ask a driver, and where one strays from the standard. The defaults assume nothing more
/// than the standard.
class Driver {
 public:
  struct Traits {
    Family family = Family::other;
    /// Added to a connection string that lacks the key.
    std::vector<std::pair<std::string, std::string>> settings = {};
    /// Statements that start each session, and one more for a source's.
    std::vector<std::string> session = {};
    std::string read_only = {};
    /// A query for the default schema, and one for the schema and name of each table not to be listed.
    std::string current_schema = {};
    std::string hidden_tables = {};
    sql::Syntax syntax = {};
    /// Native error codes after which the same request may succeed.
    std::vector<int> passing_errors = {};
    /// Text travels as UTF-8 through the narrow functions.
    bool is_narrow = false;
    /// SQLCancel stops whatever the connection is doing, and frees its own statement's result with no lock.
    /// So it is given an idle statement.
    bool cancels_connection = false;
    /// SQLSetPos and SQLGetData are known to read again a bound value in a block of rows.
    bool rereads_in_block = false;
  };

  explicit Driver(Traits of_driver) : traits(std::move(of_driver)) {}
  virtual ~Driver() = default;

  /// Whether the driver understands braces around this value.
  virtual bool takes_braces(const Attribute& /*attribute*/) const { return true; }
  /// A way to read the column that loses nothing.
  virtual Reading reading(const Described& column, Wire text) const { return standard_reading(column, text); }
  /// Tells a watermark or partition column of the values that have no place in its order.
  virtual void order(const Reading& /*reading*/, sql::OrderedColumn& /*column*/) const {}

  const Traits traits;
};

/// The driver whose shared library this is, known by the file's name.
const Driver& driver_of(std::string_view library);

}  // namespace inlet::odbc
