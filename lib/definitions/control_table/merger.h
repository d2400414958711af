#pragma once

#include <map>
#include <string>
#include <vector>

#include "definitions/control_table/edit.h"

namespace inlet::control_table {

struct ImportRules {
  /// The file may overwrite any row that it matches, and delete rows.
  bool replaces = false;
  /// The file's Ids are dropped.
  bool renumbers = false;
};

/// Matches incoming rows with those that the tables had. Works as an Edit does.
class Merger {
 public:
  Merger(Tables& tables, ImportRules rules, Outcome& outcome);

  /// Null where one was removed.
  std::vector<Cells>& rows(Role role) { return rows_of(tables_, role); }
  void insert(const GivenRow& given);
  void remove(Role role, size_t index);
  /// A row that its script's own condition left out.
  void pass_over() { ++kept_; }
  void warn(std::string message) { outcome_.warnings.push_back(std::move(message)); }
  /// Says what was left as it was.
  void finish();

 private:
  void insert_numbered(Cells row, int64_t id);

  Tables& tables_;
  ImportRules rules_;
  Outcome& outcome_;
  size_t old_rows_;
  size_t old_connections_;
  std::map<int64_t, size_t> by_id_;
  /// The old rows that nothing has matched yet.
  std::multimap<std::string, size_t> by_identity_;
  size_t kept_ = 0;
  size_t differing_ = 0;
  size_t undeleted_ = 0;
};

}  // namespace inlet::control_table
