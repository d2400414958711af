#include "delta/schema_editor.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "columns/widen.h"
#include "delta/features.h"
#include "delta/schema.h"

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

}  // namespace

void extend_schema(TableState& table, const Schema& offered, bool widens) {
  SchemaEditor editor(table, widens);
  table.metadata.schema = editor.extend_struct(table.metadata.schema, Type::structure(offered));
  editor.save_ids(table.metadata);
}

void replace_schema(TableState& table, const Schema& offered) {
  SchemaEditor editor(table);
  table.metadata.schema = editor.replace(table.metadata.schema, Type::structure(offered));
  editor.save_ids(table.metadata);
}

bool records_widening(const TableState& table) {
  return has_feature(table.protocol, "typeWidening") && table.metadata.flag("delta.enableTypeWidening");
}

}  // namespace inlet::delta
