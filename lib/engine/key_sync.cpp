#include "engine/key_sync.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "base/time.h"
#include "engine/row_hasher.h"
#include "engine/scan.h"

namespace inlet {
namespace {

constexpr const char* compared_note = "keys_compared";

/// A database may pad a key, or keep it in another case, as a uuid column does. Taking such keys as equal
/// may keep a row too long, where telling them apart would delete one that the source has.
void fold_text(Batch& keys) {
  for (Column& column : keys.columns) {
    if (column.type().id != TypeId::string) continue;
    Column folded(column.type());
    for (size_t row = 0; row < column.size(); ++row)
      column.is_null(row) ? folded.append_null() : folded.append_bytes(to_lower(trim(column.bytes(row))));
    column = std::move(folded);
  }
}

/// Compares keys in the destination's types, by their hashes, which spill.
class KeyComparison {
 public:
  KeyComparison(Intake& intake, Transaction& transaction)
      : input_(intake.input()),
        transaction_(transaction),
        offered_{.rules = intake.mapped().rules},
        folds_(!input_.open.sink->identity().starts_with("delta:")) {
    for (const std::string& name : intake.request().merge->keys) {
      const size_t index = *find_field(intake.mapped().fields, name);
      offered_.fields.push_back(intake.mapped().fields[index]);
      offered_.origins.push_back(intake.mapped().origins[index]);
      places_.push_back(require_field(transaction.schema(), name, "key column"));
      keys_.push_back(transaction.schema()[places_.back()]);
    }
    hasher_ = RowHasher::over(keys_, identifying_columns(keys_, {}, ""));
  }

  void run(Transferred& moved) {
    const std::shared_ptr<const ReadFile> hashes = hash_source();
    if (unread_ > 0) {
      return input_.context.findings.warn(
          fmt::format("hard deletes were not looked for, since {} of the source cannot be read",
                      count_of(unread_, "row")));
    }
    delete_others(RowSet(hashes.get()), moved);
  }

 private:
  std::vector<RowHash> hash(const Batch& keys) const {
    std::vector<uint32_t> rows(keys.rows());
    std::iota(rows.begin(), rows.end(), 0);
    if (!folds_) return hasher_->hash(keys, rows);
    Batch copy(keys_);
    for (size_t i = 0; i < keys_.size(); ++i) copy.columns[i].append_range(keys.columns[i], 0, rows.size());
    fold_text(copy);
    return hasher_->hash(copy, rows);
  }

  /// Visits the keys of the rows that `choice` takes. A key that does not fit is on one side only.
  void scan_keys(Source& source, const Schema& schema, const MappedSchema& mapped, const RowChoice& choice,
                 const std::function<void(const Batch&)>& visit) {
    const Conformer conformer(schema, mapped, keys_, {});
    Findings overlooked(overlook_faults());
    Findings unread(Findings::Policy{.set_aside = [&](const BadRow&) { return ++unread_ > 0; }});
    Batch keys(keys_);
    scan_in_order(source, schema, {unread, input_.context.cancel}, [&](Batch& batch) {
      keys.clear();
      choice.apply(batch);
      conformer.apply(batch, keys, overlooked);
      visit(keys);
      return true;
    });
  }

  std::shared_ptr<const ReadFile> hash_source() {
    Source& source = *input_.open.source;
    const auto is_same = [](const Field& a, const Field& b) { return a.name == b.name && a.type == b.type; };
    if (!std::ranges::equal(source.fetch_schema(input_.schema), input_.schema, is_same)) throw Replan();
    RowSetBuilder hashes;
    scan_keys(source, input_.schema, offered_, RowChoice(input_.open.task.read, input_.schema),
              [&](const Batch& keys) { hashes.add(hash(keys)); });
    return hashes.finish();
  }

  void delete_others(const RowSet& present, Transferred& moved) {
    const std::unique_ptr<Source> table = input_.open.sink->read_back();
    const Schema stored = table->fetch_schema(keys_);
    MappedSchema mapped{keys_};
    for (const Field& key : keys_) mapped.origins.push_back(require_field(stored, key.name, "key column"));
    scan_keys(*table, stored, mapped, RowChoice({}, stored), [&](const Batch& keys) {
      const std::vector<RowHash> hashes = hash(keys);
      std::vector<uint32_t> missing;
      for (uint32_t row = 0; row < hashes.size(); ++row) {
        if (!present.contains(hashes[row])) missing.push_back(row);
      }
      if (!missing.empty()) write_deletes(keys, missing, moved.splits);
    });
    if (!writer_) return;
    moved.receipts.push_back(writer_->finish());
    moved.rows += deleted_;
    input_.context.findings.warn(
        fmt::format("deleted {} that the source no longer has", count_of(deleted_, "row")));
  }

  void write_deletes(const Batch& keys, const std::vector<uint32_t>& rows, size_t split) {
    Batch deletes(with_change_columns(transaction_.schema()));
    const size_t width = transaction_.schema().size();
    for (size_t i = 0; i < places_.size(); ++i)
      deletes.columns[places_[i]].append_rows(keys.columns[i], rows);
    for (size_t i = 0; i < width; ++i)
      deletes.columns[i].append_nulls(rows.size() - deletes.columns[i].size());
    for (size_t i = 0; i < rows.size(); ++i) {
      deletes.columns[width].append(first_sequence_of(split) + static_cast<int64_t>(deleted_++));
      deletes.columns[width + 1].append(uint8_t{1});
    }
    if (!writer_) writer_ = transaction_.open_writer(input_.context);
    writer_->write(deletes);
  }

  const PassInput& input_;
  Transaction& transaction_;
  /// The key's columns as the task offers them, as they are stored, and where in the transaction's schema.
  MappedSchema offered_;
  Schema keys_;
  std::vector<size_t> places_;
  bool folds_;
  std::optional<RowHasher> hasher_;
  std::unique_ptr<BatchWriter> writer_;
  uint64_t unread_ = 0;
  uint64_t deleted_ = 0;
};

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

void KeySync::run(Transaction& transaction, Transferred& moved) {
  if (is_due_) KeyComparison(intake_, transaction).run(moved);
}

void KeySync::stamp(Position& position) const {
  if (compared_micros_) position.state.set(compared_note, *compared_micros_);
}

bool KeySync::note_progress(Json& notes) const {
  if (is_due_) notes.set(compared_note, compared_micros_);
  return is_due_;
}

}  // namespace inlet
