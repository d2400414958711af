#pragma once

#include <optional>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "columns/cast.h"
#include "columns/findings.h"
#include "engine/pass.h"
#include "task/sink.h"
#include "task/task.h"

namespace inlet {

/// The columns that a task offers its destination.
struct MappedSchema {
  Schema fields;
  /// For each field, the column that fills it, counting the source's and then the audit columns.
  std::vector<size_t> origins;
  std::vector<AuditColumn> audit = {};
  CastRules rules = {};
};

/// Where a batch comes from: what audit columns say of it.
struct Provenance {
  int64_t time_micros = 0;
  std::string run_id = {};
  std::optional<std::string> window_start = {};
  std::optional<std::string> window_end = {};
  std::string file = {};
  std::string origin = {};
};

/// Refuses by name what the task asks for and the sink cannot do.
void check_abilities(const Task& task, const Sink& sink);

/// Whether a changed file's rows replace its old ones, for which each row has the origin columns.
bool replaces_files(const Task& task);
/// A file's name as those hold it, since it need not be UTF-8.
std::string storable_name(std::string name);
/// Adds the origin columns to the audit columns of a task that replaces files' rows.
void add_origin_columns(Task& task, const std::string& task_key);
/// As LoadRequest has them.
std::vector<std::string> replaced_files(const OpenTask& open, const Pass& pass);

MappedSchema map_schema(const Task& task, const Schema& source);

/// The types that a source which has to guess should take, by source name: those that the task maps its
/// columns to, else those that the destination already has.
Schema known_types(const Task& task, const Schema& destination);

/// Warns of each column and field that a load has added or widened.
void report_evolution(const Task& task, const DestinationState& before, const Schema& after,
                      Findings& findings);

/// Turns a source's batches into a destination's: picks columns by name, converts them, adds the audit
/// columns, and fills those that the source lacks with NULL. Thread-safe.
class Conformer {
 public:
  /// Throws if a column can never be converted, or must not be NULL and is not offered. `key` names rows in
  /// messages.
  Conformer(Schema source, const MappedSchema& mapped, Schema target, std::vector<std::string> key);

  /// Warns of what the difference between the two schemas does to every row.
  void report(Findings& findings) const;

  /// Fills the first columns of `out`, which are empty and have the target schema, and leaves `in` fit only
  /// to be cleared. Rows that do not fit are rejected, and dropped from any further columns of `out` too.
  void apply(Batch& in, Batch& out, Findings& findings, const Provenance& provenance = {}) const;

 private:
  struct Step {
    std::optional<size_t> origin;
    std::optional<AuditColumn> audit;
    CastRules rules;
    /// The column can be handed over as it is, if no value is too long.
    bool moves = false;
    bool changes_meaning = false;
  };

  void fill_audit(size_t target_index, const Provenance& provenance, size_t rows, Column& to,
                  Findings& findings) const;
  void count_changes(size_t target_index, const CastFaults& faults, size_t times, Findings& findings) const;
  std::string why_misfit(const Column& from, size_t row, size_t target_index) const;
  BadRow bad_row(const Batch& in, uint32_t row, size_t target_index, const std::string& file) const;

  Schema source_;
  Schema target_;
  std::vector<std::string> key_;
  std::vector<Step> steps_;
};

}  // namespace inlet
