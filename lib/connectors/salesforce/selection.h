#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/salesforce/describe.h"
#include "connectors/salesforce/soql.h"

namespace inlet::salesforce {

/// The fields that a source reads.
struct Selection {
  std::shared_ptr<const ObjectInfo> object;
  /// Its fields are in Salesforce's spelling, and start at the object.
  Soql soql;
  /// One for each of those, named by its path.
  std::vector<FieldInfo> fields = {};
  /// Those of the object that no query can read.
  std::vector<std::string> unread = {};
  /// The formula fields among those that were asked for, whether they are read or not.
  std::vector<std::string> formulas = {};
};

/// All that have a value of their own.
Selection select_object(const Client& client, const std::string& object, bool takes_formulas,
                        const CancelToken& cancel);
Selection select_query(const Client& client, Soql query, const CancelToken& cancel);

}  // namespace inlet::salesforce
