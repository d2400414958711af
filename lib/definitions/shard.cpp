#include "definitions/shard.h"

#include "base/environment.h"
#include "base/ids.h"
#include "base/text.h"

namespace inlet {
namespace {

constexpr const char* shard_count_variable = "INLET_SHARDS";

std::optional<uint64_t> number_in_variable(const char* name) {
  const char* text = filled_variable(name);
  if (text == nullptr) return std::nullopt;
  if (const std::optional<uint64_t> number = whole_number<uint64_t>(text)) return number;
  throw Error(ErrorKind::usage, fmt::format("{} is {}, and not a whole number", name, quote(text)));
}

/// An array may start anywhere and count in steps, but a list with holes does not say what lies between.
Shard slurm_shard(uint64_t index) {
  const uint64_t first = number_in_variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const uint64_t step = std::max<uint64_t>(number_in_variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const std::optional<uint64_t> last = number_in_variable("SLURM_ARRAY_TASK_MAX");
  const std::optional<uint64_t> count = number_in_variable("SLURM_ARRAY_TASK_COUNT");
  // That is how one share is submitted again, and it must not run them all.
  if (count == 1U) {
    throw Error(ErrorKind::usage, "a Slurm array of one does not say how many shares there are",
                "give --shard I/N");
  }
  if (last && count && index >= first && (index - first) % step == 0 && (*last - first) / step + 1 == *count)
    return {(index - first) / step + 1, *count};
  throw Error(ErrorKind::usage, "the Slurm array's indexes are not one even range",
              "submit it as --array=1-N, or give --shard I/N");
}

Shard shard_of_worker() {
  if (const std::optional<uint64_t> index = number_in_variable("SLURM_ARRAY_TASK_ID"))
    return slurm_shard(*index);
  const std::optional<uint64_t> index = number_in_variable("JOB_COMPLETION_INDEX");
  if (!index) {
    throw Error(ErrorKind::usage, "--shard auto found neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX",
                "run it in a Slurm array or a Kubernetes Indexed Job, or give --shard I/N");
  }
  if (const std::optional<uint64_t> count = number_in_variable(shard_count_variable))
    return {*index + 1, *count};
  throw Error(ErrorKind::usage, "Kubernetes does not tell a pod how many there are",
              fmt::format("set {} to the Job's completions", shard_count_variable));
}

}  // namespace

std::string unit_of(const Task& task) {
  const bool shares_stream = task.read.method == ReadMethod::changes && !task.source.table.empty();
  const Endpoint& end = shares_stream ? task.source : task.destination;
  std::vector<std::string> parts = {end.location, end.database};
  for (const auto& [name, value] : end.values) parts.insert(parts.end(), {name, value});
  if (shares_stream) return Json(parts).dump();
  OptionReader options(end.options);
  parts.insert(parts.end(), {to_lower(table_name(end)), options.take("subfolder").value_or(""),
                             options.take("fileName").value_or("")});
  return Json(parts).dump();
}

Shard parse_shard(const std::string& text) {
  const size_t slash = text.find('/');
  const Shard shard = text == "auto"  ? shard_of_worker()
                      : slash == npos ? Shard{0, 0}
                                      : Shard{whole_number<uint64_t>(text.substr(0, slash)).value_or(0),
                                              whole_number<uint64_t>(text.substr(slash + 1)).value_or(0)};
  if (shard.number >= 1 && shard.number <= shard.count) return shard;
  throw Error(ErrorKind::usage,
              text == "auto" ? fmt::format("this worker is number {} of only {}", shard.number, shard.count)
                             : fmt::format("--shard takes I/N or auto, not {}", quote(text)),
              "shards count from 1, as in --shard 1/4");
}

void keep_share(Job& job, const Shard& shard) {
  keep_tasks(job, [&](const Task& task) {
    return *whole_number<uint64_t>(digest(unit_of(task)).substr(0, 16), 16) % shard.count + 1 == shard.number;
  });
}

}  // namespace inlet
