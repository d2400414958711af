#include "connectors/odbc/loader.h"

#include <sqlext.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "connectors/odbc/parameters.h"
#include "connectors/odbc/statement.h"

namespace inlet::odbc {
namespace {

constexpr size_t array_bytes_max = size_t{4} << 20;

class ArrayLoader : public sql::TableLoader {
 public:
  ArrayLoader(Connection& connection, std::string insert, const std::vector<sql::TableColumn>& columns)
      : connection_(connection), insert_(std::move(insert)) {
    arrays_.reserve(columns.size());
    for (const sql::TableColumn& column : columns) arrays_.emplace_back(column, connection);
    prepare();
    // SQLite's driver gives every blob of an array the length of the first.
    const auto is_binary = [](const sql::TableColumn& column) {
      return column.field.type.id == TypeId::binary;
    };
    if (connection.family() != Family::sqlite || std::ranges::none_of(columns, is_binary))
      rows_max_ = set_rows(Batch::rows_target);
  }

  void write(const Batch& batch) override {
    for (size_t i = 0; i < arrays_.size(); ++i) arrays_[i].take(batch.columns[i]);
    for (size_t first = 0, rows = 0; first < batch.rows(); first += rows) {
      // Every slot is as wide as the array's longest value.
      rows = std::min(rows_max_, batch.rows() - first);
      while (rows > 1 && rows * row_bytes(first, rows) > array_bytes_max) rows /= 2;
      send(first, rows);
    }
  }

  void finish() override {}

 private:
  void prepare() { statement_.emplace(connection_).prepare(insert_); }

  /// Returns the rows that the driver settles for.
  size_t set_rows(size_t rows) {
    SQLULEN granted = rows;
    const int result = SQLSetStmtAttr(statement_->handle(), SQL_ATTR_PARAMSET_SIZE, as_attribute(rows), 0);
    if (result == SQL_SUCCESS_WITH_INFO)
      statement_->check(SQLGetStmtAttr(statement_->handle(), SQL_ATTR_PARAMSET_SIZE, &granted, 0, nullptr));
    return SQL_SUCCEEDED(result) ? granted : 1;
  }

  size_t row_bytes(size_t first, size_t rows) const {
    size_t bytes = 0;
    for (const ParameterArray& array : arrays_) bytes += array.slot_bytes(first, rows);
    return bytes;
  }

  void send(size_t first, size_t rows) {
    // MariaDB's driver sends stray bytes for an array, if the statement has run with a single row before.
    if (std::exchange(has_sent_single_, rows == 1) && rows > 1) prepare();
    void* handle = statement_->handle();
    statuses_.assign(rows, SQL_PARAM_SUCCESS);
    if (rows_max_ > 1) {
      statement_->check(set_rows(rows) == rows ? SQL_SUCCESS : SQL_ERROR);
      statement_->check(SQLSetStmtAttr(handle, SQL_ATTR_PARAM_STATUS_PTR, statuses_.data(), 0));
    }
    for (size_t i = 0; i < arrays_.size(); ++i) arrays_[i].bind(*statement_, i, first, rows);

    // Some drivers give a result for each row, and an error only with its own.
    for (int result = statement_->call([&] { return SQLExecute(handle); }); result != SQL_NO_DATA;
         result = statement_->call([&] { return SQLMoreResults(handle); })) {
      if (result == SQL_SUCCESS_WITH_INFO) refuse_warnings();
    }
    const auto is_lost = [](uint16_t status) {
      return status == SQL_PARAM_ERROR || status == SQL_PARAM_UNUSED;
    };
    if (std::ranges::any_of(statuses_, is_lost)) statement_->check(SQL_ERROR);
  }

  /// All but a general one, which is how a trigger's notice comes.
  void refuse_warnings() {
    std::vector<Diagnostic> warnings = statement_->diagnostics();
    std::erase_if(warnings, [](const Diagnostic& record) {
      return record.state == "01000" || record.state == "00000";
    });
    if (!warnings.empty()) connection_.fail(warnings);
  }

  Connection& connection_;
  std::string insert_;
  std::vector<ParameterArray> arrays_;
  std::vector<uint16_t> statuses_;
  std::optional<Statement> statement_;
  size_t rows_max_ = 1;
  bool has_sent_single_ = false;
};

}  // namespace

std::unique_ptr<sql::TableLoader> open_loader(Connection& connection, const std::string& insert,
                                              const std::vector<sql::TableColumn>& columns) {
  return std::make_unique<ArrayLoader>(connection, insert, columns);
}

}  // namespace inlet::odbc
