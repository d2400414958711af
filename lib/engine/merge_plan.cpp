#include "engine/merge_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

void order_by_sequence(const Task& task, const Schema& offered, Merge& merge) {
  merge.order_by.clear();
  for (const std::string& name : task.write.sequence_by) {
    const std::string& column = offered[require_field(offered, name, "sequence_by column")].name;
    if (std::ranges::count(merge.order_by, column) == 0) merge.order_by.push_back(column);
  }
  merge.heeds_stored_order = true;
  merge.keeps_every_version = merge.history.has_value();
}

}  // namespace

std::optional<Merge> plan_merge(const Task& task, const Schema& source, const MappedSchema& mapped,
                                const std::vector<std::string>& source_key) {
  if (!task.write.merges()) return std::nullopt;
  const auto stored_name = [&](const std::string& name) {
    const auto origin = std::find(mapped.origins.begin(), mapped.origins.end(), find_field(source, name));
    return origin == mapped.origins.end() ? "" : mapped.fields[origin - mapped.origins.begin()].name;
  };
  Merge merge{.keys = task.write.keys, .time_micros = now_micros()};
  for (std::string& key : merge.keys)
    key = mapped.fields[require_field(mapped.fields, key, "key column")].name;
  if (merge.keys.empty())
    std::transform(source_key.begin(), source_key.end(), std::back_inserter(merge.keys), stored_name);
  if (merge.keys.empty() || std::count(merge.keys.begin(), merge.keys.end(), "") > 0) {
    throw Error(ErrorKind::config, "merging needs a key, and no primary key of the source is copied",
                "name the key's columns with --key, a job's upsertSettings or a pipeline's primary_keys");
  }
  if (task.read.method == ReadMethod::watermark && !stored_name(task.read.column).empty())
    merge.order_by = {stored_name(task.read.column)};
  if (task.write.mode == WriteMode::scd2) merge.history = task.write.history;
  merge.follows_log = task.read.method == ReadMethod::changes;
  if (!task.write.sequence_by.empty()) {
    order_by_sequence(task, mapped.fields, merge);
  } else if (merge.history && merge.follows_log) {
    merge.keeps_every_version = find_field(mapped.fields, merge.history->start).has_value();
  }
  for (size_t i = 0; i < mapped.fields.size(); ++i) {
    if (mapped.origins[i] >= source.size()) merge.unversioned.push_back(mapped.fields[i].name);
  }
  return merge;
}

void protect_history(const Task& task, const MappedSchema& mapped, const Schema& destination) {
  if (task.write.mode == WriteMode::scd2 || !(task.write.merges() || task.write.mirrors)) return;
  const auto is_only_stored = [&](const std::string& name) {
    return find_field(destination, name) && !find_field(mapped.fields, name);
  };
  for (const HistoryColumns& history : {HistoryColumns(), HistoryColumns{"Valid_From", "Valid_To"}}) {
    if (!is_only_stored(history.start) || !is_only_stored(history.end)) continue;
    throw Error(
        ErrorKind::destination,
        fmt::format("the destination keeps history in {}, which {} would throw away",
                    quote_all({history.start, history.end}), task.write.merges() ? "an upsert" : "this load"),
        "load it with --mode scd2 (SCD_TYPE_2), load another table, or replace its rows with `inlet refresh "
        "--discard-history`");
  }
}

}  // namespace inlet
