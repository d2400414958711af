#include "engine/verify/comparison.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/files/target.h"
#include "engine/definition_notes.h"
#include "engine/mapping.h"
#include "engine/merge_plan.h"
#include "engine/refresh.h"
#include "engine/scan.h"

namespace inlet::verify {
namespace {

std::string option_of(const Task& task, std::string_view name) {
  return OptionReader(task.destination.options).take(name).value_or("");
}

/// Such a column says when or how a row was loaded, which the source cannot tell.
bool is_of_load(const AuditColumn& audit) {
  using enum AuditValue;
  return audit.value == now || audit.value == run_id || audit.value == window_start ||
         audit.value == window_end;
}

Error unverifiable(std::string_view reason, std::string hint = "leave the task out with --table") {
  return {ErrorKind::unsupported, fmt::format("the task cannot be verified: {}", reason), std::move(hint)};
}

}  // namespace

bool copies_bytes(const Task& task) { return equals_ignoring_case(option_of(task, "format"), "binary"); }

bool rewrites_files(const OpenTask& open) {
  if (kind_of(*open.sink) != DestinationKind::files || open.task.read.method != ReadMethod::full)
    return false;
  const std::string behavior = to_lower(option_of(open.task, "copyBehavior"));
  return !option_of(open.task, "fileName").empty() ||
         (open.reads_files && (behavior.empty() || behavior.starts_with("preserve")));
}

void require_comparable(const Task& task) {
  if (task.source.location == "-") throw unverifiable("stdin cannot be read again");
  if (task.destination.location == "-") throw unverifiable("what was written to stdout cannot be read back");
  const bool is_incremental = task.read.method != ReadMethod::full;
  if (is_incremental && task.write.mode == WriteMode::overwrite)
    throw unverifiable("each load overwrites the last, and the position does not say which rows that took");
  if (is_incremental && (option_of(task, "subfolder") + option_of(task, "fileName")).find('{') != npos)
    throw unverifiable("its loads go to dated places, which are not recorded");
  if (copies_bytes(task) && to_lower(option_of(task, "copyBehavior")).starts_with("merge"))
    throw unverifiable("the bytes of merged files cannot be told apart");
}

Comparison::Comparison(const Workplace& place, std::atomic<uint64_t>& rows_seen)
    : place_(place), task_(place.open.task), rows_seen_(rows_seen), kind_(kind_of(*place.open.sink)) {
  OpenTask& open = place.open;
  open.sink->recover();
  destination_ = open.sink->inspect(open.key);
  position_ = destination_.position;
  look_past_request(destination_);
  require_same_definition(task_, destination_);
  if (!destination_.gap.empty()) place.context.findings.warn("there is a gap: " + destination_.gap);
  is_shared_ = place.is_shared || !open.sink->fetch_other_tasks().empty();
  if (kind_ == DestinationKind::files)
    format_ = files::Target(place.connections.resolve(task_.destination)).output.format().name;
  horizon_ = find_horizon(place, destination_, is_shared_);
  outlook_ = horizon_->outlook();
  if (is_shared_ && !replaces_files(task_)) outlook_.surplus_reason = "other tasks load the table too";
  schema_ = fetch_schema();
  if (!schema_.empty()) plan_shape();
  if (!schema_.empty() && destination_.has_rows) open_table();
}

Schema Comparison::fetch_schema() {
  Schema known = known_types(task_, destination_.schema);
  has_source_ = horizon_->choose();
  return has_source_ ? place_.open.source->fetch_schema(known) : known;
}

void Comparison::plan_shape() {
  mapped_ = map_schema(task_, schema_);
  if (copies_bytes(task_)) {
    // The two sides' paths agree only below their folders.
    mapped_.origins[0] = schema_.size() + mapped_.audit.size();
    mapped_.audit.push_back({mapped_.fields[0].name, AuditValue::file});
  }
  protect_history(task_, mapped_, destination_.schema);
  const bool is_incremental = task_.read.method != ReadMethod::full;
  request_ = {.schema = mapped_.fields,
              // The files of a full load have its own columns, and a single one takes no append.
              .overwrite = kind_ == DestinationKind::files && !is_incremental,
              .partition_by = task_.write.partition_by,
              .merge = plan_merge(task_, schema_, mapped_, place_.open.source->fetch_key()),
              .incremental = is_incremental,
              .source = place_.open.identity.object,
              .widens = task_.write.widens};
  if (request_.merge) request_.merge->keeps_every_version &= request_.merge->heeds_stored_order;
  transaction_ = place_.open.sink->begin(request_);
  shape_.columns = transaction_->schema();
  shape_.forms.resize(shape_.columns.size());
  shape_.null_text = option_of(task_, "nullValue");
  choose_key();
  const bool keeps_paths = option_of(task_, "fileName").empty() &&
                           !to_lower(option_of(task_, "copyBehavior")).starts_with("flatten") &&
                           option_of(task_, "compression").empty();
  for (size_t i = 0; i < shape_.columns.size(); ++i) {
    const std::optional<size_t> offered = find_field(mapped_.fields, shape_.columns[i].name);
    if (!offered) continue;
    shape_.forms[i] = form_of(mapped_.fields[*offered], shape_.columns[i]);
    const size_t origin = mapped_.origins[*offered];
    // A history starts no version for a change in an audit column.
    const bool is_unsaid = origin >= schema_.size() && (is_of_load(mapped_.audit[origin - schema_.size()]) ||
                                                        task_.write.mode == WriteMode::scd2);
    const bool is_key = std::ranges::count(shape_.key, i) > 0;
    if (is_key && origin >= schema_.size() && is_of_load(mapped_.audit[origin - schema_.size()]))
      throw unverifiable(fmt::format("its key {} changes with every load", quote(shape_.columns[i].name)));
    const bool is_renamed = copies_bytes(task_) && !keeps_paths && shape_.columns[i].name == "path";
    if (!is_key && !is_unsaid && !is_renamed) shape_.values.push_back(i);
  }
  if (shape_.key.empty() && shape_.values.empty()) throw unverifiable("it copies no column of the source");
}

void Comparison::choose_key() {
  if (const std::optional<Merge>& merge = request_.merge) {
    shape_.merges = true;
    for (const std::string& name : merge->keys) shape_.key.push_back(*find_field(shape_.columns, name));
    for (const std::string& name : merge->order_by) {
      if (const std::optional<size_t> place = find_field(shape_.columns, name))
        shape_.order.push_back(*place);
    }
    return;
  }
  const auto stored_place = [&](const std::string& name) {
    const auto origin = std::ranges::find(mapped_.origins, find_field(schema_, name).value_or(SIZE_MAX));
    if (origin == mapped_.origins.end()) return std::optional<size_t>();
    return find_field(shape_.columns, mapped_.fields[origin - mapped_.origins.begin()].name);
  };
  for (const std::string& name : task_.read.key.empty() ? place_.open.source->fetch_key() : task_.read.key) {
    const std::optional<size_t> place = stored_place(name);
    if (!place) return shape_.key.clear();
    shape_.key.push_back(*place);
  }
  if (shape_.key.empty() || task_.read.method != ReadMethod::watermark) return;
  shape_.stamp = stored_place(task_.read.column);
  if (!shape_.stamp && outlook_.surplus_reason.empty())
    outlook_.surplus_reason = "the watermark column, which tells a row's earlier versions, is not copied";
}

Shape::Form Comparison::form_of(const Field& offered, const Field& column) const {
  const bool is_text = column.type.id == TypeId::string;
  if (kind_ == DestinationKind::database)
    return {.spelling = is_text && offered.type.is_nested() ? Spelling::json : Spelling::exact};
  if (kind_ == DestinationKind::delta) {
    const bool is_partition = std::ranges::any_of(task_.write.partition_by, [&](const std::string& name) {
      return equals_ignoring_case(name, column.name);
    });
    return {.spelling = is_partition ? Spelling::nullified : Spelling::exact};
  }
  const bool is_unquoted = format_ == "csv" && OptionReader(task_.destination.options).take("quote") == "";
  const bool is_spelled = column.type.is_nested() || column.type.id == TypeId::binary;
  return {.as_text = (format_ == "csv" || format_ == "json") && is_spelled,
          .spelling = format_ == "json" && column.type.is_nested() ? Spelling::json
                      : is_unquoted                                ? Spelling::nullified
                                                                   : Spelling::exact};
}

void Comparison::open_table() {
  StoredChoice choice;
  if (task_.write.mode == WriteMode::scd2) choice.end = task_.write.history.end;
  if (replaces_files(task_)) choice = {"", place_.open.key, outlook_.unread_files};
  using enum StoredTable::Layout;
  const bool has_header =
      format_ != "csv" || OptionReader(task_.destination.options).take_bool("header").value_or(true);
  table_.emplace(*place_.open.sink, shape_, std::move(choice),
                 copies_bytes(task_) ? bytes
                 : has_header        ? named
                                     : headless);
  for (const std::string& name : table_->left_out()) {
    place_.context.findings.warn(fmt::format(
        "column {} was not compared, since the destination gives it back in another type", quote(name)));
  }
}

void Comparison::read_table(Prints& prints, Result& result) {
  Findings unreadable({.set_aside = [&](const BadRow& row) {
    if (result.unreadable_stored_rows++ == 0)
      place_.context.findings.warn("the destination has a row that cannot be read: " + fault_of(row));
    return true;
  }});
  result.differences.unchecked = table_->add_to(prints, place_.cores, {unreadable, place_.context.cancel});
}

void Comparison::read_source(const std::function<std::unique_ptr<RowTaker>()>& open_taker, bool keeps_order,
                             const Provenance& provenance, Result& result) {
  if (!has_source_) return;
  Source& source = *place_.open.source;
  const Findings::Policy policy{.set_aside = [&](const BadRow& row) {
    if (!task_.policy.quarantine) Findings().reject(row);
    return true;
  }};
  Findings unreadable(policy);
  Findings misfits(policy);
  ScanRequest request{keeps_order ? 1 : place_.cores.count()};
  Schema scanned = schema_;
  horizon_->prepare(request, scanned);
  const ScanPlan plan = source.plan(request);
  const Projection projection(task_.read, schema_, mapped_, shape_);
  const auto judge = [&](const Batch& batch, const Json& split, std::span<Role> roles) {
    horizon_->judge(batch, split, roles);
  };
  scan_source({source, plan.splits, scanned, projection, judge, open_taker, misfits,
               kind_ == DestinationKind::database ? transaction_.get() : nullptr, provenance, keeps_order,
               &rows_seen_},
              place_.cores, {unreadable, place_.context.cancel});
  source.end_scan();
  result.unreadable_source_rows = unreadable.rows_rejected();
  result.rows_rejected = unreadable.rows_rejected() + misfits.rows_rejected();
}

void Comparison::read_again(const std::function<std::unique_ptr<RowTaker>()>& open_taker, bool keeps_order,
                            const Provenance& provenance) {
  if (!are_alike(fetch_schema(), schema_)) throw Replan();
  Result unused;
  read_source(open_taker, keeps_order, provenance, unused);
}

/// Only a Delta table is read as it was inspected.
bool Comparison::has_position_moved() const {
  if (kind_ == DestinationKind::delta) return false;
  const std::optional<Position> now = place_.open.sink->inspect(place_.open.key).position;
  return now.has_value() != position_.has_value() || (now && now->state != position_->state);
}

std::optional<Comparison::Result> Comparison::run(size_t examples_max, bool mends) {
  Result result{.pending_files = outlook_.pending_files};
  Prints prints(shape_);
  if (table_) read_table(prints, result);
  const bool has_moved = has_position_moved();
  if (has_moved && mends) return std::nullopt;
  const Provenance provenance{now_micros()};
  read_source([&] { return take_prints(prints); }, false, provenance, result);
  if (has_moved && !prints.agree()) return std::nullopt;
  const Horizon::Beyond beyond = horizon_->look_beyond(prints);
  result.source_rows = prints.source().rows;
  result.stored_rows = prints.stored().rows + result.unreadable_stored_rows + result.differences.unchecked;
  result.pending = prints.pending() + beyond.rows;
  result.passed_over = beyond.passed_over;
  if (mends) mending_.emplace(shape_);
  if (beyond.is_truncated) {
    place_.context.findings.warn(
        "the source has been truncated since the last load, so all its rows are pending");
    result.pending = std::exchange(result.source_rows, 0);
    result.differences = {.unchecked = result.stored_rows};
    return result;
  }

  const uint64_t of_unread_files = result.differences.unchecked;
  const MatchRules rules{keeps_surplus(), examples_max, task_.read.method == ReadMethod::watermark};
  Differences& found = result.differences =
      match(prints, rules, mends ? &*mending_ : nullptr, place_.context.cancel);
  if (found.faults() > 0 && horizon_->has_moved()) return std::nullopt;
  if (found.unchecked > 0 && keeps_surplus())
    place_.context.findings.warn("rows that the source lacks are no fault, since " + outlook_.surplus_reason);
  found.unchecked += of_unread_files;
  found.extra += result.unreadable_stored_rows;
  return result;
}

}  // namespace inlet::verify
