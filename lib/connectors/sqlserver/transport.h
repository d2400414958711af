#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancel.h"
#include "columns/batch.h"

// What the T-SQL needs of a client library. FreeTDS's db-lib is one, and any ODBC driver another.
namespace inlet::sqlserver {

constexpr int64_t ticks_per_micro = 10;
constexpr int64_t ticks_per_second = 10'000'000;
constexpr int64_t ticks_per_day = 86'400 * ticks_per_second;

/// The forms in which a transport hands over values.
enum class Wire : uint8_t {
  integer,
  real,
  /// Unscaled. Money has the scale 4.
  decimal,
  /// Ticks of 100 ns since 1970, in UTC if it has an offset; for a time, since midnight. A `datetime` is
  /// rounded to milliseconds, as the server shows it.
  moment,
  /// UTF-8. A uniqueidentifier is text in lower case.
  text,
  binary,
};

struct SentColumn {
  Wire wire = Wire::binary;
  int scale = 0;
};

struct Cell {
  Int128 number = 0;
  double real = 0;
  /// Valid until the next row.
  std::string_view bytes = {};
  bool is_null = false;
};

enum class Fetched : uint8_t {
  end,
  row,
  /// A row with text that is not Unicode, and so did not arrive exactly.
  garbled_row,
};

/// Rows on their way into all the columns of one table, whose types are their fields' own.
class BulkCopy {
 public:
  virtual ~BulkCopy() = default;

  virtual void write(const Batch& batch, const CancelToken& cancel) = 0;
  /// Gives the number of rows that the server stored.
  virtual uint64_t finish(const CancelToken& cancel) = 0;
};

/// One session, used by one thread at a time. Each call throws the server's first error, or the token's.
/// After that, or with a batch's results unread, it is only destroyed.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual void send(const std::string& batch, const CancelToken& cancel) = 0;
  /// The columns of the batch's next result that has any. None at its end.
  virtual std::vector<SentColumn> next_result(const CancelToken& cancel) = 0;
  /// There is a cell for each column.
  virtual Fetched fetch(std::span<Cell> cells, const CancelToken& cancel) = 0;
  /// By the batch's last statement that gave a count.
  virtual uint64_t rows_changed() const = 0;

  /// Whether the server has said during the batch that IGNORE_DUP_KEY left out a row.
  virtual bool has_ignored_duplicates() const = 0;
  /// Null if the library has none. The table's name is quoted.
  virtual std::unique_ptr<BulkCopy> start_bulk_copy(const std::string& /*table*/,
                                                    const CancelToken& /*cancel*/) {
    return nullptr;
  }
};

}  // namespace inlet::sqlserver
