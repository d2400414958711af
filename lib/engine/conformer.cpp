#include "engine/conformer.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "columns/format.h"

namespace inlet {
namespace {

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

/// Of two limits, where 0 is none.
uint32_t tighter(uint32_t a, uint32_t b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); }

std::string name_of_type(const Type& type, uint32_t length) {
  return length > 0 && type.is_bytes() ? fmt::format("{}({})", to_string(type), length) : to_string(type);
}

}  // namespace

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

std::string Conformer::where(const Batch& in, uint32_t row, const Provenance& provenance) const {
  if (std::string line = provenance.reader != nullptr ? provenance.reader->where(row) : ""; !line.empty())
    return line;
  std::vector<std::string> parts;
  for (const std::string& name : key_.empty() ? std::vector{source_[0].name} : key_) {
    const Column& column = in.columns[*find_field(source_, name)];
    parts.push_back(fmt::format("{}={}", name, column.is_null(row) ? "NULL" : quote(text_of(column, row))));
  }
  const std::string& file = provenance.file;
  return fmt::format("{}row with {}", file.empty() ? "" : quote(file) + ", ", join(parts, ", "));
}

BadRow Conformer::bad_row(const Batch& in, uint32_t row, size_t target_index,
                          const Provenance& provenance) const {
  BadRow bad{where(in, row, provenance), target_[target_index].name,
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
  for (const auto& [row, column] : misfits) findings.reject(bad_row(in, row, column, provenance));

  for (const size_t i : moving) std::swap(in.columns[*steps_[i].origin], out.columns[i]);
  if (misfits.empty()) return;
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < rows; ++row) {
    if (!misfits.contains(row)) kept.push_back(row);
  }
  out.keep(kept);
}

}  // namespace inlet
