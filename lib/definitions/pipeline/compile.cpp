#include "definitions/pipeline/compile.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "connectors/salesforce/connector.h"
#include "definitions/copy.h"
#include "definitions/pipeline/objects.h"
#include "storage/storage.h"

namespace inlet::pipeline {
namespace {

constexpr const char* default_staging_name = "_inlet_staging";

WriteMode mode_of(Scd scd, ReadMethod method) {
  if (scd == Scd::type_2) return WriteMode::scd2;
  if (method == ReadMethod::full) return WriteMode::overwrite;
  return scd == Scd::type_1 ? WriteMode::upsert : WriteMode::append;
}

/// For a task whose way of reading is set.
void apply_settings(const TableSettings& settings, Task& task) {
  task.write.mode = mode_of(settings.scd, task.read.method);
  const bool has_cursor = task.read.method == ReadMethod::watermark;
  if (task.write.merges()) {
    task.write.keys = settings.primary_keys;
    task.write.sequence_by = settings.sequence_by;
    if (settings.sequence_by.empty() && has_cursor && settings.columns.has(task.read.column))
      task.write.sequence_by = {task.read.column};
  } else if (has_cursor) {
    task.read.key = settings.primary_keys;
  }
  task.read.filter = settings.row_filter;
  task.read.deleted_when = settings.deletion_condition;
  if (has_cursor) task.read.key_sync_seconds = settings.hard_deletion_seconds;
  task.copied = settings.columns;
  for (const auto& [key, value] : settings.table_properties)
    task.destination.options["property." + key] = value;
  if (settings.refreshes_itself && task.read.method != ReadMethod::full) {
    task.refresh.automatic_after_hours = settings.refresh_after_hours;
    task.refresh.discards_history = settings.scd == Scd::type_2;
  }
}

class SpecCompiler {
 public:
  SpecCompiler(const Pipeline& pipeline, const Connections& connections, const CancelToken& cancel)
      : spec_(pipeline.spec),
        connections_(connections),
        cancel_(cancel),
        job_{spec_.name, {}, spec_.warnings} {}

  Job run() {
    if (std::ranges::count(spec_.objects, Object::Kind::schema, &Object::kind) > 0) require_connections();
    check_databases();
    for (const Object& object : spec_.objects) {
      if (object.kind == Object::Kind::schema) add_schema(object);
      if (object.kind == Object::Kind::table) add_table(object);
      if (object.kind == Object::Kind::autoload) add_files(object);
    }
    return std::move(job_);
  }

 private:
  Endpoint source_of(const Object& object) const {
    if (object.files) return object.files->source;
    const TablePath& path = object.source;
    if (spec_.method == Method::foreign_catalog)
      return {connection_location(path.catalog), path.schema, path.table};
    return {.location = connection_location(spec_.connection),
            .schema = path.schema,
            .table = path.table,
            .database = path.catalog.empty() ? spec_.database : path.catalog};
  }

  void require_connections() const {
    std::vector<Endpoint> sources;
    sources.reserve(spec_.objects.size());
    for (const Object& object : spec_.objects) sources.push_back(source_of(object));
    connections_.require(sources);
  }

  /// A connection that names a database beats `source_catalog`.
  void check_databases() {
    std::set<std::string> catalogs;
    for (const Object& object : spec_.objects) catalogs.insert(to_lower(source_of(object).database));
    catalogs.erase("");
    if (catalogs.empty()) return;
    const std::optional<Connection> connection = connections_.find(spec_.connection);
    const std::optional<std::string> own = connection && is_database(connection->url)
                                               ? database_of(mask_references(connection->url))
                                               : std::nullopt;
    if (!own) return;
    if (catalogs.size() > 1) {
      throw Error(ErrorKind::config,
                  fmt::format("connection {} leads to one database, and the objects name {}",
                              quote(spec_.connection), quote_all({catalogs.begin(), catalogs.end()})),
                  "take the database out of the connection's URL, or make a pipeline for each");
    }
    // Oracle's service name ends its DBQ.
    if (own->empty() || own->find(masked_reference) != npos ||
        equals_ignoring_case(base_name(*own), *catalogs.begin()))
      return;
    job_.warnings.push_back(fmt::format("connection {} names its own database, which is read in place of {}",
                                        quote(spec_.connection), quote(*catalogs.begin())));
  }

