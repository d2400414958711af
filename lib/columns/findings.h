#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancel.h"

namespace inlet {

/// The ways in which an ordinary value may change because Delta has no form for it.
namespace change {
constexpr std::string_view infinite_date = "infinite date clamped to year 1 or 9999";
constexpr std::string_view zero_date = "impossible date stored as NULL";
constexpr std::string_view not_a_number = "NaN or infinite decimal stored as NULL";
constexpr std::string_view digits_cut = "digits below a microsecond cut";
constexpr std::string_view empty_partition = "empty partition value stored as NULL";
constexpr std::string_view misfit = "value of another type stored as NULL";
}  // namespace change

/// A row that cannot be read or converted.
struct BadRow {
  /// "'orders.csv' line 812", or "row with id=7".
  std::string where;
  /// Empty if the fault is the whole row's.
  std::string column;
  /// "'12,50' is not a decimal(10,2)".
  std::string reason;
  std::string hint;
  /// The whole row, as its file has it or as JSON, so that setting it aside loses nothing. It is the same
  /// each time the row is read.
  std::string raw;
  /// The source's own settings say to leave it out, so it is set aside whatever the policy.
  bool is_tolerated = false;
};

/// "'orders.csv' line 812, column 'total': '12,50' is not a decimal(10,2)".
std::string fault_of(const BadRow& row);

/// Everything about one load that did not arrive exactly. Thread-safe; each call takes a lock, so count
/// common events per batch.
class Findings {
 public:
  struct Policy {
    /// A changed value is an error.
    bool strict = false;
    /// Stores a bad row; returns false if it was stored by an earlier load. Without this, a bad row is an
    /// error. Calls never overlap.
    std::function<bool(const BadRow&)> set_aside;
  };

  struct Tally {
    uint64_t rows = 0;
    std::string example;
  };

  Findings() = default;
  explicit Findings(Policy policy) : policy_(std::move(policy)) {}
  /// Gives bad rows to `catch_row`, and all else to `parent`, which outlives it.
  Findings(Findings& parent, std::function<bool(const BadRow&)> catch_row)
      : policy_{.set_aside = std::move(catch_row)}, parent_(&parent) {}

  /// Counts values that changed as `what` says, or throws if the policy is strict.
  void changed(std::string_view column, std::string_view what, uint64_t count = 1);
  /// Sets the row aside, or throws. The caller leaves it out of its batch.
  void reject(const BadRow& row);
  /// Something else that the user should know. Repeats are dropped.
  void warn(std::string message);
  /// Counts rows for one line of the report: "3 rows `what`, such as `example`".
  void tally(std::string_view what, uint64_t rows, std::string_view example);
  /// Takes over all that `other` has found but its bad rows. Throws as `changed` does.
  void add(const Findings& other);

  uint64_t rows_rejected() const;
  std::vector<std::string> warnings() const;
  /// The counts of `changed`, by column and `what`.
  std::map<std::pair<std::string, std::string>, uint64_t> changes() const;
  std::map<std::string, Tally> tallies() const;
  /// The warnings, then a line for each tally, and for each column and kind of change.
  std::vector<std::string> report() const;

 private:
  Policy policy_;
  Findings* parent_ = nullptr;
  mutable std::mutex mutex_;
  std::vector<std::string> warnings_;
  std::map<std::pair<std::string, std::string>, uint64_t> changes_;
  std::map<std::string, Tally> tallies_;
  uint64_t rows_rejected_ = 0;
};

/// What a reader or writer of rows needs from its load. Both outlive it.
struct LoadContext {
  Findings& findings;
  const CancelToken& cancel;
};

}  // namespace inlet
