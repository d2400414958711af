#include "engine/key_sync.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "engine/mapping.h"
#include "engine/scan.h"
#include "engine/verify/comparison.h"

namespace inlet {
namespace {

constexpr const char* compared_note = "keys_compared";

/// The key's columns alone, as the task offers them and as they are stored.
std::pair<MappedSchema, verify::Shape> keys_of(const Intake& intake, const Schema& stored) {
  // A database may pad a key, or keep it in another case. Taking such keys as equal may keep a row too long,
  // where telling them apart would delete one that the source has.
  const bool folds = kind_of(*intake.input().open.sink) == DestinationKind::database;
  MappedSchema offered{.rules = intake.mapped().rules};
  verify::Shape shape;
  for (const std::string& name : intake.request().merge->keys) {
    const size_t index = *find_field(intake.mapped().fields, name);
    offered.fields.push_back(intake.mapped().fields[index]);
    offered.origins.push_back(intake.mapped().origins[index]);
    shape.key.push_back(shape.columns.size());
    shape.columns.push_back(stored[require_field(stored, name, "key column")]);
    shape.forms.push_back({.spelling = folds ? verify::Spelling::folded : verify::Spelling::exact});
  }
  return {std::move(offered), std::move(shape)};
}

/// A key that does not fit is on one side only.
void delete_gone_keys(const Intake& intake, Transaction& transaction, Cores& cores, Transferred& moved) {
  const PassInput& input = intake.input();
  Source& source = *input.open.source;
  auto [offered, shape] = keys_of(intake, transaction.schema());
  verify::Prints prints(shape);
  Findings overlooked(overlook_faults());
  Findings unread({.set_aside = [](const BadRow&) { return true; }});
  if (!are_alike(source.fetch_schema(input.schema), input.schema)) throw Replan();
  const verify::Projection projection(input.open.task.read, input.schema, offered, shape);
  verify::scan_source({source,
                       source.plan({cores.count()}).splits,
                       input.schema,
                       projection,
                       {},
                       [&] { return verify::take_prints(prints); },
                       overlooked},
                      cores, {unread, input.context.cancel});
  source.end_scan();
  if (unread.rows_rejected() > 0) {
    return input.context.findings.warn(
        fmt::format("hard deletes were not looked for, since {} of the source cannot be read",
                    count_of(unread.rows_rejected(), "row")));
  }
  verify::StoredTable(*input.open.sink, shape, {}).add_to(prints, cores, {overlooked, input.context.cancel});
  verify::Mending mending(shape);
  verify::match(prints, {}, &mending, input.context.cancel);
  if (!mending.keys.has(verify::Mending::gone)) return;

  const std::unique_ptr<BatchWriter> writer = transaction.open_writer(input.context);
  int64_t sequence = first_sequence_of(moved.splits);
  const uint64_t deleted =
      mending.write_deletes(verify::Mending::gone, transaction.schema(), sequence, *writer);
  moved.receipts.push_back(writer->finish());
  moved.rows += deleted;
  input.context.findings.warn(
      fmt::format("deleted {} that the source no longer has", count_of(deleted, "row")));
}

void require_own_keys(const Intake& intake, bool is_shared) {
  const PassInput& input = intake.input();
  if (const std::vector<std::string> others = input.open.sink->fetch_other_tasks();
      is_shared || !others.empty()) {
    throw Error(ErrorKind::destination,
                fmt::format("looking for hard deletes would delete the rows that {} loaded",
                            others.empty() ? "other tasks" : quote_all(others)),
                "load into a table of its own, or mark deleted rows and give a condition for deletes");
  }
  for (const std::string& name : intake.request().merge->keys) {
    if (intake.mapped().origins[*find_field(intake.mapped().fields, name)] < input.schema.size()) continue;
    throw Error(
        ErrorKind::config,
        fmt::format("hard deletes cannot be found by the key {}, which is not the source's", quote(name)),
        "merge by the source's own columns");
  }
}

}  // namespace

KeySync::KeySync(Intake& intake, std::span<const Task* const> sharers) : intake_(intake) {
  const DestinationState& destination = intake.input().destination;
  const std::optional<double>& seconds = intake.input().open.task.read.key_sync_seconds;
  if (!seconds) return;
  require_own_keys(intake, sharers.size() > 1);
  const int64_t now = now_micros();
  if (intake.pass().overwrites() || !destination.has_rows) {
    compared_micros_ = now;
    return;
  }
  const int64_t last =
      std::max(destination.position ? destination.position->state[compared_note].int_or(0) : 0,
               destination.progress[compared_note].int_or(0));
  // A time yet to come is another machine's clock at fault, and must not put the comparison off.
  const auto passed = static_cast<double>(std::abs(now - last));
  is_due_ = !intake.pass().has_more() && (last == 0 || passed >= *seconds * micros_per_second);
  compared_micros_ = is_due_ ? now : last;
}

void KeySync::run(Transaction& transaction, Cores& cores, Transferred& moved) {
  if (is_due_) delete_gone_keys(intake_, transaction, cores, moved);
}

void KeySync::stamp(Position& position) const {
  if (compared_micros_) position.state.set(compared_note, *compared_micros_);
}

bool KeySync::note_progress(Json& notes) const {
  if (is_due_) notes.set(compared_note, compared_micros_);
  return is_due_;
}

}  // namespace inlet
