#include <sqlite3.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/sql/naming.h"
#include "connectors/sqlite/connector.h"
#include "connectors/sqlite/dialect.h"
#include "connectors/sqlite/relation.h"
#include "connectors/sqlite/values.h"
#include "connectors/sqlite/watermarks.h"

namespace inlet {
namespace sqlite {
namespace {

/// What is known of a column's type.
struct Guess {
  /// Drops the candidates that cannot hold `value`.
  void narrow(const Value& value) {
    if (value.kind == Value::Class::null) return;
    has_values = true;
    for (auto trial = trials.begin(); trial != trials.end();) {
      const bool fits = append_guessed(*trial, value) != Fit::none;
      trial->clear();
      trial = fits ? trial + 1 : trials.erase(trial);
    }
  }

  Type type() const {
    return declared == Declared::nothing && !has_values ? TypeId::string : trials.front().type();
  }

  Declared declared;
  /// An empty column of each type that is still a candidate.
  std::vector<Column> trials = {};
  bool has_values = false;
  /// The caller gave the type.
  bool is_binding = false;
};

class SqliteSource : public Source {
 public:
  SqliteSource(const Endpoint& endpoint, const CancelToken& cancel)
      : cancel_(cancel), file_(endpoint, cancel), relation_(file_, endpoint) {}

  SourceIdentity identity() const override { return relation_.identity(); }

  void rule_out_replan() override { replans_left_ = 0; }

  Schema fetch_schema(const Schema& known) override {
    end_scan();
    const std::vector<DeclaredColumn> columns = relation_.fetch_columns();
    if (columns != columns_) start_guessing(columns);
    for (size_t i = 0; i < schema_.size(); ++i) {
      const std::optional<size_t> given = find_field(known, schema_[i].name);
      guesses_[i].is_binding = given && !known[*given].type.is_nested();
      if (guesses_[i].is_binding) schema_[i].type = known[*given].type;
    }
    if (has_guesses() && !is_surveyed_) survey(replans_left_ > 0 ? sample_rows : INT64_MAX);
    for (size_t i = 0; i < schema_.size(); ++i) {
      if (!guesses_[i].is_binding) schema_[i].type = guesses_[i].type();
    }
    return schema_;
  }

  std::vector<std::string> fetch_key() override { return sql::names_at(schema_, key_); }

  std::unique_ptr<Watermarks> watermarks(const std::string& column) override { return order_of(column); }

  ScanPlan plan(const ScanRequest& request) override {
    end_scan();
    range_ = request.range;
    // The transaction takes its snapshot at its first read, which is this one.
    file_.database.execute("BEGIN");
    if (relation_.fetch_columns() != columns_) {
      if (replans_left_-- > 0) throw Replan();
      throw sql::changing_columns(identity());
    }
    // The first step's commit fixes the types for the rows of all the others.
    if (range_ && !is_surveyed_ && has_guesses() && order_of(range_->column)->may_be_step(*range_)) {
      survey(INT64_MAX);
      throw Replan();
    }
    return {{Json::object()}};
  }

  std::unique_ptr<BatchReader> open(const Json& /*split*/, const LoadContext& context) override {
    return std::make_unique<Reader>(*this, range_ ? order_of(range_->column)->select(*range_) : select_all(),
                                    context);
  }

  void end_scan() override {
    if (sqlite3_get_autocommit(file_.database.handle()) == 0) file_.database.execute("ROLLBACK");
  }

 private:
  static constexpr int64_t sample_rows = 1000;

