#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/sql/ordered_column.h"
#include "connectors/sqlite/relation.h"
#include "connectors/sqlite/values.h"
#include "task/watermark.h"

namespace inlet::sqlite {

/// The order of one column: as numbers, as times or as text in its collation. A value of another kind, a
/// stray, has no place in that order, so it is in every range.
class ColumnOrder : public Watermarks {
 public:
  /// For column `index` of `count`. Throws a config error if it cannot be a watermark. The relation
  /// outlives it.
  ColumnOrder(const Relation& relation, size_t index, size_t count, Field field, Declared declared);

  WatermarkProbe probe(const std::optional<std::string>& after, uint64_t step_rows,
                       const LoadContext& context) override;
  int compare(const std::string& a, const std::string& b) override;

  /// Whether the range may be only a step, with more rows above it.
  bool may_be_step(const WatermarkRange& range) const;
  /// Selects the range's rows, each with its Zone last.
  Statement select(const WatermarkRange& range) const;

 private:
  enum class Kind { number, time, text };

  Kind choose_kind(Declared declared) const;
  std::string fetch_collation() const;
  /// Its literals are parameters, whose values it adds to `values`.
  sql::OrderedColumn ordered(std::vector<std::string>& values) const;
  Statement prepare(const std::string& statement, const std::vector<std::string>& values) const;
  int64_t parse_time(const std::string& text) const;
  std::optional<std::string> first_value(Statement statement) const;
  std::optional<std::string> fetch_highest(const std::string& condition) const;
  /// A condition that an index can serve, and that every time from `text` on meets.
  std::string times_from(const std::string& text) const;
  /// Whether the rows come straight from one index on the column.
  bool has_index() const;
  bool has_stray_time() const;
  std::optional<std::string> fetch_step(const std::optional<std::string>& after, const std::string& high,
                                        uint64_t step_rows) const;

  Database& database_;
  std::string with_rows_;
  std::string column_;
  Field field_;
  Kind kind_;
  /// What is compared.
  std::string expression_;
  std::string collation_ = "BINARY";
};

}  // namespace inlet::sqlite
