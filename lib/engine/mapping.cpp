#include "engine/mapping.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "columns/format.h"
#include "columns/schema_changes.h"
#include "task/contradictions.h"
#include "task/file_set.h"

namespace inlet {
namespace {

void store_as_instants(Type& type) {
  if (type.id == TypeId::timestamp_ntz) type.id = TypeId::timestamp;
  for (Field& child : type.children) store_as_instants(child.type);
}

Type type_of(const AuditColumn& column) {
  return column.value == AuditValue::now ? TypeId::timestamp : TypeId::string;
}

/// One row.
Column value_of(const AuditColumn& column, const Provenance& provenance) {
  Column value(type_of(column));
  std::optional<std::string> text;
  switch (column.value) {
    case AuditValue::now: value.append(provenance.time_micros); return value;
    case AuditValue::run_id: text = provenance.run_id; break;
    case AuditValue::window_start: text = provenance.window_start; break;
    case AuditValue::window_end: text = provenance.window_end; break;
    case AuditValue::file:
      if (!provenance.file.empty()) text = provenance.file;
      break;
    case AuditValue::origin:
      if (!provenance.origin.empty()) text = provenance.origin;
      break;
    default: text = column.text;
  }
  text ? value.append_bytes(storable_name(std::move(*text))) : value.append_null();
  return value;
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
  return type.is_integer() || type.is_float() || type.id == TypeId::decimal || type.id == TypeId::date ||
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

/// Of two limits, where 0 is none.
uint32_t tighter(uint32_t a, uint32_t b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); }

std::string name_of_type(const Type& type, uint32_t length) {
  return length > 0 && type.is_bytes() ? fmt::format("{}({})", to_string(type), length) : to_string(type);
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

Conformer::Conformer(Schema source, const MappedSchema& mapped, Schema target, std::vector<std::string> key)
    : source_(std::move(source)), target_(std::move(target)), key_(std::move(key)) {
  std::vector<size_t> uses(source_.size() + mapped.audit.size());
  for (const size_t origin : mapped.origins) ++uses[origin];
  for (const Field& field : target_) {
    Step& step = steps_.emplace_back();
    const std::optional<size_t> offered = find_field(mapped.fields, field.name);
    if (!offered) {
      if (field.nullable) continue;
      throw Error(ErrorKind::destination,
                  fmt::format("the destination needs column {}, which the source lacks", quote(field.name)),
                  "add it with a query, or let the destination's column hold NULL");
    }
    step.origin = mapped.origins[*offered];
    if (*step.origin >= source_.size()) step.audit = mapped.audit[*step.origin - source_.size()];
    const Type from = step.audit ? type_of(*step.audit) : source_[*step.origin].type;
    step.rules = mapped.rules;
    step.rules.length = tighter(mapped.fields[*offered].length, field.length);
    step.moves = !step.audit && from == field.type && uses[*step.origin] == 1;
    if (!can_cast(from, field.type)) {
      throw Error(ErrorKind::destination,
                  fmt::format("column {} is {} in the source and {} in the destination", quote(field.name),
                              to_string(from), to_string(field.type)),
                  "convert it with a query, or overwrite the destination to change its type");
    }
    const Type& wanted = mapped.fields[*offered].type;
    step.changes_meaning = wanted.is_timestamp() && field.type.is_timestamp() && wanted.id != field.type.id;
  }
}

void Conformer::report(Findings& findings) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::string name = quote(target_[i].name);
    if (!steps_[i].origin)
      findings.warn(fmt::format("column {} is not in the source, and is NULL in the new rows", name));
    if (steps_[i].changes_meaning) {
      findings.warn(fmt::format("column {} has a time zone on one side only; UTC is assumed", name));
    }
  }
}

void Conformer::count_changes(size_t target_index, const CastFaults& faults, size_t times,
                              Findings& findings) const {
  const Field& field = target_[target_index];
  findings.changed(field.name, change::digits_cut, faults.cut * times);
  if (faults.truncated == 0) return;
  findings.changed(field.name,
                   "truncated to fit " + name_of_type(field.type, steps_[target_index].rules.length),
                   faults.truncated * times);
}

std::string Conformer::why_misfit(const Column& from, size_t row, size_t target_index) const {
  if (from.is_null(row)) return "the destination allows no NULL here";
  return fmt::format("{} does not fit {}", quote(text_of(from, row)),
                     name_of_type(target_[target_index].type, steps_[target_index].rules.length));
}

void Conformer::fill_audit(size_t target_index, const Provenance& provenance, size_t rows, Column& to,
                           Findings& findings) const {
  const Field& field = target_[target_index];
  const Column value = value_of(*steps_[target_index].audit, provenance);
  Column converted(field.type);
  const CastFaults faults = cast(value, converted, steps_[target_index].rules);
  if (!faults.misfits.empty() || (value.is_null(0) && !field.nullable)) {
    throw Error(ErrorKind::config,
                fmt::format("audit column {}: {}", quote(field.name), why_misfit(value, 0, target_index)),
                "change its value or the destination's column");
  }
  count_changes(target_index, faults, rows, findings);
  to.append_rows(converted, std::vector<uint32_t>(rows));
}

BadRow Conformer::bad_row(const Batch& in, uint32_t row, size_t target_index, const std::string& file) const {
  std::vector<std::string> parts;
  for (const std::string& name : key_.empty() ? std::vector{source_[0].name} : key_) {
    const Column& column = in.columns[*find_field(source_, name)];
    parts.push_back(fmt::format("{}={}", name, column.is_null(row) ? "NULL" : quote(text_of(column, row))));
  }
  BadRow bad{fmt::format("{}row with {}", file.empty() ? "" : quote(file) + ", ", join(parts, ", ")),
             target_[target_index].name,
             why_misfit(in.columns[*steps_[target_index].origin], row, target_index)};
  bad.hint = "correct the value or change the destination's column";
  append_json(bad.raw, source_, in, row);
  return bad;
}

void Conformer::apply(Batch& in, Batch& out, Findings& findings, const Provenance& provenance) const {
  const size_t rows = in.rows();
  if (rows == 0) return;
  // A delete need hold only its key.
  const auto is_delete = [&](uint32_t row) {
    return out.columns.size() > target_.size() && out.columns.back().value<uint8_t>(row) != 0;
  };
  std::vector<size_t> moving;
  // Each row that does not fit, and the first column in which it does not.
  std::map<uint32_t, size_t> misfits;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (!steps_[i].origin) {
      out.columns[i].append_nulls(rows);
      continue;
    }
    if (steps_[i].audit) {
      fill_audit(i, provenance, rows, out.columns[i], findings);
      continue;
    }
    const Column& from = in.columns[*steps_[i].origin];
    for (uint32_t row = 0; !target_[i].nullable && from.null_count() > 0 && row < rows; ++row) {
      if (from.is_null(row) && !is_delete(row)) misfits.emplace(row, i);
    }
    if (steps_[i].moves && !may_exceed(from, steps_[i].rules.length)) {
      moving.push_back(i);
      continue;
    }
    const CastFaults faults = cast(from, out.columns[i], steps_[i].rules);
    count_changes(i, faults, 1, findings);
    for (const uint32_t row : faults.misfits) misfits.emplace(row, i);
  }
  for (const auto& [row, column] : misfits) findings.reject(bad_row(in, row, column, provenance.file));

  for (const size_t i : moving) std::swap(in.columns[*steps_[i].origin], out.columns[i]);
  if (misfits.empty()) return;
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < rows; ++row) {
    if (!misfits.contains(row)) kept.push_back(row);
  }
  out.keep(kept);
}

}  // namespace inlet
