#include "definitions/copyjob/content.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "connections/url.h"
#include "definitions/copyjob/columns.h"
#include "definitions/copyjob/salesforce.h"
#include "definitions/file_settings.h"
#include "definitions/table_settings.h"
#include "definitions/translator.h"

namespace inlet::copyjob {
namespace {

TaskPolicy read_policy(const Node& node) {
  TaskPolicy policy{.retries = node["retry"].count().value_or(0)};
  if (const std::string timeout = node["timeout"].text(); !timeout.empty()) {
    const std::optional<int64_t> micros =
        timeout.find(':') == std::string::npos ? std::nullopt : parse_span(timeout);
    if (!micros) node["timeout"].error(fmt::format("{} is not a span such as 0.12:00:00", quote(timeout)));
    policy.timeout_seconds = static_cast<double>(micros.value_or(0)) / micros_per_second;
  }
  return policy;
}

Endpoint read_table(const Node& node, const Side& side, bool needs_name) {
  const Node dataset = node["datasetSettings"].required();
  Endpoint endpoint = side.root;
  if (std::string schema = dataset["schema"].text(); !schema.empty()) endpoint.schema = std::move(schema);
  endpoint.table = needs_name ? dataset["table"].required_text() : dataset["table"].text();
  // Real jobs carry these on tables, where they mean nothing.
  dataset["firstRowAsHeader"].boolean();
  node["storeSettings"]["type"].text();
  node["formatSettings"]["type"].text();
  node["formatSettings"]["enableVertiParquet"].boolean();
  return endpoint;
}

FileSettings file_settings(const Node& node) {
  node["storeSettings"]["type"].text();
  node["formatSettings"]["type"].text();
  const Node dataset = node["datasetSettings"];
  return {dataset, dataset["location"], node["storeSettings"], node["formatSettings"]};
}

void read_partition_settings(const Node& outer, const Side& side, Activity& activity) {
  const Node settings = outer["partitionSettings"].exists() ? outer["partitionSettings"] : outer;
  read_partitions(outer["partitionOption"], settings, side, activity);
  if (!settings["partitionNames"].items().empty())
    settings["partitionNames"].refuse("reading only some partitions is not supported");
}

void read_watermark(const Node& changes, const std::vector<Node>& columns, Activity& activity) {
  if (columns.size() > 1) changes["columns"].refuse("more than one watermark column is not supported");
  skip_description(columns[0]);
  const Node name = columns[0]["name"];
  activity.task.read.method = ReadMethod::watermark;
  activity.task.read.column = name.required_text();
  activity.uses.push_back({"watermark column", name.text(), name.place()});
}

/// The shape of the settings tells which of the service's mechanisms is meant.
void read_changes(const Node& source, const JobSettings& job, Activity& activity) {
  const Node changes = source["changeDataSettings"];
  const bool reads_all =
      source["changeReadStrategy"].one_supported_of({"Batch", "CDC", "Incremental"}) == "Batch";
  if (!job.is_incremental || reads_all) {
    if (changes["readMethod"].exists() || changes["columns"].exists())
      changes.warn(job.is_incremental ? "this has no effect, as changeReadStrategy is Batch"
                                      : "this has no effect unless jobMode is CDC");
    return changes.skip();
  }
  changes["readMethod"].one_supported_of({"SnapshotPlusIncremental"});
  const bool fails_on_null = changes["nullWatermarkBehavior"].one_of({"Skip", "Fail"}) == "Fail";
  if (const std::vector<Node> columns = changes["columns"].items(); !columns.empty()) {
    read_watermark(changes, columns, activity);
    activity.task.read.fails_on_null = fails_on_null;
  } else if (is_salesforce(job.source)) {
    source.refuse("reading Salesforce's changes without a watermark column is not supported");
  } else {
    activity.task.read.method =
        job.source.kind == Side::Kind::files ? ReadMethod::new_files : ReadMethod::changes;
  }
}

void read_source(const Node& source, const JobSettings& job, Activity& activity) {
  Endpoint& endpoint = activity.task.source;
  if (job.source.kind == Side::Kind::unknown) return source.skip();
  if (job.source.kind == Side::Kind::files) {
    endpoint = read_file_source(file_settings(source), job.source);
  } else if (is_salesforce(job.source)) {
    endpoint = read_salesforce_source(source, job.source);
  } else {
    const Node query = source["datasetSettings"]["querySettings"];
    endpoint = read_table(source, job.source, !query.exists());
    if (query.exists()) {
      endpoint.schema.clear();
      endpoint.table = query["queryName"].text();
      endpoint.query = read_query(query["query"]);
    }
  }
  read_partition_settings(source["partitionSettings"], job.source, activity);
  source["exportSettings"].skip();
  read_changes(source, job, activity);
}

void read_table_settings(const Node& destination, const JobSettings& job, Activity& activity) {
  Task& task = activity.task;
  read_table_option(destination["tableOption"], job.destination, task);
  if (destination["enableChangeDataFeed"].boolean() == true)
    task.destination.options["delta.enableChangeDataFeed"] = "true";
  const Node option = destination["partitionOption"];
  const Node names = destination["partitionNameList"];
  const bool is_partitioned = option.one_of({"None", "PartitionByKey"}) == "PartitionByKey";
  if (is_partitioned && names.items().empty())
    option.error("PartitionByKey needs columns in 'partitionNameList'");
  if (is_partitioned || !option.exists()) {
    task.write.partition_by = read_column_names(names, "partition column", activity);
  } else if (!names.items().empty()) {
    names.warn("this has no effect unless partitionOption is PartitionByKey");
  }
}

WriteSpec read_behavior(const Node& node, const JobSettings& job) {
  const std::string behavior = node.one_of({"Append", "Insert", "Overwrite", "Upsert", "Merge", "SCD2"});
  WriteSpec write{WriteMode::append};
  if (behavior == "Overwrite") write.mode = WriteMode::overwrite;
  if (behavior == "Upsert" || behavior == "Merge") write.mode = WriteMode::upsert;
  if (behavior == "SCD2")
    write = {.mode = WriteMode::scd2, .history = {"Valid_From", "Valid_To", "Is_Current"}};
  if (job.destination.kind == Side::Kind::files) {
    if (write.merges()) node.error("rows cannot be merged into files");
    // Files replace those of the same name, and leave the folder's others alone.
    return {WriteMode::append};
  }
  // In Batch mode every load is a full one.
  if (job.truncates_first && !job.is_incremental && !write.merges()) write.mode = WriteMode::overwrite;
  write.truncate_first = job.truncates_first && (job.is_incremental || write.merges());
  return write;
}

void read_destination(const Node& destination, const JobSettings& job, Activity& activity) {
  Task& task = activity.task;
  if (job.destination.kind == Side::Kind::unknown) return destination.skip();
  const Node behavior = destination.either("writeBehavior", "writeBehaviour");
  task.write = read_behavior(behavior, job);
  task.write.timestamp_ntz = destination["enableTimestampNtz"].boolean().value_or(true);
  destination["applyVOrder"].boolean();
  destination["importSettings"].skip();
  if (job.destination.kind == Side::Kind::files) {
    // Each increment needs a file of its own.
    const std::string stem =
        task.read.method == ReadMethod::full ? path_segment(table_name(task.source)) : "";
    task.destination = read_file_destination(file_settings(destination), job.destination, stem);
    return;
  }
  task.destination = read_table(destination, job.destination, true);
  // The service empties a table and leaves its definition alone; only Overwrite gives a Delta table a new
  // one.
  const bool is_overwrite = equals_ignoring_case(behavior.text(), "Overwrite");
  task.write.keeps_columns = is_overwrite ? job.destination.is_database() : job.truncates_first;
  if (is_overwrite && task.read.method != ReadMethod::full)
    behavior.warn("each run that finds new rows replaces the whole table by just those rows");
  read_table_settings(destination, job, activity);
  read_upsert(destination["upsertSettings"], job.source, job.destination, activity);
}

Activity read_activity(const Node& node, const JobSettings& job) {
  node["id"].text();
  const Node properties = node["properties"].required();
  Activity activity{
      Task{.source = job.source.root, .destination = job.destination.root, .policy = job.policy},
      node.place(), job.source.connection, job.destination.connection};
  properties["enableStaging"].boolean();
  read_columns(properties, job, activity);
  read_source(properties["source"].required(), job, activity);
  read_destination(properties["destination"].required(), job, activity);
  return activity;
}

JobSettings read_settings(const Node& root, const Surroundings& around, bool has_activities) {
  root["$schema"].text();
  JobSettings job{around.identity};
  for (const std::string& name :
       {root["name"].text(), around.file_name.substr(0, around.file_name.rfind('.'))}) {
    if (job.identity.name.empty()) job.identity.name = name;
  }
  if (job.identity.id.empty()) job.identity.id = uuid_of(job.identity.name);
  const Node properties = root["properties"].required();
  job.is_incremental = properties["jobMode"].required().one_of({"Batch", "CDC"}) == "CDC";
  job.truncates_first = properties["fullLoadBehavior"].one_of({"Truncate", "None"}) == "Truncate";
  job.policy = read_policy(properties["policy"]);
  for (const auto& [key, side] : {std::pair{"source", &job.source}, {"destination", &job.destination}}) {
    if (has_activities || properties[key].has("type"))
      *side = read_side(properties[key].required(), around.siblings);
  }
  if (is_salesforce(job.destination)) {
    properties["destination"].refuse("Salesforce is not supported as a destination");
    job.destination.kind = Side::Kind::unknown;
  }
  if (job.source.kind != Side::Kind::unknown && job.destination.kind != Side::Kind::unknown &&
      (job.source.format == "binary") != (job.destination.format == "binary"))
    properties["destination"]["type"].error("Binary is copied only from Binary and to Binary");
  if (job.truncates_first && job.destination.kind == Side::Kind::files)
    properties["fullLoadBehavior"].warn("this has no effect on a folder of files");
  return job;
}

/// The activities that write to each table.
class Writers {
 public:
  void add(const Node& node, const Task& task) {
    const auto [entry, is_first] =
        first_.emplace(table_name(task.destination), std::pair{node.place().path, task});
    const auto& [path, first] = entry->second;
    const bool overwrites =
        task.write.mode == WriteMode::overwrite || first.write.mode == WriteMode::overwrite;
    if (!is_first && overwrites && to_json(task) != to_json(first)) {
      node["properties"]["destination"].error(
          fmt::format("{} loads {} too, and one of the two overwrites it", path, quote(entry->first)));
    }
  }

