#include "connectors/sqlserver/odbc_transport.h"

#include <sqlext.h>

#include <algorithm>

#include "base/text.h"
#include "columns/parse.h"
#include "connectors/odbc/statement.h"
#include "connectors/odbc/wide.h"
#include "connectors/sqlserver/connector.h"
#include "connectors/sqlserver/errors.h"
#include "connectors/sqlserver/text.h"

namespace inlet {
namespace sqlserver {
namespace {

/// The drivers' own types for `time` and `datetimeoffset`.
constexpr int odbc_time = -154;
constexpr int odbc_offset = -155;

bool names_dialect(const Attribute& attribute) {
  return equals_ignoring_case(attribute.key, "Dialect") &&
         equals_ignoring_case(trim(attribute.written), "sqlserver");
}

bool may_name_database(const Attribute& attribute) {
  return equals_ignoring_case(attribute.key, "Database") || equals_ignoring_case(attribute.key, "DSN");
}

Wire odbc_wire(int type) {
  switch (type) {
    case SQL_BIT:
    case SQL_TINYINT:
    case SQL_SMALLINT:
    case SQL_INTEGER:
    case SQL_BIGINT: return Wire::integer;
    case SQL_REAL:
    case SQL_FLOAT:
    case SQL_DOUBLE: return Wire::real;
    case SQL_DECIMAL:
    case SQL_NUMERIC: return Wire::decimal;
    case SQL_TYPE_DATE:
    case SQL_TYPE_TIMESTAMP:
    case odbc_time:
    case odbc_offset: return Wire::moment;
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY: return Wire::binary;
    default: return Wire::text;
  }
}

/// Decimals and times come as text, the one form in which every driver keeps all their digits.
class DriverTransport final : public Transport {
 public:
  DriverTransport(const odbc::Login& login, ErrorKind side, const CancelToken& cancel)
      : connection_(login, odbc::Role::destination, cancel), side_(side) {}

  void send(const std::string& batch, const CancelToken& cancel) override {
    connection_.watch(cancel);
    statement_.reset();
    statement_.emplace(connection_);
    SQLSetStmtAttr(statement_->handle(), SQL_ATTR_NOSCAN, odbc::as_attribute(SQL_NOSCAN_ON), 0);
    guarded(cancel, [&] { statement_->execute(batch); });
    is_at_first_ = true;
    has_ignored_duplicates_ = tells_of_ignored_duplicates();
    rows_changed_ = 0;
  }

  std::vector<SentColumn> next_result(const CancelToken& cancel) override {
    std::vector<SentColumn> sent;
    guarded(cancel, [&] {
      while (std::exchange(is_at_first_, false) || has_more_results()) {
        columns_ = statement_->describe();
        for (const odbc::Described& column : columns_)
          sent.push_back({odbc_wire(column.sql_type), column.digits});
        if (!sent.empty()) return;
        if (SQLLEN count = -1; SQL_SUCCEEDED(SQLRowCount(statement_->handle(), &count)) && count >= 0)
          rows_changed_ = count;
      }
    });
    texts_.resize(sent.size());
    return sent;
  }

  Fetched fetch(std::span<Cell> cells, const CancelToken& cancel) override {
    Fetched fetched = Fetched::end;
    guarded(cancel, [&] {
      if (statement_->call([&] { return SQLFetch(statement_->handle()); }) == SQL_NO_DATA) return;
      fetched = Fetched::row;
      for (size_t i = 0; i < cells.size(); ++i) {
        if (!read_cell(i, cells[i])) fetched = Fetched::garbled_row;
      }
    });
    return fetched;
  }

  uint64_t rows_changed() const override { return rows_changed_; }
  bool has_ignored_duplicates() const override { return has_ignored_duplicates_; }

 private:
  /// Gives a server's error its own number and advice.
  template <class Work>
  void guarded(const CancelToken& cancel, const Work& work) {
    connection_.watch(cancel);
    try {
      work();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::destination && error.kind() != ErrorKind::data) throw;
      for (const odbc::Diagnostic& diagnostic : statement_->diagnostics()) {
        if (diagnostic.native > 0 && !diagnostic.state.starts_with("01"))
          throw server_error(diagnostic.native, connection_.login().scrub(diagnostic.message), side_);
      }
      throw;
    }
  }

  bool has_more_results() {
    const int result = statement_->call([&] { return SQLMoreResults(statement_->handle()); });
    has_ignored_duplicates_ |= tells_of_ignored_duplicates();
    return result != SQL_NO_DATA;
  }

  /// Of the last call.
  bool tells_of_ignored_duplicates() const {
    return std::ranges::count(statement_->diagnostics(), ignored_duplicate, &odbc::Diagnostic::native) > 0;
  }

