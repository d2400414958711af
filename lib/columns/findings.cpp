#include "columns/findings.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet {

std::string fault_of(const BadRow& row) {
  const std::string column = row.column.empty() ? "" : fmt::format(", column {}", quote(row.column));
  return fmt::format("{}{}: {}", row.where, column, row.reason);
}

void Findings::changed(std::string_view column, std::string_view what, uint64_t count) {
  if (count == 0) return;
  if (parent_ != nullptr) return parent_->changed(column, what, count);
  if (policy_.strict) {
    throw Error(ErrorKind::data,
                fmt::format("column {} holds a value that would change: {}", quote(column), what),
                "load the column as text, or leave out --strict to accept and count the change");
  }
  const std::scoped_lock lock(mutex_);
  changes_[{std::string(column), std::string(what)}] += count;
}

void Findings::reject(const BadRow& row) {
  if (!policy_.set_aside) {
    if (row.is_tolerated) return;
    throw Error(ErrorKind::data, fault_of(row),
                fmt::format("{}, or load with --on-bad-row quarantine to set such rows aside",
                            row.hint.empty() ? "correct the row" : row.hint));
  }
  const std::scoped_lock lock(mutex_);
  if (policy_.set_aside(row)) ++rows_rejected_;
}

void Findings::tally(std::string_view what, uint64_t rows, std::string_view example) {
  if (rows == 0) return;
  if (parent_ != nullptr) return parent_->tally(what, rows, example);
  const std::scoped_lock lock(mutex_);
  Tally& tally = tallies_[std::string(what)];
  // The least, so that the report does not depend on which thread came first.
  if (tally.rows == 0 || example < tally.example) tally.example = example;
  tally.rows += rows;
}

void Findings::warn(std::string message) {
  if (parent_ != nullptr) return parent_->warn(std::move(message));
  const std::scoped_lock lock(mutex_);
  if (std::find(warnings_.begin(), warnings_.end(), message) == warnings_.end())
    warnings_.push_back(std::move(message));
}

void Findings::add(const Findings& other) {
  const std::scoped_lock lock(other.mutex_);
  for (const std::string& warning : other.warnings_) warn(warning);
  for (const auto& [what, counted] : other.tallies_) tally(what, counted.rows, counted.example);
  for (const auto& [subject, count] : other.changes_) changed(subject.first, subject.second, count);
}

uint64_t Findings::rows_rejected() const {
  const std::scoped_lock lock(mutex_);
  return rows_rejected_;
}

std::vector<std::string> Findings::warnings() const {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

std::map<std::pair<std::string, std::string>, uint64_t> Findings::changes() const {
  const std::scoped_lock lock(mutex_);
  return changes_;
}

std::map<std::string, Findings::Tally> Findings::tallies() const {
  const std::scoped_lock lock(mutex_);
  return tallies_;
}

std::vector<std::string> Findings::report() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> lines = warnings_;
  for (const auto& [what, tally] : tallies_)
    lines.push_back(fmt::format("{} {}, such as {}", count_of(tally.rows, "row"), what, tally.example));
  for (const auto& [subject, count] : changes_) {
    lines.push_back(
        fmt::format("column {}: {} ({})", quote(subject.first), subject.second, count_of(count, "value")));
  }
  return lines;
}

}  // namespace inlet