 private:
  std::map<std::string, std::pair<std::string, Task>> first_;
};

}  // namespace

void read_content(Definition& definition, const Surroundings& around, Item& item) {
  const Node root = definition.root().required();
  const std::vector<Node> nodes = root["activities"].items();
  const JobSettings job = read_settings(root, around, !nodes.empty());
  item.name = job.identity.name;
  const std::string common_refusal = definition.take_refusal();
  Writers writers;
  std::map<std::string, std::string> path_of;
  for (const Node& node : nodes) {
    Activity activity = read_activity(node.required(), job);
    Task& task = activity.task;
    task.refusal = definition.take_refusal();
    if (!common_refusal.empty()) task.refusal = common_refusal;
    const bool is_whole = task.refusal.empty() &&
                          (!task.destination.table.empty() || job.destination.kind == Side::Kind::files);
    // Real jobs list a table twice by accident, and appending it twice is never what they mean.
    if (const auto [same, is_new] = path_of.emplace(to_json(task).dump(), activity.place.path);
        is_whole && !is_new) {
      node.warn(fmt::format("this repeats {}, and is loaded once", same->second));
      continue;
    }
    if (is_whole && !task.destination.table.empty()) writers.add(node, task);
    item.activities.push_back(std::move(activity));
  }
}

}  // namespace inlet::copyjob
