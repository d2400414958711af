#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "engine/row_set.h"

// Comparing a source with its destination; see lib/README.md.
namespace inlet::verify {

/// What a destination may do to a text without changing its meaning.
enum class Spelling {
  exact,
  /// Case, and spaces at either end.
  folded,
  /// Spaces at the end.
  unpadded,
  number,
  json,
  /// It stores Shape::null_text as NULL.
  nullified,
};

/// By a database's own type, as in Field::declared.
Spelling spelling_of(const std::string& declared);

/// How the rows of one table are compared. The numbers are places in `columns`.
struct Shape {
  struct Form {
    /// The destination gives the column back as text only.
    bool as_text = false;
    Spelling spelling = Spelling::exact;
  };

  /// In the types that a load gives the destination.
  Schema columns;
  /// One for each column.
  std::vector<Form> forms;
  /// Empty if only all of a row's values tell it apart.
  std::vector<size_t> key = {};
  /// The other columns that are compared.
  std::vector<size_t> values = {};
  /// Only a key's last row counts: the one with the highest `order`, and of those the last that was read.
  bool merges = false;
  std::vector<size_t> order = {};
  /// Set if a key's row is added again whenever this column rises.
  std::optional<size_t> stamp = {};
  std::string null_text = {};

  /// The columns that name a row to the user: its key, or else the first few that are neither nested nor
  /// binary.
  std::vector<size_t> shown() const;
  /// Their fields, as `fingerprint` leaves them.
  Schema shown_fields() const;
};

using ColumnViews = std::vector<const Column*>;

/// Hashes rows a column at a time. The hashes never outlive the process. Not thread-safe.
class Fingerprinter {
 public:
  /// `shape` outlives it.
  explicit Fingerprinter(const Shape& shape) : shape_(shape) {}

  /// Takes the shape's columns, and points those that are compared as text at their text, which lasts until
  /// the next call.
  void fingerprint(ColumnViews& columns, size_t rows);

  /// Without a key these two are the same.
  std::span<const uint64_t> keys() const { return shape_.key.empty() ? values_ : keys_; }
  /// Of the whole rows.
  std::span<const uint64_t> values() const { return values_; }
  RowHash hash(size_t row) const { return {keys()[row], values_[row]}; }

 private:
  void add_columns(const std::vector<size_t>& places, const ColumnViews& columns, std::vector<uint64_t>& to);

  const Shape& shape_;
  std::vector<uint64_t> keys_;
  std::vector<uint64_t> values_;
  std::vector<Column> texts_;
};

}  // namespace inlet::verify
