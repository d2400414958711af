#include "engine/verify/repair.h"

#include <algorithm>
#include <numeric>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/conformer.h"
#include "engine/position_edit.h"
#include "engine/refresh.h"
#include "engine/scan.h"
#include "engine/transfer.h"

namespace inlet::verify {
namespace {

enum class Route {
  /// No row has to go.
  append,
  /// Each faulty key has one row at most on either side.
  merge,
  /// A table can drop one of two equal rows only by being written again, from its own good rows.
  rewrite,
  /// Files are written again from the source, which gives them their names.
  reload,
};

/// Offers columns as they are.
MappedSchema as_they_are(const Schema& columns) {
  MappedSchema mapped{columns, std::vector<size_t>(columns.size())};
  std::iota(mapped.origins.begin(), mapped.origins.end(), 0);
  return mapped;
}

/// Spills the destination's rows but the unwanted ones.
class GoodRows : public StoredTable::Taker {
 public:
  GoodRows(const Shape& shape, RowSet& unwanted, delta::GroupSpill& kept, std::mutex& mutex)
      : hasher_(shape), unwanted_(unwanted), kept_(kept), mutex_(mutex) {}

  void take(Batch& rows, std::span<const uint32_t> chosen, std::span<const uint32_t> misfits,
            ColumnViews& views) override {
    hasher_.fingerprint(views, chosen.size());
    std::vector<bool> goes(rows.rows());
    for (size_t i = 0; i < chosen.size(); ++i) goes[chosen[i]] = unwanted_.take(hasher_.hash(i));
    for (const uint32_t row : misfits) goes[row] = true;
    std::vector<uint32_t> staying;
    for (uint32_t row = 0; row < goes.size(); ++row) {
      if (!goes[row]) staying.push_back(row);
    }
    if (staying.empty()) return;
    if (staying.size() < goes.size()) rows.keep(staying);
    const std::scoped_lock lock(mutex_);
    kept_.add_to(0, rows.views());
  }

 private:
  Fingerprinter hasher_;
  RowSet& unwanted_;
  delta::GroupSpill& kept_;
  std::mutex& mutex_;
};

class Repair {
 public:
  Repair(Comparison& comparison, const Comparison::Result& found)
      : comparison_(comparison),
        found_(found),
        place_(comparison.place()),
        task_(place_.open.task),
        shape_(comparison.shape()),
        kind_(kind_of(*place_.open.sink)) {}

  bool run() {
    require_repairable();
    require_nothing_doubled();
    if (found_.differences.faults() == 0) return commit(*place_.open.sink->begin({}));
    route_ = choose_route();
    require_nothing_lost();
    // Before the transaction, whose locks would stop the reading.
    std::optional<delta::GroupSpill> kept;
    if (route_ == Route::rewrite) spill_good_rows(kept.emplace(comparison_.table().schema()));
    transaction_ = place_.open.sink->begin(request());
    if (kept) write_kept(*kept);
    if (route_ == Route::merge) write_deletes();
    write_wanted();
    return commit(*transaction_);
  }

 private:
  /// Writes the source's rows that the destination lacks. A row that has changed since the comparison is no
  /// longer one of them, and is left to the load that will bring it.
  class WantedRows : public RowTaker {
   public:
    WantedRows(Repair& repair, RowSet& wanted, const Conformer& conformer)
        : repair_(repair), wanted_(wanted), conformer_(conformer), hasher_(repair.shape_) {}

    void begin_split(const std::string& file) override {
      // Added files get names of their own, and none is to be empty.
      if (repair_.route_ == Route::reload) writer().begin_split(file);
    }

