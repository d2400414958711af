#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "connectors/sql/destination.h"

namespace inlet::sqlserver {

/// Each session has its own, which knows the identity columns of the tables that the session has described.
class Dialect : public sql::SinkDialect {
 public:
  /// `code_page_of` is given a collation.
  explicit Dialect(std::function<int(const std::string&)> code_page_of);

  /// The column is empty if the table has none.
  void note_identity(const TableName& table, const std::string& column);
  /// A statement, with what must follow it if it starts with `insert_into`.
  std::string completed(const std::string& statement) const;

  sql::TableColumn column_for(const Field& field, bool is_key) const override;
  std::string quote(std::string_view name) const override;
  std::optional<TableName> temporary_name(const std::string& table) const override;
  std::vector<std::string> create_table(const sql::NewTable& wanted) const override;
  std::vector<std::string> reshape_table(const sql::TableDescription& table,
                                         const std::vector<sql::TableColumn>& columns) const override;
  std::vector<TableName> fetch_cascades(sql::SinkSession& session, const TableName& table) const override;
  std::string select_any_row(const TableName& table) const override;
  std::string insert_into(const TableName& table, const std::string& columns) const override;
  std::string same_value(const sql::TableColumn& column, const std::string& left,
                         const std::string& right) const override;
  std::optional<std::string> exact_key(const sql::TableColumn& column,
                                       const std::string& value) const override;
  std::string update_joined(const sql::Join& join,
                            const std::vector<std::pair<std::string, std::string>>& values) const override;

 private:
  std::function<int(const std::string&)> code_page_of_;
  /// Quoted, by their tables' quoted names.
  std::map<std::string, std::string> identities_;
};

}  // namespace inlet::sqlserver
