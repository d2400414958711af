#pragma once

#include <atomic>
#include <set>

#include "engine/cores.h"
#include "engine/verify/prints.h"
#include "task/sink.h"

namespace inlet::verify {

/// Which of a destination's rows stand for the source as it is now.
struct StoredChoice {
  /// If not empty, only those that are NULL in this column: the current versions of a history.
  std::string end = {};
  /// If not empty, only those with this origin_column::task, and with none of these in origin_column::file.
  std::string task = {};
  std::set<std::string, std::less<>> unread_files = {};
};

/// A destination's rows, in the columns of a shape. One that the destination lacks is NULL.
class StoredTable {
 public:
  /// One thread's part in a scan.
  class Taker {
   public:
    virtual ~Taker() = default;

    /// `rows` has the table's own columns. The views are of those of its rows that are `chosen`. The
    /// `misfits` would be too, but for a value that is not of the shape's type.
    virtual void take(Batch& rows, std::span<const uint32_t> chosen, std::span<const uint32_t> misfits,
                      ColumnViews& views) = 0;
    virtual void finish() {}
  };

  enum class Layout {
    named,
    /// Files that have the shape's columns in its order.
    headless,
    /// Pieces of files. Their first column is given as Source::file_of has it.
    bytes,
  };

  /// The sink has been inspected, and its destination exists. Completes the forms of `shape`, which outlives
  /// it, and takes the columns that are `left_out` from its values.
  StoredTable(Sink& sink, Shape& shape, StoredChoice choice, Layout layout = Layout::named);

  /// The table's own columns.
  const Schema& schema() const { return schema_; }

  /// The columns that come back in a type from which no value converts, as an array does through ODBC.
  const std::vector<std::string>& left_out() const { return left_out_; }

  /// Reads the table once more. Rows that cannot be read go to the context's findings.
  void scan(Cores& cores, const LoadContext& context, const std::function<std::unique_ptr<Taker>()>& open);
  /// Adds the chosen rows, and returns how many of the task's were not chosen for their files.
  uint64_t add_to(Prints& prints, Cores& cores, const LoadContext& context);

 private:
  /// One thread's.
  struct View {
    std::vector<uint32_t> chosen;
    std::vector<uint32_t> misfits;
    ColumnViews columns;
    std::vector<Column> made;
  };

  void choose(const Batch& batch, std::vector<uint32_t>& chosen);
  void look_at(const Batch& batch, View& view, Findings& findings);

  const Shape& shape_;
  StoredChoice choice_;
  Layout layout_;
  std::unique_ptr<Source> table_;
  Schema asked_;
  Schema schema_;
  std::vector<std::string> left_out_;
  bool is_fetched_ = true;
  /// For each of the shape's columns that is compared, its place in the table.
  std::vector<std::optional<size_t>> places_;
  std::optional<size_t> end_;
  std::optional<size_t> task_;
  std::optional<size_t> file_;
  std::atomic<uint64_t> of_unread_files_ = 0;
};

}  // namespace inlet::verify
