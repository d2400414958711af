#pragma once

#include <optional>

#include "formats/format.h"
#include "formats/records/text_file.h"

// What CSV and JSON share: files of records whose types, and whose boundaries, have to be found out.
namespace inlet {

constexpr size_t columns_max = 20'480;

/// What the head of a file tells.
struct Layout {
  enum class Starts {
    /// Records can be found only by reading from the first.
    in_order,
    /// Syntax::seek_record is always right.
    certain,
    /// It may be wrong, so each split is checked against the one before it.
    guessed,
  };

  Starts starts = Starts::in_order;
  /// Adds the file to those that the syntax knows. Calls never overlap, and come in the order of the files.
  std::function<void()> keep;
};

/// What one stretch of records showed.
struct Survey {
  uint64_t rows = 0;
  /// Adds it to what the syntax knows. Calls never overlap, and come in the order of the records.
  std::function<void()> keep;
};

/// Where a reader reports what did not arrive exactly. Either call may throw, Replan too.
class Faults {
 public:
  virtual ~Faults() = default;

  /// `offset` gives the row its `where`, and never falls from one call to the next.
  virtual void reject(uint64_t offset, BadRow row) = 0;
  /// As Findings::changed and Findings::warn.
  virtual void changed(std::string_view column, std::string_view what, uint64_t count) = 0;
  virtual void warn(std::string message) = 0;
  /// As Findings::tally, with the file as the example.
  virtual void tally(std::string_view what, uint64_t rows) = 0;

  /// The reader adds the offset of each row that it leaves in a batch, for faults that are found later.
  std::vector<uint64_t> row_starts;
};

/// One format's way to read records. Files are known by their index. A window is at the start of a record
/// unless it says otherwise, and is read to its limit. The const members are thread-safe.
class Syntax {
 public:
  virtual ~Syntax() = default;

  /// As FileTable::follow. It comes before every other call.
  virtual void follow(const SchemaRules& /*rules*/) {}

  /// Consumes what precedes the first record. Called once for each file, on several threads. A load may have
  /// 100,000 tiny files, so this and `open` must take only a few microseconds for one.
  virtual Layout read_head(Window& window) = 0;

  /// From anywhere, moves to the next start of a record. Returns false if it cannot tell.
  virtual bool seek_record(size_t file, Window& window) const = 0;
  /// Consumes records, for a file whose starts are guessed.
  virtual void skip(size_t file, Window& window) const = 0;

  /// Looks at the values of good records, and passes over the others. Of many files, only some are surveyed
  /// before the first scan.
  virtual Survey survey(size_t file, Window& window) = 0;
  /// Fixes the columns from the surveys kept so far. `is_final` if those covered everything.
  virtual Schema resolve(const Schema& known, bool is_final) = 0;
  /// Whether records that were not surveyed could change those columns.
  virtual bool may_widen() const { return true; }

  /// The reader throws Replan at a value that would have changed the schema, unless that was final.
  virtual std::unique_ptr<BatchReader> open(size_t file, Window& window, Faults& faults) const = 0;
};

/// Takes the option `encoding`. Types are first guessed from the start of each file, or of some among
/// many, and after a Replan from everything. Replan is thrown for that at most once, and at most once for a
/// wrongly guessed start.
std::unique_ptr<FileTable> open_record_table(std::unique_ptr<Syntax> syntax, std::vector<InputFile> files,
                                             OptionReader& options, const CancelToken& cancel);

/// The row at fault for bytes that are not UTF-8.
BadRow invalid_utf8(std::string_view record);

}  // namespace inlet
