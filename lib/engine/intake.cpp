#include "engine/intake.h"

#include "base/text.h"
#include "engine/merge_plan.h"
#include "engine/new_files.h"
#include "engine/rejected_row.h"
#include "engine/repeat.h"

namespace inlet {
namespace {

/// A way of reading that keeps nothing from one pass to the next.
class PlainReading : public Reading {
 public:
  PlainReading(Takeover takeover, const std::string& run_id, uint64_t commit_rows)
      : takeover_(takeover), run_id_(run_id), commit_rows_(commit_rows) {}

  std::unique_ptr<Pass> begin_pass(const PassInput* input) override {
    switch (input->open.task.read.method) {
      case ReadMethod::watermark: return begin_watermark_pass(*input, takeover_, commit_rows_);
      case ReadMethod::changes: return begin_changes_pass(*input, takeover_);
      default: return begin_full_pass(*input, takeover_, run_id_);
    }
  }

 private:
  Takeover takeover_;
  const std::string& run_id_;
  uint64_t commit_rows_;
};

}  // namespace

std::unique_ptr<Reading> begin_reading(OpenTask& open, const LoadEnvironment& environment,
                                       const std::string& run_id, const CancelToken& cancel) {
  if (environment.feed != nullptr) return environment.feed->begin_reading(open);
  // Only the first step of a watermark could be shared.
  const bool is_one_step = open.sink->takes_one_commit() ||
                           (environment.cluster != nullptr && open.task.read.method == ReadMethod::watermark);
  const uint64_t commit_rows = is_one_step ? 0 : environment.commit_rows;
  if (open.task.read.method != ReadMethod::new_files)
    return std::make_unique<PlainReading>(environment.takeover, run_id, commit_rows);
  NewFilesSettings settings{environment.takeover, commit_rows, environment.run == nullptr};
  Standby* standby = environment.standby;
  if (standby != nullptr) settings.backlog = &standby->files;
  if (environment.run != nullptr) {
    settings.queue.emplace(FileQueue::Setting{environment.connections, *environment.run,
                                              standby != nullptr ? environment.cancel : cancel,
                                              standby != nullptr ? standby->trigger : Trigger::Kind::once});
  }
  return read_new_files(open, environment.state, settings, cancel);
}

Intake::Intake(OpenTask& open, Reading& reading, const DestinationState& destination, bool refreshes,
               const CancelToken& cancel)
    : open_(open),
      known_(known_columns(destination, refreshes)),
      schema_(open.source->fetch_schema(known_)),
      key_(open.source->fetch_key()),
      findings_(
          Findings::Policy{open.task.policy.strict, [this](const BadRow& row) { return set_aside(row); }}),
      input_{open, destination, schema_, key_, {findings_, cancel}},
      pass_(reading.begin_pass(&input_)),
      mapped_(map_schema(open.task, schema_)) {
  const Task& task = open.task;
  // At first it is a mistake, and later a column that has been dropped.
  if (!destination.exists) {
    for (const std::string& name : task.copied.only) require_field(schema_, name, "included column");
  }
  // Nothing in a pipeline asks for an overwrite, which only stands in for a missing cursor.
  const bool is_plain_mirror =
      task.write.mirrors && task.read.method == ReadMethod::full && !task.refresh.discards_history;
  if (!pass_->overwrites() || task.write.keeps_columns || is_plain_mirror)
    protect_history(task, mapped_, destination.schema);
  std::optional<Merge> merge = plan_merge(task, schema_, mapped_, key_);
  if (merge) pass_->shape_merge(*merge);
  choice_.emplace(input_, *pass_, mapped_, merge);
  request_ = {.schema = mapped_.fields,
              .overwrite = pass_->overwrites(),
              .partition_by = task.write.partition_by,
              .merge = std::move(merge),
              .incremental = task.read.method != ReadMethod::full,
              .source = open.identity.object,
              .widens = task.write.widens,
              .replaced_files = replaced_files(open, *pass_),
              .marks_dropped = task.write.marks_dropped,
              .keeps_columns = task.write.keeps_columns};
}

Schema Intake::known_columns(const DestinationState& destination, bool refreshes) const {
  const Task& task = open_.task;
  // A table that is replaced takes its types from the source again, unless remembered rows depend on them.
  const bool remembers =
      destination.position && destination.position->incremental && task.read.method != ReadMethod::full;
  const bool replaces = task.write.mode == WriteMode::overwrite || task.write.truncate_first;
  const bool keeps_types = task.write.keeps_columns || (!refreshes && (!replaces || remembers));
  return known_types(task, keeps_types ? destination.schema : Schema());
}

bool Intake::set_aside(const BadRow& row) {
  if (!pass_->is_new(row)) return false;
  const BadRow shown = with_only(open_.task.copied, row);
  if (!open_.task.policy.quarantine) {
    refuse_new_type(row.column);
    Findings().reject(shown);
  }
  rejected_->write(rejected_line(open_.identity.name, shown).dump() + '\n');
  return true;
}

void Intake::refuse_new_type(const std::string& column) const {
  const DestinationState& destination = input_.destination;
  const std::optional<size_t> stored = find_field(destination.schema, column);
  const std::optional<size_t> offered = find_field(mapped_.fields, column);
  if (!open_.task.write.mirrors || !destination.position || pass_->overwrites() || !stored || !offered)
    return;
  const Type& before = destination.schema[*stored].type;
  const Type& now = mapped_.fields[*offered].type;
  if (before == now) return;
  throw Error(ErrorKind::gap,
              fmt::format("column {} is {} in the source and {} in the destination", quote(column),
                          to_string(now), to_string(before)),
              "load the table afresh with `inlet refresh`");
}

void Intake::fit(const Schema& target) {
  for (const Field& field : target) {
    const std::optional<size_t> offered = find_field(mapped_.fields, field.name);
    if (offered && !can_cast(mapped_.fields[*offered].type, field.type)) refuse_new_type(field.name);
  }
  conformer_.emplace(schema_, mapped_, target, key_);
  if (request_.merge) repeats_ = KeyRepeats::watch(input_, mapped_, *request_.merge, target);
}

void Intake::transfer(Transaction& transaction, Provenance provenance, Cores& cores, TaskProgress& progress,
                      uint64_t rows_before, Transferred& moved) {
  if (!pass_->reads_rows()) return;
  ScanRequest request{leader_ != nullptr ? leader_->width() : transaction.keeps_order() ? 1 : cores.count()};
  Schema scanned = schema_;
  pass_->prepare(request, scanned);
  progress.rows = rows_before;
  if (request.range) {
    provenance.window_end = request.range->high;
  } else {
    provenance.window_start.reset();
  }
  if (leader_ != nullptr) {
    leader_->transfer({input_, known_, request_, request, *pass_, transaction, provenance}, progress, moved);
  } else {
    const ScanPlan plan = open_.source->plan(request);
    progress.rows_estimate = plan.rows_estimate == 0 ? 0 : rows_before + plan.rows_estimate;
    run_transfer({*open_.source, plan.splits, scanned, *pass_, *choice_, *conformer_, transaction,
                  request_.merge.has_value(), progress.rows, std::move(provenance), repeats_.get()},
                 cores, input_.context, moved);
  }
  open_.source->end_scan();
}

Commit Intake::finish() {
  Commit commit{{}, pass_->finish(), rejected_->size() == 0 ? nullptr : rejected_};
  pass_->add_annexes(commit);
  return commit;
}

void Intake::report(const Schema& target, bool has_rows, bool is_committed) {
  if (has_rows) {
    conformer_->report(findings_);
    if (repeats_) repeats_->report(findings_);
    const ColumnChoice& copied = open_.task.copied;
    for (const std::string& name : copied.only.empty() ? copied.except : copied.only) {
      if (!find_field(schema_, name))
        findings_.warn(fmt::format("the source has no column {} to {}", quote(name),
                                   copied.only.empty() ? "exclude" : "include"));
    }
  }
  if (is_committed && (!pass_->overwrites() || request_.keeps_columns))
    report_evolution(open_.task, input_.destination, target, findings_);
}

}  // namespace inlet
