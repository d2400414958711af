#include "delta/evolution.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "columns/schema_changes.h"
#include "delta/features.h"
#include "delta/schema.h"
#include "delta/schema_editor.h"
#include "delta/statistics.h"

namespace inlet::delta {
namespace {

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
  extend_schema(result, offered, widens);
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
  replace_schema(result, offered);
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
