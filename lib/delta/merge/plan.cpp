#include "delta/merge/plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "delta/features.h"

namespace inlet::delta {
namespace {

size_t require_scalar(const Schema& schema, const std::string& name, std::string_view role) {
  const size_t index = require_field(schema, name, role);
  if (!schema[index].type.is_nested()) return index;
  throw Error(
      ErrorKind::config,
      fmt::format("the {} {} has the nested type {}", role, quote(name), to_string(schema[index].type)),
      "name a column that holds single values");
}

bool is_ordered(const Type& type) {
  if (type.id != TypeId::structure) return !type.is_nested();
  return std::ranges::all_of(type.children, [](const Field& field) { return is_ordered(field.type); });
}

size_t require_ordered(const Schema& schema, const std::string& name) {
  const size_t index = require_field(schema, name, "ordering column");
  if (is_ordered(schema[index].type)) return index;
  throw Error(ErrorKind::config,
              fmt::format("the ordering column {} has the type {}, whose values have no order", quote(name),
                          to_string(schema[index].type)),
              "name a column that holds single values");
}

Type start_type(const MergeSpec& spec, const Schema& columns) {
  if (!spec.keeps_every_version) return TypeId::timestamp;
  if (!spec.heeds_stored_order) return columns[require_ordered(columns, spec.start)].type;
  Schema fields;
  for (const std::string& name : spec.order_by) {
    const Field& field = columns[require_ordered(columns, name)];
    fields.push_back({field.name, field.type});
  }
  return fields.size() == 1 ? fields[0].type : Type::structure(std::move(fields));
}

std::optional<size_t> find_history(const Schema& schema, const std::string& name, const Type& wanted) {
  if (name.empty()) return std::nullopt;
  const size_t index = require_field(schema, name, "history column");
  const Type& type = schema[index].type;
  if (type == wanted || (type.is_timestamp() && wanted.is_timestamp())) return index;
  throw Error(ErrorKind::destination,
              fmt::format("the table's history column {} is {}, not {}", quote(name), to_string(type),
                          to_string(wanted)),
              "refresh the table, or load into a new one");
}

}  // namespace

Schema MergeSpec::history_columns(const Schema& columns) const {
  if (end.empty()) return {};
  const Type type = start_type(*this, columns);
  Schema fields;
  if (!keeps_every_version || heeds_stored_order) fields.push_back({start, type});
  fields.push_back({end, type});
  if (!current.empty()) fields.push_back({current, TypeId::boolean});
  return fields;
}

MergePlan::MergePlan(const MergeSpec& spec, const TableState& table)
    : schema(table),
      start(find_history(schema.logical, spec.start, start_type(spec, schema.logical))),
      end(find_history(schema.logical, spec.end, start_type(spec, schema.logical))),
      current(find_history(schema.logical, spec.current, TypeId::boolean)),
      time_micros(spec.time_micros),
      heeds_stored_order(spec.heeds_stored_order),
      keeps_every_version(spec.keeps_every_version),
      ends_all(spec.ends_all && keeps_history()),
      follows_log(spec.follows_log),
      keys_in_memory(spec.keys_in_memory),
      keys_repeat(spec.keys_repeat),
      writes_vectors(spec.may_keep_files && takes_deletion_vectors(table)),
      writes_feed(table.metadata.flag("delta.enableChangeDataFeed")) {
  if (table.metadata.flag("delta.appendOnly")) {
    throw Error(ErrorKind::destination,
                "the table is append-only (delta.appendOnly), so no row of it can be merged or replaced",
                "append to it, or unset the property");
  }
  if (spec.keys.empty()) throw Error(ErrorKind::config, "merging needs a key");
  INLET_CHECK(heeds_stored_order ? !spec.order_by.empty() : spec.order_by.size() <= 1);
  INLET_CHECK(keeps_history() ? keeps_every_version || !heeds_stored_order : !keeps_every_version);
  const bool is_given_start = keeps_every_version && !heeds_stored_order;
  for (size_t column = 0; column < schema.logical.size(); ++column) {
    if ((column == start && !is_given_start) || column == end || column == current) continue;
    inputs.push_back(column);
    input_schema.push_back(schema.logical[column]);
  }
  for (const std::string& name : spec.keys) {
    const size_t key = inputs[require_scalar(input_schema, name, "key column")];
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  for (const std::string& name : is_given_start ? std::vector{spec.start} : spec.order_by) {
    order_by.push_back(inputs[has_timelines() ? require_ordered(input_schema, name)
                                              : require_scalar(input_schema, name, "ordering column")]);
  }
  if (!keeps_history()) return;
  versioned = inputs;
  std::erase(versioned, *start);
  for (const size_t key : keys) std::erase(versioned, key);
  for (const std::string& name : spec.unversioned)
    std::erase(versioned, inputs[require_field(input_schema, name, "unversioned column")]);
}

}  // namespace inlet::delta