  /// An exact spelling beats those that differ by case.
  bool has_own_entry(const Object& schema, const std::string& table,
                     const std::set<std::string>& offered) const {
    return std::ranges::any_of(spec_.objects, [&](const Object& other) {
      const std::string& named = other.source.table;
      return other.kind == Object::Kind::table && equals_ignoring_case(named, table) &&
             share_schema(other.source, schema.source) && (named == table || !offered.contains(named));
    });
  }

  void add_schema(const Object& schema) {
    std::vector<TableName> names = fetch_tables(connections_.resolve(source_of(schema)), cancel_);
    const bool is_exact = std::ranges::count(names, schema.source.schema, &TableName::schema) > 0;
    std::erase_if(names, [&](const TableName& name) {
      return name.is_view ||
             (is_exact ? name.schema != schema.source.schema
                       : !name.schema.empty() && !equals_ignoring_case(name.schema, schema.source.schema));
    });
    if (names.empty()) {
      job_.warnings.push_back(
          fmt::format("the schema {} has no table that this user may see", quote(to_string(schema.source))));
    }
    std::set<std::string> offered;
    for (const TableName& name : names) offered.insert(name.table);
    for (const TableName& name : names) {
      if (has_own_entry(schema, name.table, offered)) continue;
      Object table = schema;
      if (!name.schema.empty()) table.source.schema = name.schema;
      table.source.table = name.table;
      table.destination.table = default_table_name(name.table);
      add_table(std::move(table));
    }
  }

  bool is_salesforce(const Endpoint& source) const {
    const std::string kind = connections_.database_kind(source);
    return spec_.is_salesforce || kind == salesforce::scheme ||
           (kind.empty() && source.schema == salesforce::objects_schema);
  }

  /// What cannot be asked of the org is taken to be as usual. A plan then needs no connection, and a missing
  /// object fails its own task alone.
  salesforce::Tracking tracking_of(const Endpoint& object) const {
    if (connections_.database_kind(object) != salesforce::scheme) return {};
    try {
      return salesforce::fetch_tracking(connections_.resolve(object), cancel_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::source && error.kind() != ErrorKind::config) throw;
      return {};
    }
  }

  /// Adds to the settings what Lakeflow finds out by itself.
  void follow_salesforce(TableSettings& settings, Endpoint& source) const {
    source.database.clear();
    const salesforce::Tracking tracking = tracking_of(source);
    if (settings.cursor.empty()) settings.cursor = tracking.cursor;
    if (!settings.takes_formulas && settings.columns.only.empty())
      source.options[salesforce::formulas_option] = "false";
    if (settings.cursor.empty() || tracking.deleted.empty() || settings.scd == Scd::append_only) return;
    source.options[salesforce::deleted_option] = "true";
    const std::string& own = settings.deletion_condition;
    settings.deletion_condition = tracking.deleted + " = true" + (own.empty() ? "" : " OR (" + own + ")");
  }

  CaptureSpec capture_of(const std::string& database) const {
    const auto slot = std::ranges::find_if(spec_.slots, [&](const SourceSlot& one) {
      return one.catalog.empty() || database.empty() || equals_ignoring_case(one.catalog, database);
    });
    CaptureSpec capture = slot == spec_.slots.end() ? CaptureSpec() : slot->capture;
    // A gateway whose storage is a database cannot run, and its pipelines can.
    if (!spec_.staging.empty() &&
        connections_.database_kind({.location = spec_.staging, .lake = true}).empty())
      capture.staging = spec_.staging;
    return capture;
  }

