#include "delta/evolution.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "columns/schema_changes.h"
#include "columns/widen.h"
#include "delta/features.h"
#include "delta/schema.h"
#include "delta/statistics.h"

namespace inlet::delta {
namespace {

constexpr const char* column_id_max = "delta.columnMapping.maxColumnId";
constexpr const char* type_changes = "delta.typeChanges";

/// The keys under which the log's form of a list or map holds its children.
std::vector<std::string_view> child_keys(const Type& type) {
  if (type.id == TypeId::list) return {"elementType"};
  if (type.id == TypeId::map) return {"keyType", "valueType"};
  return {};
}

std::string kind_of(const Type& type) {
  if (!type.is_nested()) return to_string(type);
  return type.id == TypeId::list ? "array" : type.id == TypeId::map ? "map" : "struct";
}

bool is_same_kind(const Json& type, const Type& other) {
  return (type.is_string() ? type : type["type"]).text() == kind_of(other);
}

const Json& field_named(const Json& structure, std::string_view name) {
  static const Json none;
  for (const Json& field : structure["fields"].items()) {
    if (equals_ignoring_case(field["name"].text(), name)) return field;
  }
  return none;
}

/// Whether readers widen the values of old files themselves. The feature's preview allows fewer changes.
bool records_widening(const TableState& table) {
  return has_feature(table.protocol, "typeWidening") && table.metadata.flag("delta.enableTypeWidening");
}

/// Writes types in the log's form, giving new fields their column mapping. They all allow NULL.
class SchemaEditor {
 public:
  explicit SchemaEditor(const TableState& table, bool widens = false)
      : is_mapped_(mapping_of(table) != ColumnMapping::none),
        widens_(widens),
        records_widening_(widens && records_widening(table)) {
    if (!is_mapped_) return;
    id_max_ = table.metadata.number(column_id_max, 0);
    for_each_field(table.metadata.schema, [&](const Json& field, const std::string&) {
      id_max_ = std::max(id_max_, field["metadata"]["delta.columnMapping.id"].int_or(0));
    });
  }

  /// `type`, whose fields keep the comments and mapping of their namesakes in `old`, which may be null.
  Json replace(const Json& old, const Type& type) {
    if (!type.is_nested()) return kind_of(type);
    Json json = Json::object({{"type", kind_of(type)}});
    const std::vector<std::string_view> keys = child_keys(type);
    for (size_t i = 0; i < keys.size(); ++i) json.set(keys[i], replace(old[keys[i]], type.children[i].type));
    if (!keys.empty()) return json.set(type.id == TypeId::list ? "containsNull" : "valueContainsNull", true);
    check_names(type.children);
    Json fields = Json::array();
    for (const Field& field : type.children) fields.push(make_field(field_named(old, field.name), field));
    return json.set("fields", std::move(fields));
  }

  /// The struct `old` with the fields that only `type` has, at any depth, and widened if that is wanted.
  Json extend_struct(Json old, const Type& type) {
    check_names(type.children);
    Json fields = Json::array();
    for (Json field : old["fields"].items()) {
      const std::optional<size_t> match = find_field(type.children, field["name"].text());
      if (match) extend_field(field, type.children[*match].type);
      fields.push(std::move(field));
    }
    for (const Field& field : type.children) {
      if (field_named(old, field.name).is_null()) fields.push(make_field({}, field));
    }
    return old.set("fields", std::move(fields));
  }

  void save_ids(Metadata& metadata) const {
    if (is_mapped_) metadata.properties[column_id_max] = std::to_string(id_max_);
  }

 private:
  void extend_field(Json& field, const Type& type) {
    Json changes = field["metadata"][type_changes];
    field.set("type", extend(field["type"], type, "", changes));
    if (!records_widening_ || changes.is_null()) return;
    Json metadata = field["metadata"];
    field.set("metadata", metadata.set(type_changes, std::move(changes)));
  }

  /// Adds each widening to `changes`, which belong to the nearest field. `path` leads from there to `old`.
  Json extend(Json old, const Type& type, const std::string& path, Json& changes) {
    if (!type.is_nested()) return widens_ ? widen(old, type, path, changes) : old;
    if (!is_same_kind(old, type)) return old;
    if (type.id == TypeId::structure) return extend_struct(std::move(old), type);
    const std::vector<std::string_view> keys = child_keys(type);
    for (size_t i = 0; i < keys.size(); ++i) {
      const std::string step(keys[i].substr(0, keys[i].find("Type")));
      const std::string inner = path.empty() ? step : fmt::format("{}.{}", path, step);
      old.set(keys[i], extend(old[keys[i]], type.children[i].type, inner, changes));
    }
    return old;
  }

