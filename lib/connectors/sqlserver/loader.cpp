#include "connectors/sqlserver/loader.h"

#include <algorithm>

#include "base/text.h"
#include "columns/format.h"
#include "connectors/sql/layout.h"
#include "connectors/sqlserver/catalog.h"
#include "connectors/sqlserver/columns.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

/// The server takes 1,000 rows in a VALUES, and compiles fewer much faster.
constexpr size_t inserted_rows_max = 250;
constexpr size_t inserted_bytes_max = 256 << 10;
/// Less is inserted sooner than a bulk copy starts.
constexpr size_t copied_bytes_min = 16 << 10;
/// db-lib counts a copy's rows in 32 bits.
constexpr uint64_t copied_rows_max = 1'000'000'000;

std::string constant_of(const Column& column, size_t row) {
  if (column.is_null(row)) return "NULL";
  const Type& type = column.type();
  switch (type.id) {
    case TypeId::boolean: return column.value<uint8_t>(row) == 0 ? "0" : "1";
    case TypeId::float32: return fmt::format("{:.16e}", double{column.value<float>(row)});
    case TypeId::float64: return fmt::format("{:.16e}", column.value<double>(row));
    case TypeId::string: return quote_text(column.bytes(row));
    case TypeId::binary: return quote_bytes(column.bytes(row));
    case TypeId::date:
    case TypeId::timestamp:
    case TypeId::timestamp_ntz:
      return fmt::format("CAST('{}' AS {})", replace_all(inlet::text_of(column, row), "Z", " +00:00"),
                         plain_type(type).declared());
    default: return inlet::text_of(column, row);
  }
}

/// Whether bulk copy can send values of the field's type to a column of this one.
bool takes_copies(const ColumnType& type) {
  constexpr std::string_view others[] = {"tinyint", "numeric", "nchar", "binary"};
  return type.name == plain_type(type.type()).name || std::ranges::count(others, type.name) > 0;
}

class Loader final : public sql::TableLoader {
 public:
  Loader(Connection& connection, const Dialect& dialect, TableName table,
         std::vector<sql::TableColumn> columns, bool copies_in_bulk, const CancelToken& cancel)
      : connection_(connection),
        dialect_(dialect),
        table_(std::move(table)),
        columns_(std::move(columns)),
        copies_in_bulk_(copies_in_bulk),
        cancel_(cancel) {
    for (const sql::TableColumn& column : columns_) types_.push_back(ColumnType::parse(column.type));
    insert_ = dialect.insert_into(table_, dialect.name_list(columns_));
  }

  void write(const Batch& batch) override {
    if (batch.rows() == 0) return;
    if (copied_ == 0 && (!copies_in_bulk_ || batch.byte_size() < copied_bytes_min)) return insert(batch);
    if (copied_ == 0) start_copy();
    connection_.copy(batch, cancel_);
    copied_ += batch.rows();
    if (copied_ >= copied_rows_max) finish();
  }

  void finish() override {
    if (copied_ == 0) return;
    const uint64_t stored = connection_.finish_copy(cancel_);
    if (stored != copied_) {
      throw Error(ErrorKind::destination,
                  fmt::format("SQL Server stored {} of {}", stored, count_of(copied_, "row")),
                  "look for an index of the table that has IGNORE_DUP_KEY");
    }
    copied_ = 0;
    if (!carrier_) return;
    std::vector<std::string> values;
    values.reserve(columns_.size());
    for (size_t i = 0; i < columns_.size(); ++i)
      values.push_back(fitted(i, quote_name(columns_[i].field.name)));
    run(fmt::format("{} SELECT {} FROM {}", insert_, join(values, ", "), quote_table(*carrier_)));
    run(dialect_.drop_table(*carrier_, true));
    carrier_.reset();
  }

 private:
  void run(const std::string& statement) { connection_.change_rows(dialect_.completed(statement), cancel_); }

  /// A sql_variant takes no value of a `max` type.
  std::string fitted(size_t column, const std::string& value) const {
    return types_[column].name == "sql_variant" ? fmt::format("CAST({} AS nvarchar(4000))", value) : value;
  }

  void insert(const Batch& batch) {
    std::string tuples;
    for (size_t row = 0, count = 0; row < batch.rows(); ++row) {
      tuples += count == 0 ? "(" : "),\n(";
      for (size_t i = 0; i < columns_.size(); ++i)
        tuples += (i == 0 ? "" : ", ") + fitted(i, constant_of(batch.columns[i], row));
      if (++count < inserted_rows_max && tuples.size() < inserted_bytes_max && row + 1 < batch.rows())
        continue;
      run(fmt::format("{} VALUES {})", insert_, std::exchange(tuples, {})));
      count = 0;
    }
  }

  /// Bulk copy fills every column in order, numbers an identity itself, and passes by constraints and
  /// triggers.
  bool copies_directly() {
    if (!std::ranges::all_of(types_, takes_copies)) return false;
    // It was made for these columns.
    if (table_.table.starts_with('#')) return true;
    const Object table = require_object(connection_, table_, cancel_);
    const auto is_loaded = [](const CatalogColumn& own, const sql::TableColumn& loaded) {
      return own.name == loaded.field.name && !own.is_identity;
    };
    return std::ranges::equal(fetch_columns(connection_, table, cancel_), columns_, is_loaded) &&
           connection_
               .run(fmt::format("SELECT 1 FROM sys.objects WHERE parent_object_id = {} AND type IN ('C', "
                                "'F', 'TR', 'TA')",
                                table.id),
                    cancel_)
               .empty();
  }

  void start_copy() {
    if (!copies_directly()) {
      sql::NewTable table{*dialect_.temporary_name(sql::unique_name()), {}};
      for (const sql::TableColumn& column : columns_)
        table.columns.push_back(table_column(column.field.name, plain_type(column.field.type), 0));
      run(dialect_.create_table(table).at(0));
      carrier_ = table.name;
    }
    INLET_CHECK(connection_.start_copy(quote_table(carrier_.value_or(table_)), cancel_));
  }

  Connection& connection_;
  const Dialect& dialect_;
  TableName table_;
  std::vector<sql::TableColumn> columns_;
  bool copies_in_bulk_;
  const CancelToken& cancel_;
  std::vector<ColumnType> types_;
  std::string insert_;
  /// A temporary table that takes the copy in place of one that cannot.
  std::optional<TableName> carrier_;
  /// By the copy that is under way.
  uint64_t copied_ = 0;
};

}  // namespace

bool try_bulk_copy(Connection& connection, const CancelToken& cancel) {
  const std::string table = "#_inlet_probe";
  connection.run(fmt::format("CREATE TABLE {} (n int)", table), cancel);
  bool works = connection.start_copy(table, cancel);
  if (works) {
    Batch row(Schema{{"n", TypeId::int32}});
    row.columns[0].append(int32_t{1});
    connection.copy(row, cancel);
    works = connection.finish_copy(cancel) == 1;
  }
  connection.run("DROP TABLE " + table, cancel);
  return works;
}

std::unique_ptr<sql::TableLoader> make_loader(Connection& connection, const Dialect& dialect,
                                              const TableName& table, std::vector<sql::TableColumn> columns,
                                              bool copies_in_bulk, const CancelToken& cancel) {
  return std::make_unique<Loader>(connection, dialect, table, std::move(columns), copies_in_bulk, cancel);
}

}  // namespace inlet::sqlserver