  void add_table(Object object) {
    Task task{source_of(object), {}};
    const bool is_object = spec_.method != Method::capture && is_salesforce(task.source);
    if (is_object) follow_salesforce(object.settings, task.source);
    const std::string& cursor = object.settings.cursor;
    if (is_object && cursor.empty() && spec_.is_continuous) {
      return job_.warnings.push_back(fmt::format("{} has no cursor, so a continuous pipeline leaves it out",
                                                 quote(object.source.table)));
    }
    if (spec_.method == Method::capture) {
      task.read = {.method = ReadMethod::changes, .capture = capture_of(task.source.database)};
    } else if (!cursor.empty()) {
      task.read = {ReadMethod::watermark, cursor};
    }
    task.write.timestamp_ntz = false;
    task.write.mirrors = true;
    task.write.marks_dropped = task.read.method != ReadMethod::full;
    add(object, std::move(task));
  }

  void add_files(const Object& object) {
    Task& task = add(object, *object.files);
    follow_reader_options(task, !connections_.database_kind(task.destination).empty());
  }

  Task& add(const Object& object, Task task) {
    const TablePath& path = object.destination;
    task.destination = {.location = connection_location(path.catalog),
                        .schema = path.schema,
                        .table = path.table,
                        .lake = true};
    apply_settings(object.settings, task);
    task.policy.retries = spec_.retries;
    task.refresh.window = spec_.refresh_window;
    const std::string place = connections_.describe(task.destination);
    if (equals_ignoring_case(place, connections_.describe(task.source))) {
      throw Error(ErrorKind::config, fmt::format("{} would be loaded into itself", quote(label_of(task))),
                  "give it another destination_catalog or destination_schema");
    }
    if (const auto [earlier, is_first] = loaders_.emplace(place, label_of(task)); !is_first) {
      throw Error(ErrorKind::config,
                  fmt::format("{} and {} would both go to {}", quote(earlier->second), quote(label_of(task)),
                              quote(place)),
                  "give one of them a `table` object with a destination_table");
    }
    return job_.tasks.emplace_back(std::move(task));
  }

  const Spec& spec_;
  const Connections& connections_;
  const CancelToken& cancel_;
  Job job_;
  /// By their destinations.
  std::map<std::string, std::string> loaders_;
};

std::string staging_of(const Spec& gateway, const std::string& id) {
  if (id.empty()) return "";
  const TablePath& path = gateway.storage;
  return connection_location(
      path.catalog, fmt::format("{}/{}/{}", path_segment(path.schema),
                                path.table.empty() ? default_staging_name : path_segment(path.table), id));
}

/// With no gateway of that id, a connection may have it as its name.
void take_gateway(StateFile& state, std::span<const StoredPipeline> siblings, Spec& spec) {
  const auto sibling = std::ranges::find(siblings, spec.gateway, &StoredPipeline::id);
  const std::optional<StoredPipeline> found =
      sibling != siblings.end() ? *sibling : find_pipeline(state, spec.gateway);
  spec.connection = spec.gateway;
  if (!found) return;
  const Spec gateway = read_spec(found->spec, found->name);
  if (gateway.method != Method::gateway) {
    throw Error(ErrorKind::config,
                fmt::format("the ingestion_gateway_id of {} is that of {}, which is no gateway",
                            quote(spec.name), quote(found->name)));
  }
  spec.connection = gateway.connection;
  spec.database = gateway.database;
  spec.staging = staging_of(gateway, found->id);
}

}  // namespace

Pipeline open_pipeline(StateFile& state, StoredPipeline record, bool is_stored,
                       std::span<const StoredPipeline> siblings) {
  Spec spec = read_spec(record.spec, record.name);
  if (spec.method == Method::gateway) spec.staging = staging_of(spec, record.id);
  if (!spec.gateway.empty()) take_gateway(state, siblings, spec);
  record.name = spec.name;
  return {std::move(record), is_stored, std::move(spec)};
}

Job compile(const Pipeline& pipeline, const Connections& connections, const CancelToken& cancel) {
  if (pipeline.spec.method == Method::gateway) {
    throw Error(
        ErrorKind::config, fmt::format("{} is a gateway, which has no tables", quote(pipeline.spec.name)),
        "name one of its ingestion pipelines; `inlet run` and `inlet pipelines start-update` run a gateway");
  }
  return SpecCompiler(pipeline, connections, cancel).run();
}

TablePath destination_path(const Task& task) {
  return {parse_named(task.destination.location)->name, task.destination.schema, task.destination.table};
}

}  // namespace inlet::pipeline