    void take(Batch& rows, std::span<const Role> roles, std::span<const int64_t> sequences) override {
      ColumnViews views = rows.views();
      hasher_.fingerprint(views, roles.size());
      const Schema& target = repair_.transaction_->schema();
      const bool merges = repair_.route_ == Route::merge;
      Batch out(merges ? with_change_columns(target) : target);
      std::vector<uint32_t> taken;
      for (uint32_t row = 0; row < roles.size(); ++row) {
        if (!is_wanted(roles[row], hasher_.hash(row))) continue;
        taken.push_back(row);
        if (!merges) continue;
        out.columns[target.size()].append(first_sequence_of(1) + sequences[row]);
        out.columns.back().append(uint8_t{0});
      }
      if (taken.empty()) return;
      rows.keep(taken);
      conformer_.apply(rows, out, repair_.place_.context.findings, repair_.provenance_);
      writer().write(out);
    }

    void finish() override {
      if (writer_) repair_.finish(*writer_);
    }

   private:
    bool is_wanted(Role role, RowHash hash) {
      if (role != Role::due && role != Role::optional) return false;
      if (repair_.route_ != Route::reload) return wanted_.take(hash);
      return role == Role::due || repair_.found_.differences.unchecked == 0;
    }

    BatchWriter& writer() {
      if (!writer_) writer_ = repair_.transaction_->open_writer(repair_.place_.context);
      return *writer_;
    }

    Repair& repair_;
    RowSet& wanted_;
    const Conformer& conformer_;
    Fingerprinter hasher_;
    std::unique_ptr<BatchWriter> writer_;
  };

  void require_repairable() const {
    const DestinationState& destination = comparison_.destination();
    if (comparison_.is_shared()) {
      throw Error(ErrorKind::destination, "a repair could take away rows that another task has loaded there",
                  "load them all afresh with `inlet refresh`");
    }
    if (!destination.exists || !destination.position ||
        destination.position->incremental != (task_.read.method != ReadMethod::full)) {
      throw Error(
          ErrorKind::destination,
          "the task has no position at the destination, so there is no load to repair",
          "load it with `inlet run`, which takes --adopt for rows that are there, or `inlet refresh`");
    }
    if (pending_refresh(comparison_.position())) {
      throw Error(ErrorKind::destination, "a refresh is pending, which will replace the rows",
                  "complete it with `inlet run`");
    }
    require_history_given_up(task_, destination, place_.discards_history, "a repair");
  }

  /// Whatever has made the gap may also have added the rows that the next load would.
  void require_nothing_doubled() const {
    const Differences& found = found_.differences;
    const bool may_have_pending =
        found.stored_ahead > 0 || (comparison_.keeps_surplus() && found.unchecked > 0);
    if (comparison_.destination().gap.empty() || shape_.merges || found_.pending == 0 || !may_have_pending)
      return;
    throw Error(ErrorKind::gap, "the destination may have pending rows already, which a load would add again",
                "carry on from its rows with `inlet run --adopt` and repair then, or use `inlet refresh`");
  }

  Route choose_route() const {
    const Differences& found = found_.differences;
    const bool only_lacks = found.faults() == found.missing;
    if (kind_ == DestinationKind::files) {
      // A file that was added would stay when the next run writes its rows again.
      const bool may_add =
          comparison_.request().incremental || (comparison_.keeps_surplus() && !rewrites_files(place_.open));
      return only_lacks && may_add && !copies_bytes(task_) ? Route::append : Route::reload;
    }
    if (only_lacks && !shape_.merges) return Route::append;
    // A table that is only appended to may have two keys that its collation takes for one.
    const auto is_text = [&](size_t place) { return shape_.columns[place].type.id == TypeId::string; };
    const bool may_collate =
        kind_ == DestinationKind::database && !shape_.merges && std::ranges::any_of(shape_.key, is_text);
    const bool is_by_key =
        comparison_.mending().is_by_key && found_.unreadable_stored_rows == 0 && !may_collate;
    return is_by_key ? Route::merge : Route::rewrite;
  }