  /// Into `raw_`. False for NULL.
  bool read_data(size_t index, SQLSMALLINT type) {
    const size_t terminator = type == SQL_C_WCHAR ? 2 : type == SQL_C_CHAR ? 1 : 0;
    raw_.clear();
    for (size_t room = 256;; room *= 4) {
      const size_t start = raw_.size();
      SQLLEN length = 0;
      statement_->check(SQLGetData(statement_->handle(), static_cast<SQLUSMALLINT>(index + 1), type,
                                   raw_.extend(room + terminator), static_cast<SQLLEN>(room + terminator),
                                   &length));
      if (length == SQL_NULL_DATA) return false;
      const bool is_last = length != SQL_NO_TOTAL && static_cast<size_t>(length) <= room;
      raw_.resize(start + (is_last ? length : room));
      if (is_last) return true;
    }
  }

  /// False for text that is not Unicode.
  bool read_cell(size_t index, Cell& cell) {
    constexpr SQLSMALLINT c_types[] = {SQL_C_SBIGINT, SQL_C_DOUBLE, SQL_C_CHAR,
                                       SQL_C_CHAR,    SQL_C_WCHAR,  SQL_C_BINARY};
    const odbc::Described& column = columns_[index];
    const Wire wire = odbc_wire(column.sql_type);
    cell.is_null = !read_data(index, c_types[static_cast<size_t>(wire)]);
    if (cell.is_null) return true;
    Buffer& text = texts_[index];
    text.clear();
    bool is_whole = true;
    switch (wire) {
      case Wire::integer: cell.number = load<int64_t>(raw_.data()); break;
      case Wire::real: cell.real = load<double>(raw_.data()); break;
      case Wire::decimal:
      case Wire::moment: cell.number = parse_number(column); break;
      case Wire::text: is_whole = odbc::append_narrowed(text, raw_.view()); break;
      case Wire::binary: std::swap(text, raw_); break;
    }
    if (column.sql_type == SQL_GUID) to_lower(text.view()).copy(text.data(), text.size());
    cell.bytes = text.view();
    return is_whole;
  }

  Int128 parse_number(const odbc::Described& column) const {
    const std::string_view text = raw_.view();
    if (odbc_wire(column.sql_type) == Wire::decimal) {
      if (Int128 unscaled = 0; parse_decimal(text, Type::precision_max, column.digits, unscaled))
        return unscaled;
    } else if (column.sql_type == odbc_time) {
      if (const std::optional<int64_t> ticks = parse_clock(text)) return *ticks;
    } else {
      // FreeTDS does not pad the year.
      const std::string zeros(4 - std::min<size_t>(text.find('-'), 4), '0');
      if (const std::optional<ParsedTicks> parsed = parse_ticks(zeros + std::string(text)))
        return parsed->ticks;
    }
    throw Error(ErrorKind::unsupported,
                fmt::format("the ODBC driver gave {} for column {}", quote(text), quote(column.name)),
                "use Microsoft's driver, or sqlserver://");
  }

  odbc::Connection connection_;
  ErrorKind side_;
  std::optional<odbc::Statement> statement_;
  bool is_at_first_ = false;
  std::vector<odbc::Described> columns_;
  Buffer raw_;
  std::vector<Buffer> texts_;
  uint64_t rows_changed_ = 0;
  bool has_ignored_duplicates_ = false;
};

}  // namespace

odbc::Login odbc_login_of(const Endpoint& endpoint) {
  Endpoint plain = endpoint;
  const std::vector<Attribute> attributes =
      parse_odbc_string(std::string_view(endpoint.location).substr(odbc_prefix.size()));
  for (const Attribute& attribute : attributes) {
    if (!names_dialect(attribute)) continue;
    const size_t start = attribute.key.data() - endpoint.location.data();
    plain.location.erase(start, endpoint.location.find(';', start) - start);
    break;
  }
  if (!endpoint.database.empty() && std::ranges::none_of(attributes, may_name_database)) {
    plain.location +=
        (plain.location.ends_with(';') ? "Database=" : ";Database=") + quote_odbc_value(endpoint.database);
  }
  OptionReader none({});
  return {plain, none};
}

std::unique_ptr<Transport> connect_through_odbc(const odbc::Login& login, ErrorKind side,
                                                const CancelToken& cancel) {
  try {
    return std::make_unique<DriverTransport>(login, side, cancel);
  } catch (const odbc::LoginFailure& failure) {
    for (const odbc::Diagnostic& diagnostic : failure.diagnostics) {
      if (is_login_refusal(diagnostic.native))
        refuse_login(diagnostic.native, login.scrub(diagnostic.message));
    }
    throw;
  }
}

}  // namespace sqlserver

bool is_sqlserver_through_odbc(std::string_view location) {
  return location.starts_with(odbc_prefix) &&
         std::ranges::any_of(parse_odbc_string(location.substr(odbc_prefix.size())),
                             sqlserver::names_dialect);
}

}  // namespace inlet
