#include "definitions/pipeline/objects.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "connectors/salesforce/connector.h"

namespace inlet::pipeline {
namespace {

/// As Unity Catalog keeps it.
std::string checked_part(const Node& node, const std::string& name) {
  if (name.find_first_of("./") != npos) node.error(fmt::format("{} cannot hold '.' or '/'", quote(name)));
  return to_lower(name);
}

TablePath read_destination(const Node& object, Object::Kind kind) {
  if (kind == Object::Kind::autoload && object["destination"].exists()) {
    const Node whole = object["destination"];
    const std::string text = whole.text();
    const std::vector<std::string_view> parts = split(text, '.');
    const auto part = [&](size_t index) { return checked_part(whole, std::string(parts[index])); };
    if (parts.size() == 3 && std::ranges::count(parts, "") == 0) return {part(0), part(1), part(2)};
    whole.error("expected CATALOG.SCHEMA.TABLE");
    return {};
  }
  const auto part = [](const Node& node) { return checked_part(node, node.scalar()); };
  TablePath path{part(object["destination_catalog"].required()),
                 part(object["destination_schema"].required()), ""};
  if (kind == Object::Kind::table) path.table = part(object["destination_table"]);
  if (kind == Object::Kind::autoload) path.table = part(object["destination_table"].required());
  return path;
}

TablePath read_source_path(const Node& object, Object::Kind kind, Method method) {
  const Node catalog = object["source_catalog"];
  const Node schema = object["source_schema"];
  TablePath path{(method == Method::foreign_catalog ? catalog.required() : catalog).scalar(),
                 (kind == Object::Kind::schema ? schema.required() : schema).scalar(), ""};
  const Node options = object["connector_options"];
  if (options.json().is_object() && !options.json().members().empty()) {
    options.refuse(
        fmt::format("the connector of {} is not supported", quote(options.json().members()[0].first)));
    object["source_table"].skip();
  } else if (kind == Object::Kind::table) {
    path.table = object["source_table"].required().scalar();
  }
  return path;
}

class ObjectReader {
 public:
  ObjectReader(const Node& definition, const Spec& spec)
      : spec_(spec), defaults_(read_settings(definition["table_configuration"], {}, spec.method)) {}

  std::vector<Object> read(const Node& list) {
    const std::vector<Node> entries = list.items();
    if (list.json().is_array() && entries.empty()) list.error("'objects' is empty");
    // Schemas first, since tables inherit from them.
    for (const Node& entry : entries) {
      check_entry(entry);
      read_tables(entry["schema"], Object::Kind::schema);
    }
    for (const Node& entry : entries) {
      read_tables(entry["table"], Object::Kind::table);
      read_files(entry["autoload"]);
    }
    return std::move(objects_);
  }

 private:
  static void check_entry(const Node& entry) {
    const Node::Words kinds = {"table", "schema", "autoload", "report"};
    if (std::ranges::count_if(kinds, [&](const std::string& kind) { return entry[kind].exists(); }) != 1)
      entry.error("expected one of 'table', 'schema' and 'autoload'");
    if (entry["report"].exists()) entry["report"].refuse("Workday's 'report' objects are not supported");
  }

  const TableSettings& inherited(const Object& object) const {
    const auto schema = std::ranges::find_if(objects_, [&](const Object& other) {
      return other.kind == Object::Kind::schema && share_schema(other.source, object.source);
    });
    return object.kind == Object::Kind::table && schema != objects_.end() ? schema->settings : defaults_;
  }

  void read_tables(const Node& node, Object::Kind kind) {
    if (!node.exists()) return;
    Object object{kind, read_source_path(node, kind, spec_.method), read_destination(node, kind)};
    if (object.destination.table.empty()) object.destination.table = default_table_name(object.source.table);
    TableSettings own = inherited(object);
    read_loose_settings(node, own, spec_.method);
    object.settings = read_settings(node["table_configuration"], std::move(own), spec_.method);
    if (object.settings.cursor.empty() && !node.has("connector_options")) check_full_load(node, object);
    add(node, std::move(object));
  }

  void check_full_load(const Node& node, const Object& object) const {
    if (spec_.method == Method::capture || spec_.is_salesforce ||
        object.source.schema == salesforce::objects_schema)
      return;
    if (spec_.is_continuous) {
      node.error("a continuous pipeline needs 'cursor_columns' for each table, or connector_type CDC");
    } else if (!object.settings.deletion_condition.empty()) {
      node.error(
          "'deletion_condition' needs 'cursor_columns'; without one, leave rows out with 'row_filter'");
    } else if (object.settings.scd == Scd::append_only) {
      node.error(
          "APPEND_ONLY needs 'cursor_columns' to tell the new rows; without one, SCD_TYPE_1 replaces all "
          "rows");
    } else if (object.settings.scd == Scd::type_2) {
      node.warn("with no 'cursor_columns', each update reads the whole table, and misses deleted rows");
    } else {
      node.warn(
          "with no 'cursor_columns', each update reads the whole table and replaces the destination's rows");
    }
  }

  /// The pipeline's settings are for its database's tables.
  void read_files(const Node& node) {
    if (!node.exists()) return;
    constexpr Object::Kind kind = Object::Kind::autoload;
    const Node configuration = node["table_configuration"];
    const TableSettings settings = read_settings(configuration, {.scd = Scd::append_only}, Method::query);
    if (!settings.cursor.empty() || settings.hard_deletion_seconds)
      configuration.error("files are loaded once each, so they take no cursor or hard deletes");
    if (settings.scd != Scd::append_only && settings.primary_keys.empty())
      configuration.error("files have no key of their own, so 'primary_keys' is needed");
    add(node, {kind, TablePath{}, read_destination(node, kind), settings, read_autoload(node)});
  }

  void add(const Node& node, Object object) {
    check_settings(node, object.settings);
    if (object.settings.scd == Scd::type_2 && object.settings.refreshes_itself)
      node.warn(
          "under 'auto_full_refresh_policy', a refresh that nobody asked for may throw away this history");
    const std::string destination = to_string(object.destination);
    if (!object.destination.table.empty() && !destinations_.insert(destination).second)
      node.error(
          fmt::format("another object goes to {}; give one a 'destination_table'", quote(destination)));
    objects_.push_back(std::move(object));
  }

  const Spec& spec_;
  TableSettings defaults_;
  std::vector<Object> objects_;
  std::set<std::string> destinations_;
};

}  // namespace

std::string to_string(const TablePath& path) {
  std::vector<std::string> parts = {path.catalog, path.schema, path.table};
  std::erase(parts, "");
  return join(parts, ".");
}

// With a dot, the table's folder could be taken for a file.
std::string default_table_name(const std::string& source) { return replace_all(to_lower(source), ".", "_"); }

bool share_schema(const TablePath& a, const TablePath& b) {
  return equals_ignoring_case(a.schema, b.schema) &&
         (a.catalog.empty() || b.catalog.empty() || equals_ignoring_case(a.catalog, b.catalog));
}

std::vector<Object> read_objects(const Node& definition, const Spec& spec) {
  return ObjectReader(definition, spec).read(definition["objects"].required());
}

}  // namespace inlet::pipeline
