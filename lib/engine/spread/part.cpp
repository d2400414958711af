#include "engine/spread/part.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sql/pool.h"
#include "engine/rejected_row.h"
#include "engine/run.h"
#include "engine/spread/fitted_source.h"
#include "engine/spread/lines.h"
#include "engine/transfer.h"
#include "storage/stores/scope.h"
#include "task/shared_scan.h"

namespace inlet::spread {
namespace {

constexpr int part_replans_max = 3;

/// The part calls for other columns than the leader has.
struct Misfit {};

bool would_recur(const Error& error) {
  using enum ErrorKind;
  const ErrorKind kind = error.kind();
  return !error.retryable() && (kind == data || kind == source || kind == destination || kind == unsupported);
}

Provenance provenance_of(const Json& json) {
  return {json["time"].as_int(), json["run_id"].as_string(), json["window_start"].optional_string(),
          json["window_end"].optional_string()};
}

class Part {
 public:
  Part(const Json& work, const HelperSetting& setting)
      : work_(work),
        setting_(setting),
        task_(task_from_json(work["task"])),
        columns_(schema_of(work["columns"])),
        is_final_(work["final"].as_bool()),
        cancel_(&setting.cancel, work["join_seconds"].as_double()) {}

  Json load() {
    try {
      return open_and_load();
    } catch (const Misfit&) {
      return Json::object({{"misfit", true}});
    } catch (const Indivisible& whole) {
      return Json::object({{"indivisible", whole.reason}});
    } catch (const Error& error) {
      if (cancel_.is_cancelled() && !setting_.cancel.is_cancelled()) {
        return Json::object({{"indivisible",
                              "an executor could not get at the table in time, as when a "
                              "statement is waiting to alter it"}});
      }
      if (!would_recur(error)) throw;
      return Json::object({{"error", to_json(error)}, {"bad_rows", bad_rows_}});
    }
  }

 private:
  Json open_and_load() {
    const StoreScope stores(cancel_);
    const sql::Borrower borrower(false);
    OpenTask open(task_, setting_.connections, cancel_);
    SharedScan* scan = open.source->shared_scan();
    if (open.key != work_["task_key"].as_string() || scan == nullptr || !open.sink->can_share()) {
      throw Error(ErrorKind::config,
                  fmt::format("{} is not the source that the driver has", quote(open.identity.name)),
                  "give every machine the same connections");
    }
    add_origin_columns(task_, open.key);
    const std::unique_ptr<Writing> writing = open.sink->join(work_["ticket"]);
    scan->join(work_["part"]);
    for (int replans = 0;; ++replans) {
      try {
        Json result = transfer(open, *writing);
        result.set("seam", scan->seam());
        open.source->end_scan();
        Json requests = Json::object();
        for (const auto& [kind, count] : stores.requests()) requests.set(kind, count);
        result.set("requests", std::move(requests));
        return result;
      } catch (const Replan&) {
        // What it would learn here, the leader has to learn for all.
        if (!is_final_ || replans == part_replans_max) throw Misfit();
      }
    }
  }

  /// Guessed types hold only if the part's own guess is the same, since a known type takes values that would
  /// change a guess. Final ones hold for every row.
  Schema fetch_own_columns(Source& source) const {
    Schema own;
    try {
      own = source.fetch_schema(is_final_ ? columns_ : schema_of(work_["known"]));
    } catch (const Error& error) {
      // Whether it is a fault of the whole, as a part with only empty files is not, is for the leader to see.
      if (would_recur(error)) throw Misfit();
      throw;
    }
    for (const Field& field : own) {
      const std::optional<size_t> place = find_field(columns_, field.name);
      if (!place || columns_[*place].name != field.name) throw Misfit();
      const Type& type = columns_[*place].type;
      if (type != field.type && !(is_final_ && can_cast(field.type, type))) throw Misfit();
    }
    return own;
  }

  bool set_aside(const BadRow& row) {
    Json packed = pack(row);
    bad_bytes_ += packed.dump().size();
    if (bad_bytes_ > Pass::lesson_bytes_max) throw Indivisible{"a part has too many bad rows to hand back"};
    bad_rows_.push(std::move(packed));
    if (!task_.policy.quarantine) Findings().reject(with_only(task_.copied, row));
    return true;
  }

  Json transfer(OpenTask& open, Writing& writing) {
    bad_rows_ = Json::array();
    bad_bytes_ = 0;
    const std::unique_ptr<Source> source =
        fit_source(*open.source, fetch_own_columns(*open.source), columns_);
    Findings findings({task_.policy.strict, [this](const BadRow& row) { return set_aside(row); }});
    const DestinationState destination;
    const std::vector<std::string> key = work_["key"].as_strings();
    const PassInput input{open, destination, columns_, key, {findings, cancel_}};
    const std::unique_ptr<Pass> pass = task_.read.method == ReadMethod::watermark
                                           ? join_watermark_pass(input, work_["pass"])
                                           : begin_full_pass(input, Takeover::refuse, "");
    const MappedSchema mapped = map_schema(task_, columns_);
    const RowChoice choice(task_.read, columns_);
    const Conformer conformer(columns_, mapped, writing.schema(), key);

    Cores cores(threads_for(setting_.threads));
    Cores::Share own(cores);
    own.take();
    ScanRequest request{cores.count()};
    Schema scanned = columns_;
    pass->prepare(request, scanned);
    const ScanPlan plan = source->plan(request);
    cancel_.set_timeout(0);
    std::atomic<uint64_t> rows_seen = 0;
    Transferred moved;
    run_transfer({*source, plan.splits, scanned, *pass, choice, conformer, writing, false, rows_seen,
                  provenance_of(work_["provenance"])},
                 cores, input.context, moved);
    return Json::object({{"rows", moved.rows},
                         {"rows_left_out", moved.rows_left_out},
                         {"receipts", Json::array(std::move(moved.receipts))},
                         {"findings", pack(findings)},
                         {"bad_rows", bad_rows_},
                         {"lesson", pass->lesson()}});
  }

  const Json& work_;
  const HelperSetting& setting_;
  Task task_;
  /// The leader's.
  Schema columns_;
  bool is_final_;
  CancelToken cancel_;
  Json bad_rows_ = Json::array();
  size_t bad_bytes_ = 0;
};

}  // namespace

Json load_part(const Json& work, const HelperSetting& setting) { return Part(work, setting).load(); }

}  // namespace inlet::spread