  /// The rows that a repair would remove although the task's loads may rightly have left them. Empty if none.
  std::string_view rows_at_stake() const {
    const Differences& found = found_.differences;
    const Horizon::Outlook& outlook = comparison_.outlook();
    const WriteSpec& write = task_.write;
    const bool has_own_order =
        !write.sequence_by.empty() && write.sequence_by != std::vector{task_.read.column};
    const bool may_delete = !task_.read.filter.empty() || !task_.read.deleted_when.empty();
    if (shape_.merges && outlook.may_be_overruled &&
        (found.different > 0 || (may_delete && found.missing > 0)))
      return "what was loaded from files that are gone or have changed";
    if (shape_.merges && has_own_order && found.different > 0)
      return "rows that may be later in their sequence";
    if (found.gone == 0 || outlook.is_replaced || write.mode == WriteMode::create) return {};
    if (place_.open.reads_files || (task_.read.method == ReadMethod::full && !write.mirrors))
      return "rows from earlier loads, or from elsewhere";
    const bool keeps_versions = write.mirrors || shape_.key.empty() || found.gone_versions > 0;
    return !shape_.merges && keeps_versions ? "the earlier versions of the table's rows" : "";
  }

  void require_nothing_lost() const {
    const Differences& found = found_.differences;
    if (found.extra > 0 && found_.unreadable_source_rows > 0 && (shape_.merges || shape_.stamp)) {
      throw Error(ErrorKind::data,
                  fmt::format("{} of the source cannot be read, and may have the key of an extra row",
                              count_of(found_.unreadable_source_rows, "row")),
                  "correct the source, and repair again");
    }
    if (const std::string_view rows = rows_at_stake(); !rows.empty() && !place_.discards_history)
      throw would_throw_away("a repair", rows);
    if (route_ != Route::reload) return;
    if (found_.pending > 0 && task_.read.method == ReadMethod::changes) {
      throw Error(ErrorKind::destination, "files cannot be written again while changes are pending",
                  "load those first with `inlet run`");
    }
    if (!place_.discards_history &&
        (found.unchecked + found_.passed_over > 0 || (found_.pending > 0 && shape_.stamp))) {
      throw would_throw_away("a repair writes the files again, which", "the rows that only they have");
    }
  }

  LoadRequest request() const {
    LoadRequest request = comparison_.request();
    request.overwrite = route_ == Route::rewrite || route_ == Route::reload;
    // Only the files of an incremental load never replace one of the same name.
    request.incremental |= route_ == Route::append && kind_ == DestinationKind::files;
    if (route_ == Route::merge && !request.merge) {
      request.merge.emplace();
      for (const size_t place : shape_.key) request.merge->keys.push_back(shape_.columns[place].name);
    }
    if (route_ != Route::rewrite) return request;
    request.merge.reset();
    request.keeps_columns = true;
    // The kept rows bring values for the columns that only the table has.
    request.schema.clear();
    for (const Schema* fields :
         {&comparison_.destination().schema, &shape_.columns, &comparison_.table().schema()}) {
      for (const Field& field : *fields) {
        if (find_field(request.schema, field.name)) continue;
        const auto widened = request.widens ? find_field(shape_.columns, field.name) : std::nullopt;
        request.schema.push_back(
            {field.name, (widened ? shape_.columns[*widened] : field).type, field.nullable});
      }
    }
    return request;
  }

  void spill_good_rows(delta::GroupSpill& kept) {
    const std::shared_ptr<const ReadFile> hashes = comparison_.mending().unwanted.finish();
    RowSet unwanted(hashes.get());
    std::mutex mutex;
    // A value that would not come back as it is stops the repair.
    Findings findings({.strict = true, .set_aside = overlook_faults().set_aside});
    comparison_.table().scan(place_.cores, {findings, place_.context.cancel},
                             [&] { return std::make_unique<GoodRows>(shape_, unwanted, kept, mutex); });
    kept.seal();
  }