  static Json widen(const Json& old, const Type& type, const std::string& path, Json& changes) {
    const std::optional<Type> known = parse_type(old.text());
    const std::optional<Type> wider = known ? widened(*known, type) : std::nullopt;
    if (!wider || wider == known) return old;
    Json change = Json::object({{"fromType", old}, {"toType", to_string(*wider)}});
    if (!path.empty()) change.set("fieldPath", path);
    changes.push(std::move(change));
    return to_string(*wider);
  }

  static void check_names(const Schema& fields) {
    const std::vector<std::string> names = names_of(fields);
    if (names.empty()) throw Error(ErrorKind::unsupported, "Delta cannot store a struct that has no fields");
    if (distinct_names(names) == names) return;
    throw Error(ErrorKind::destination,
                fmt::format("Delta needs names that are not empty and differ by more than case, unlike {}",
                            quote_all(names)),
                "rename one of them");
  }

  Json make_field(const Json& old, const Field& field) {
    const bool is_kept = is_same_kind(old["type"], field.type) && old["metadata"].is_object();
    Json metadata = is_kept ? old["metadata"] : Json::object();
    metadata.erase(type_changes);
    if (is_mapped_ && !is_kept) {
      metadata.set("delta.columnMapping.id", ++id_max_);
      metadata.set("delta.columnMapping.physicalName", "col-" + random_uuid());
    }
    return Json::object({{"name", field.name},
                         {"type", replace(old["type"], field.type)},
                         {"nullable", true},
                         {"metadata", metadata}});
  }