  class Reader : public BatchReader {
   public:
    Reader(SqliteSource& source, Statement rows, const LoadContext& context)
        : source_(source), rows_(std::move(rows)), context_(context) {
      source_.file_.database.watch(context_.cancel);
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() override { source_.file_.database.watch(source_.cancel_); }

    bool read(Batch& batch) override {
      if (ended_) return false;
      context_.cancel.check();
      for (size_t rows = 0, bytes = 0; rows < Batch::rows_target && bytes < Batch::bytes_target; ++rows) {
        ended_ = !rows_.step();
        if (ended_) break;
        bytes += append_row(batch);
      }
      return true;
    }

   private:
    /// Returns the size of the row's text and blobs.
    size_t append_row(Batch& batch) {
      const size_t row = batch.rows();
      const size_t count = source_.schema_.size();
      size_t bytes = 0;
      cut_.clear();
      for (size_t i = 0; i < count; ++i) {
        const Value value = Value::of(rows_, i);
        Column& column = batch.columns[i];
        const Fit fit =
            source_.guesses_[i].is_binding ? append_converted(column, value) : append_guessed(column, value);
        if (fit == Fit::none) {
          batch.truncate(row);
          source_.handle_misfit(rows_, i, context_.findings);
          return bytes;
        }
        if (fit == Fit::cut) cut_.push_back(i);
        bytes += value.bytes.size();
      }
      if (source_.range_) batch.columns[count].append(static_cast<int8_t>(rows_.integer(count)));
      for (const size_t i : cut_) context_.findings.changed(source_.schema_[i].name, change::digits_cut);
      return bytes;
    }

    SqliteSource& source_;
    Statement rows_;
    LoadContext context_;
    std::vector<size_t> cut_;
    bool ended_ = false;
  };

  void start_guessing(const std::vector<DeclaredColumn>& columns) {
    columns_ = columns;
    is_surveyed_ = false;
    guesses_.clear();
    std::vector<std::string> names;
    for (const DeclaredColumn& column : columns) {
      const Declaration declaration = parse_declaration(column.type);
      Guess& guess = guesses_.emplace_back(Guess{declaration.kind});
      for (const Type& type : declaration.candidates) guess.trials.emplace_back(type);
      names.push_back(column.name);
    }
    key_.clear();
    for (const std::string& name : relation_.fetch_key()) {
      const auto found = std::ranges::find(names, name);
      if (found != names.end()) key_.push_back(found - names.begin());
    }
    schema_.clear();
    for (std::string& name : distinct_names(std::move(names))) schema_.push_back({std::move(name), {}});
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i].type.empty()) schema_[i].declared = std::string(declared_prefix) + columns[i].type;
    }
  }

  bool has_guesses() const { return !std::ranges::all_of(guesses_, &Guess::is_binding); }

  Statement select_all() {
    return file_.database.prepare(relation_.with_rows(schema_.size()) + " SELECT * FROM inlet_rows");
  }

  /// Narrows the guesses by the first `rows_max` rows.
  void survey(int64_t rows_max) {
    Statement rows = select_all();
    int64_t count = 0;
    for (; count < rows_max && rows.step(); ++count) narrow_guesses(rows);
    is_surveyed_ = count < rows_max;
  }

  void narrow_guesses(const Statement& row) {
    for (size_t i = 0; i < guesses_.size(); ++i) guesses_[i].narrow(Value::of(row, i));
  }

  /// Throws Replan with better guesses if it may, and else rejects the row.
  void handle_misfit(const Statement& row, size_t column, Findings& findings) {
    if (!guesses_[column].is_binding && replans_left_ > 0) {
      --replans_left_;
      narrow_guesses(row);
      survey(INT64_MAX);
      throw Replan();
    }
    sql::RowText text{names_of(schema_), {}};
    for (size_t i = 0; i < schema_.size(); ++i) text.values.push_back(Value::of(row, i).to_text());
    findings.reject(
        text.bad_row(key_, column, "does not fit type " + to_string(schema_[column].type),
                     "correct the value, or load into a new table, whose column will be wide enough"));
  }

  std::unique_ptr<ColumnOrder> order_of(const std::string& column) const {
    const size_t index = require_field(schema_, column, "watermark column");
    return std::make_unique<ColumnOrder>(relation_, index, schema_.size(), schema_[index],
                                         guesses_[index].declared);
  }

  const CancelToken& cancel_;
  File file_;
  Relation relation_;
  std::vector<DeclaredColumn> columns_;
  std::vector<Guess> guesses_;
  Schema schema_;
  std::vector<size_t> key_;
  /// The guesses have seen every row.
  bool is_surveyed_ = false;
  int replans_left_ = 2;
  std::optional<WatermarkRange> range_;
};

}  // namespace
}  // namespace sqlite

std::vector<TableName> fetch_sqlite_tables(const Endpoint& database, const CancelToken& cancel) {
  return sqlite::File(database, cancel).fetch_tables();
}

std::unique_ptr<Source> open_sqlite_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<sqlite::SqliteSource>(source, cancel);
}

}  // namespace inlet