  void write_kept(const delta::GroupSpill& kept) {
    const Schema& stored = comparison_.table().schema();
    const Conformer conformer(stored, as_they_are(stored), transaction_->schema(), {});
    const std::unique_ptr<BatchWriter> writer = transaction_->open_writer(place_.context);
    Batch out(transaction_->schema());
    kept.read(0, [&](Batch& rows) {
      place_.context.cancel.check();
      out.clear();
      conformer.apply(rows, out, place_.context.findings);
      writer->write(out);
    });
    finish(*writer);
  }

  /// A row of a merge that heeds the stored order gets past a later one only after a removal.
  void write_deletes() {
    const std::unique_ptr<BatchWriter> writer = transaction_->open_writer(place_.context);
    const Mending& mending = comparison_.mending();
    int64_t sequence = 0;
    mending.write_deletes(Mending::gone, transaction_->schema(), sequence, *writer);
    if (const std::optional<Merge>& merge = comparison_.request().merge; merge && merge->heeds_stored_order)
      mending.write_deletes(Mending::faulty, transaction_->schema(), sequence, *writer);
    finish(*writer);
  }

  /// Without a merge, nothing else would start the versions that a history is given.
  MappedSchema offered() const {
    MappedSchema mapped = as_they_are(shape_.columns);
    if (route_ != Route::rewrite || task_.write.mode != WriteMode::scd2) return mapped;
    const auto add = [&](const std::string& name, TypeId type, AuditValue value, const char* text) {
      mapped.fields.push_back({name, type});
      mapped.origins.push_back(shape_.columns.size() + mapped.audit.size());
      mapped.audit.push_back({name, value, text});
    };
    const HistoryColumns& history = task_.write.history;
    if (!history.current.empty()) add(history.current, TypeId::string, AuditValue::constant, "true");
    if (task_.write.sequence_by.empty()) {
      add(history.start, TypeId::timestamp, AuditValue::now, "");
    } else if (shape_.order.size() == 1) {
      mapped.fields.push_back({history.start, shape_.columns[shape_.order[0]].type});
      mapped.origins.push_back(shape_.order[0]);
    } else if (found_.differences.faults() > found_.differences.extra) {
      throw Error(
          ErrorKind::unsupported,
          "a history that is ordered by several columns cannot be repaired while a key has two current rows",
          "load it afresh with `inlet refresh`");
    }
    return mapped;
  }

  void write_wanted() {
    const std::shared_ptr<const ReadFile> hashes = comparison_.mending().wanted.finish();
    if (!hashes && route_ != Route::reload) return;
    RowSet wanted(hashes.get());
    const Conformer conformer(shape_.columns, offered(), transaction_->schema(), {});
    comparison_.read_again([&] { return std::make_unique<WantedRows>(*this, wanted, conformer); },
                           transaction_->keeps_order(), provenance_);
  }

  void finish(BatchWriter& writer) {
    Json receipt = writer.finish();
    const std::scoped_lock lock(mutex_);
    receipts_.push_back(std::move(receipt));
  }

  bool commit(Transaction& transaction) {
    place_.context.cancel.check();
    Commit commit{std::move(receipts_), comparison_.position()};
    const Json id = name_commit(*commit.position);
    const CommitOutcome outcome = transaction.commit(commit, place_.context);
    if (outcome != CommitOutcome::unknown) return outcome == CommitOutcome::committed;
    return has_commit(*place_.open.sink, place_.open.key, id);
  }

  Comparison& comparison_;
  const Comparison::Result& found_;
  const Workplace& place_;
  const Task& task_;
  const Shape& shape_;
  DestinationKind kind_;
  Provenance provenance_{now_micros(), random_uuid()};
  Route route_ = Route::append;
  std::unique_ptr<Transaction> transaction_;
  std::mutex mutex_;
  std::vector<Json> receipts_;
};

}  // namespace

bool repair(Comparison& comparison, const Comparison::Result& found) {
  return Repair(comparison, found).run();
}

}  // namespace inlet::verify
