#pragma once

#include <memory>
#include <string>
#include <vector>

#include "columns/type.h"
#include "connectors/salesforce/client.h"
#include "task/source.h"

// What an org says of its objects and their fields.
namespace inlet::salesforce {

struct FieldInfo {
  enum class Shape {
    plain,
    /// An address or a location, each of whose parts is a field too.
    compound,
    /// A file's content or a document, which a query does not give as a value.
    opaque,
  };

  std::string name;
  Type type = {};
  Shape shape = Shape::plain;
  bool is_nullable = true;
  bool is_formula = false;
  /// A query may filter and sort by it.
  bool is_ordered = false;
  /// For a reference: the name by which a query follows it, and the objects that it may lead to.
  std::string relationship = {};
  std::vector<std::string> targets = {};
};

struct ObjectInfo {
  /// Ignores case. Null if there is none.
  const FieldInfo* find(std::string_view field) const;

  std::string name;
  std::vector<FieldInfo> fields;
  /// Salesforce keeps a log of its deleted records.
  bool logs_deletes = false;
};

/// Whether the text can be the name of an object or a field, and so is safe in a query and in a path.
bool is_api_name(std::string_view text);

/// The type of a column for one of Salesforce's, such as "currency".
Type type_of(std::string_view salesforce_type);

/// Takes the process's last answer if that is younger than `age_max` seconds.
std::shared_ptr<const ObjectInfo> describe(const Client& client, const std::string& object,
                                           const CancelToken& cancel, double age_max = 0);

/// Those that can be queried. Those that cannot be read as a whole count as views.
std::vector<TableName> fetch_objects(const Client& client, const CancelToken& cancel);

}  // namespace inlet::salesforce
