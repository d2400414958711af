#include "engine/mapping.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "columns/schema_changes.h"
#include "task/contradictions.h"
#include "task/file_set.h"

namespace inlet {
namespace {

void store_as_instants(Type& type) {
  if (type.id == TypeId::timestamp_ntz) type.id = TypeId::timestamp;
  for (Field& child : type.children) store_as_instants(child.type);
}

/// The source's columns and the audit columns, from which mappings choose.
MappedSchema columns_on_offer(const Task& task, const Schema& source) {
  MappedSchema offered{source, std::vector<size_t>(source.size())};
  std::iota(offered.origins.begin(), offered.origins.end(), 0);
  for (size_t i = 0; i < task.audit.size(); ++i) {
    const AuditColumn& column = task.audit[i];
    if (find_field(offered.fields, column.name)) {
      throw Error(ErrorKind::config,
                  fmt::format("the audit column {} has the name of another column", quote(column.name)),
                  "give it a name of its own");
    }
    const bool is_copy = column.value == AuditValue::column;
    const size_t origin = is_copy ? require_field(source, column.text, "copied column") : source.size() + i;
    offered.fields.push_back({column.name, is_copy ? source[origin].type : type_of(column)});
    offered.origins.push_back(origin);
  }
  return offered;
}

size_t find_mapped(const ColumnMapping& column, const Schema& offered) {
  if (column.ordinal == 0) return require_field(offered, column.from, "mapped column");
  if (column.ordinal <= offered.size()) return column.ordinal - 1;
  throw Error(ErrorKind::config,
              fmt::format("column {} is mapped, but the source has {}", column.ordinal,
                          count_of(offered.size(), "column")),
              "check the ordinal, and a text file's delimiter");
}

/// Whether a source that is given this type would refuse values which truncation lets in.
bool may_truncate_to(const Type& type) {
  return type.is_exact_number() || type.is_float() || type.id == TypeId::date ||
         type.id == TypeId::timestamp_ntz;
}

/// Keeps a source from converting what only the task's rules can, and from offering its audit columns.
void leave_to_conformer(const Task& task, Schema& known) {
  Schema kept;
  for (Field& field : known) {
    const auto is_audit = [&](const AuditColumn& column) {
      return equals_ignoring_case(column.name, field.name);
    };
    const bool is_watermark = equals_ignoring_case(field.name, task.read.column);
    const bool may_be_boolean = task.policy.booleans_as_numbers &&
                                !task.source.options.contains("inferSchema") &&
                                (field.type.is_integer() || field.type.id == TypeId::string);
    if (std::ranges::any_of(task.audit, is_audit) || (may_be_boolean && !is_watermark)) continue;
    if (task.policy.truncates && may_truncate_to(field.type) && !is_watermark) {
      // Files must still offer the column when there are none to guess from.
      if (!task.source.options.contains("format")) continue;
      field.type = TypeId::string;
    }
    kept.push_back(std::move(field));
  }
  known = std::move(kept);
}

}  // namespace

void check_abilities(const Task& task, const Sink& sink) {
  refuse_contradictions(task);
  if (task.write.widens && !sink.can_widen()) {
    throw Error(ErrorKind::unsupported,
                "only a Delta table can have its types widened (addNewColumnsWithTypeWidening, write.widen)",
                "load into a Delta table, or keep the types with addNewColumns");
  }
  if (replaces_files(task) && !sink.can_replace_files()) {
    throw Error(ErrorKind::unsupported,
                "only a Delta table can have a file's rows replaced (inlet.replaceOverwrites)",
                "load into a Delta table, or keep the old rows with cloudFiles.allowOverwrites");
  }
  if (replaces_files(task) && task.write.merges()) {
    throw Error(ErrorKind::config,
                "inlet.replaceOverwrites replaces rows by their file, and a merge by their key",
                "append, or merge a changed file again with cloudFiles.allowOverwrites");
  }
}

bool replaces_files(const Task& task) { return task.read.files.overwrites == FileRules::Overwrites::replace; }

std::string storable_name(std::string name) {
  return is_utf8(name) ? std::move(name) : percent_encode(name, "/");
}

void add_origin_columns(Task& task, const std::string& task_key) {
  if (!replaces_files(task)) return;
  task.audit.push_back({origin_column::file, AuditValue::origin});
  task.audit.push_back({origin_column::task, AuditValue::constant, task_key});
}

std::vector<std::string> replaced_files(const OpenTask& open, const Pass& pass) {
  std::vector<std::string> names;
  if (!replaces_files(open.task) || pass.overwrites()) return names;
  for (const FileInfo& file : pass.reloaded_files())
    names.push_back(storable_name(open.source->file_set()->name_of(file)));
  return names;
}

Type type_of(const AuditColumn& column) {
  return column.value == AuditValue::now ? TypeId::timestamp : TypeId::string;
}

MappedSchema map_schema(const Task& task, const Schema& source) {
  if (source.empty())
    throw Error(ErrorKind::source, "the source has no columns", "check that it is not empty");
  const MappedSchema offered = columns_on_offer(task, source);
  MappedSchema mapped{{}, {}, task.audit, {task.policy.truncates, task.policy.booleans_as_numbers}};
  const auto add = [&](size_t index, const ColumnMapping& column) {
    Field field = column.type ? Field{"", *column.type} : offered.fields[index];
    field.name = column.to.empty() ? offered.fields[index].name : column.to;
    if (!task.columns.empty() && find_field(mapped.fields, field.name)) {
      throw Error(ErrorKind::config, fmt::format("two columns are mapped to {}", quote(field.name)),
                  "give each its own name");
    }
    if (!column.type && field.type.id == TypeId::boolean && task.policy.booleans_as_numbers)
      field = {field.name, TypeId::int8, field.nullable};
    if (column.length > 0 && field.type.is_bytes())
      field = {field.name, field.type, field.nullable, field.id, column.length};
    if (!task.write.timestamp_ntz) store_as_instants(field.type);
    mapped.fields.push_back(std::move(field));
    mapped.origins.push_back(offered.origins[index]);
  };
  std::vector<bool> is_mapped(offered.fields.size());
  for (const ColumnMapping& column : task.columns) {
    const size_t index = find_mapped(column, offered.fields);
    add(index, column);
    is_mapped[index] = true;
  }
  for (size_t i = 0; i < source.size(); ++i) {
    if (!task.copied.has(source[i].name)) is_mapped[i] = true;
  }
  // An audit column was asked for, so it is copied even if no mapping names it.
  for (size_t i = task.columns.empty() ? 0 : source.size(); i < offered.fields.size(); ++i) {
    if (!is_mapped[i]) add(i, {});
  }
  if (mapped.fields.empty())
    throw Error(ErrorKind::config, "every column of the source is excluded", "exclude fewer");
  return mapped;
}

Schema known_types(const Task& task, const Schema& destination) {
  Schema known = task.columns.empty() ? destination : Schema();
  for (const ColumnMapping& column : task.columns) {
    if (column.ordinal > 0) continue;
    // A watermark keeps the source's order, whatever it is stored as.
    if (column.type && equals_ignoring_case(column.from, task.read.column)) continue;
    const std::optional<size_t> stored = find_field(destination, column.to.empty() ? column.from : column.to);
    if (column.type || stored)
      known.push_back({column.from, column.type ? *column.type : destination[*stored].type});
  }
  // Such a column may have been zone-less at the source, and has to be read as it was the first time.
  if (!task.write.timestamp_ntz)
    std::erase_if(known, [](const Field& field) { return field.type.id == TypeId::timestamp; });
  leave_to_conformer(task, known);
  return known;
}

void report_evolution(const Task& task, const DestinationState& before, const Schema& after,
                      Findings& findings) {
  if (before.schema.empty()) return;
  for (const SchemaChange& change : changes_between(before.schema, after)) {
    if (change.before && task.write.widens) {
      findings.warn(fmt::format("widened column {} from {} to {}", quote(change.path),
                                to_string(*change.before), to_string(change.after)));
    } else if (!change.before && std::ranges::count(before.untyped, change.path) == 0) {
      findings.warn(fmt::format("added column {} ({})", quote(change.path), to_string(change.after)));
    }
  }
}

bool are_alike(const Schema& a, const Schema& b) {
  return std::ranges::equal(
      a, b, [](const Field& x, const Field& y) { return x.name == y.name && x.type == y.type; });
}

}  // namespace inlet
