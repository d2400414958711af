#pragma once

#include <optional>
#include <string>
#include <vector>

#include "definitions/node.h"
#include "task/task.h"

// A Lakeflow Connect pipeline's spec, as inlet-pipeline(5) describes it.
namespace inlet::pipeline {

enum class Scd { type_1, type_2, append_only };

/// A `table_configuration`, with what it inherits.
struct TableSettings {
  Scd scd = Scd::type_1;
  std::vector<std::string> primary_keys = {};
  std::vector<std::string> sequence_by = {};
  ColumnChoice columns = {};
  std::string row_filter = {};
  Options table_properties = {};
  bool refreshes_itself = false;
  double refresh_after_hours = 24;
  bool takes_formulas = false;
  std::string cursor = {};
  std::string deletion_condition = {};
  std::optional<double> hard_deletion_seconds = {};
};

/// A table's three-part name, of which some may be empty.
struct TablePath {
  std::string catalog;
  std::string schema;
  std::string table;

  bool operator==(const TablePath&) const = default;
};

/// With dots.
std::string to_string(const TablePath& path);

/// An entry of `objects`.
struct Object {
  enum class Kind { table, schema, autoload };

  Kind kind = Kind::table;
  TablePath source = {};
  TablePath destination = {};
  TableSettings settings = {};
  /// For autoload: the task, but for its destination.
  std::optional<Task> files = {};
};

/// An entry of `source_configurations`.
struct SourceSlot {
  std::string catalog;
  CaptureSpec capture;
};

enum class Method {
  query,
  capture,
  /// By queries, through a connection named as each object's `source_catalog`.
  foreign_catalog,
  /// The pipeline is a gateway, and has no objects.
  gateway,
};

struct Spec {
  std::string id;
  std::string name;
  bool is_continuous = false;
  Method method = Method::query;
  /// At most one of these two is set.
  std::string connection = {};
  std::string gateway = {};
  bool is_salesforce = false;
  /// Of a gateway: where it stages, and the database of the objects that name none.
  TablePath storage = {};
  std::string database = {};
  /// CaptureSpec::staging, which open_pipeline sets where there is a gateway with an id.
  std::string staging = {};
  std::vector<Object> objects = {};
  std::vector<SourceSlot> slots = {};
  std::optional<RefreshWindow> refresh_window = {};
  /// From `configuration`. A continuous update with no interval loads as soon as it can.
  int64_t retries = 6;
  double interval_seconds = 0;
  double discovery_seconds = 60;
  /// The ages at which a gateway removes staged changes that have been applied, and all others.
  double staging_due_seconds = 25 * 86'400;
  double staging_removal_seconds = 30 * 86'400;
  /// These three concern the request that holds the spec.
  bool is_dry_run = false;
  bool shares_name = false;
  std::optional<int64_t> expected_last_modified = {};
  std::vector<std::string> warnings = {};
};

/// A document in JSON or YAML. `origin` is for messages.
Json parse_document(const std::string& text, const std::string& origin);

/// The spec in what `inlet pipelines get` prints, or else the document itself.
Json spec_in(const Json& document);

/// Connects to nothing. Throws one error that lists every fault, and all that is unsupported; `origin` is
/// what it calls the spec.
Spec read_spec(const Json& json, const std::string& origin);

/// Throws one error that lists each immutable setting in which the two differ.
void require_same_source(const Spec& before, const Spec& after);

}  // namespace inlet::pipeline