  bool is_mapped_;
  bool widens_;
  bool records_widening_;
  int64_t id_max_ = 0;
};

[[noreturn]] void refuse_rule(const std::string& rule) {
  throw Error(ErrorKind::unsupported, fmt::format("the table has {}, which inlet cannot evaluate", rule),
              "load into a table without it, and insert from there");
}

void check_no_expressions(const Metadata& metadata) {
  constexpr std::string_view constraint = "delta.constraints.";
  for (const auto& [key, value] : metadata.properties) {
    if (!to_lower(key).starts_with(constraint)) continue;
    refuse_rule(
        fmt::format("the CHECK constraint {} (checkConstraints)", quote(key.substr(constraint.size()))));
  }
  for_each_field(metadata.schema, [](const Json& field, const std::string& name) {
    const auto has = [&](std::string_view key) { return field["metadata"].find(key) != nullptr; };
    if (has("delta.invariants")) refuse_rule(fmt::format("an invariant on {} (invariants)", quote(name)));
    if (has("delta.generationExpression")) {
      refuse_rule(fmt::format("the generated column {} (generatedColumns)", quote(name)));
    }
    if (has("delta.identity.start")) {
      refuse_rule(fmt::format("the identity column {} (identityColumns)", quote(name)));
    }
  });
}

void check_columns_left_out(const Metadata& metadata, const Schema& offered) {
  for (const Json& field : metadata.schema["fields"].items()) {
    const std::string& name = field["name"].as_string();
    if (find_field(offered, name)) continue;
    if (field["metadata"].find("CURRENT_DEFAULT") != nullptr) {
      refuse_rule(fmt::format("a default for the missing column {} (allowColumnDefaults)", quote(name)));
    }
    if (!field["nullable"].bool_or(true)) {
      throw Error(ErrorKind::destination,
                  fmt::format("the table's column {} allows no NULL, and the source lacks it", quote(name)),
                  "map a source column to it, or drop its NOT NULL constraint");
    }
  }
}

void check_storable(const TableState& table) {
  const bool has_feed = table.metadata.flag("delta.enableChangeDataFeed");
  for_each_field(table.metadata.schema, [&](const Json& field, const std::string& name) {
    if (field["type"].text() == "void") {
      throw Error(ErrorKind::unsupported,
                  fmt::format("the table's column {} has the type 'void'", quote(name)),
                  "give it another type, or overwrite the table");
    }
    const std::string lowered = to_lower(name);
    if (has_feed &&
        (lowered == "_change_type" || lowered == "_commit_version" || lowered == "_commit_timestamp")) {
      throw Error(ErrorKind::destination,
                  fmt::format("the table's change data feed reserves the column name {}", quote(name)),
                  "rename the column");
    }
  });
}

void check_partitioning(const TableState& table, const TableSchema& schema) {
  if (schema.partitions.empty()) return;
  if (schema.partitions.size() == schema.logical.size()) {
    throw Error(ErrorKind::config, "a table cannot be partitioned by all of its columns");
  }
  if (has_feature(table.protocol, "clustering")) {
    throw Error(ErrorKind::destination, "the table is clustered, so it cannot be partitioned");
  }
  for (const size_t column : schema.partitions) {
    if (schema.logical[column].type.id != TypeId::binary) continue;
    throw Error(ErrorKind::unsupported,
                fmt::format("the partition column {} is binary, which readers disagree on",
                            quote(schema.logical[column].name)));
  }
}

/// The table's own spelling of each name.
std::vector<std::string> resolve_partitions(const Schema& schema, const std::vector<std::string>& names) {
  std::vector<std::string> resolved;
  for (const std::string& name : names) {
    const Field& field = schema[require_field(schema, name, "partition column")];
    if (field.type.is_nested()) {
      throw Error(ErrorKind::config, fmt::format("the partition column {} has the nested type {}",
                                                 quote(name), to_string(field.type)));
    }
    if (std::find(resolved.begin(), resolved.end(), field.name) != resolved.end()) {
      throw Error(ErrorKind::config, fmt::format("the partition column {} is named twice", quote(name)));
    }
    resolved.push_back(field.name);
  }
  return resolved;
}

bool has_path(const Schema& fields, const ColumnPath& path, size_t depth = 0) {
  if (depth == path.size()) return true;
  const std::optional<size_t> index = find_field(fields, path[depth]);
  return index && has_path(fields[*index].type.children, path, depth + 1);
}

bool has_zoneless_time(const Schema& fields) {
  return std::any_of(fields.begin(), fields.end(), [](const Field& field) {
    return field.type.id == TypeId::timestamp_ntz || has_zoneless_time(field.type.children);
  });
}

TableState finish(TableState table) {
  const TableSchema schema(table);
  check_storable(table);
  check_partitioning(table, schema);
  for (const ColumnPath& path : clustering_columns(table)) {
    if (has_path(schema.physical, path)) continue;
    throw Error(ErrorKind::destination,
                fmt::format("the new columns lack the table's clustering column {}, or change its type",
                            quote(join(path, "."))),
                "change the clustering first, with ALTER TABLE ... CLUSTER BY");
  }
  if (has_zoneless_time(schema.logical)) table.protocol = with_feature(table.protocol, "timestampNtz");
  return table;
}

void check_may_overwrite(const TableState& table) {
  if (table.version >= 0 && table.metadata.flag("delta.appendOnly")) {
    throw Error(ErrorKind::destination,
                "the table is append-only (delta.appendOnly), so it cannot be overwritten",
                "append to it, or unset the property");
  }
}

}  // namespace

TableState evolve_for_append(const TableState& table, const Schema& offered,
                             const std::vector<std::string>& partition_by, bool widens) {
  if (table.version < 0) return evolve_for_overwrite(table, offered, partition_by);
  check_writable(table.protocol);
  if (offered.empty()) return table;
  check_no_expressions(table.metadata);
  check_columns_left_out(table.metadata, offered);
  const std::vector<std::string>& current = table.metadata.partition_columns;
  if (!partition_by.empty() && !std::equal(current.begin(), current.end(), partition_by.begin(),
                                           partition_by.end(), equals_ignoring_case)) {
    throw Error(ErrorKind::destination,
                fmt::format("the table is partitioned by {}, not by {}",
                            current.empty() ? "nothing" : quote_all(current), quote_all(partition_by)),
                "keep the table's partitioning, or overwrite the table");
  }
  TableState result = table;
  SchemaEditor editor(table, widens);
  result.metadata.schema = editor.extend_struct(table.metadata.schema, Type::structure(offered));
  editor.save_ids(result.metadata);
  return finish(std::move(result));
}

bool outgrows_files(const TableState& before, const TableState& after) {
  if (before.metadata.schema == after.metadata.schema) return false;
  const TableSchema old(before);
  const TableSchema now(after);
  if (!records_widening(after)) {
    // delta-rs fills in the fields that a file's structs lack, but not inside a map.
    return std::ranges::any_of(changes_between(old.logical, now.logical),
                               [](const SchemaChange& change) { return change.before || change.is_in_map; });
  }
  // Partition values are text, and only integers are spelled alike in the wider type.
  return std::ranges::any_of(now.partitions, [&](size_t column) {
    const Type& type = now.logical[column].type;
    return type != old.logical[column].type && !type.is_integer();
  });
}

TableState evolve_for_overwrite(const TableState& table, const Schema& offered,
                                const std::vector<std::string>& partition_by) {
  check_writable(table.protocol);
  check_no_expressions(table.metadata);
  check_may_overwrite(table);
  if (offered.empty()) throw Error(ErrorKind::destination, "a Delta table needs at least one column");
  TableState result = table;
  Metadata& metadata = result.metadata;
  if (table.version < 0) {
    metadata.id = random_uuid();
    metadata.created_time = now_millis();
  }
  SchemaEditor editor(table);
  metadata.schema = editor.replace(table.metadata.schema, Type::structure(offered));
  editor.save_ids(metadata);
  metadata.partition_columns =
      resolve_partitions(offered, partition_by.empty() ? table.metadata.partition_columns : partition_by);
  return finish(std::move(result));
}

TableState evolve_for_refill(const TableState& table, const Schema& offered,
                             const std::vector<std::string>& partition_by, bool widens) {
  check_may_overwrite(table);
  return evolve_for_append(table, offered, partition_by, widens);
}

}  // namespace inlet::delta
