#pragma once

#include <vector>

#include "definitions/pipeline/spec.h"

namespace inlet::pipeline {

/// The `objects` of an `ingestion_definition`, each with the `table_configuration` that it inherits. `spec`
/// says how they are read.
std::vector<Object> read_objects(const Node& definition, const Spec& spec);

/// The settings of `parent`, with those of a `table_configuration` in their place, key by key.
TableSettings read_settings(const Node& configuration, TableSettings parent, Method method);
/// For the spellings in which an object has some of those keys itself.
void read_loose_settings(const Node& object, TableSettings& settings, Method method);
/// Reports the settings that cannot go together.
void check_settings(const Node& object, const TableSettings& settings);

/// The task of an `autoload` object, but for its destination.
Task read_autoload(const Node& object);

/// The destination of a source table that is given none.
std::string default_table_name(const std::string& source);

/// Whether two sources lie in one schema. A catalog that is left out is the same as any.
bool share_schema(const TablePath& a, const TablePath& b);

}  // namespace inlet::pipeline
