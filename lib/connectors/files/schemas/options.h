#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "columns/ddl.h"

namespace inlet {

/// What a user has said about the columns of a source's files, whatever their format.
struct SchemaOptions {
  /// What becomes of a name that the schema lacks.
  enum class Evolution : uint8_t { add, add_and_widen, rescue, fail, ignore };
  /// What becomes of a record that cannot be read.
  enum class Malformed : uint8_t { fail, keep, drop };

  /// Takes its options, and throws if they conflict.
  explicit SchemaOptions(OptionReader& options);

  /// False if no option asks for more than the format does by itself; the members up to `bad_records_path`
  /// then mean nothing.
  bool evolves = false;
  std::optional<Schema> given;
  std::vector<SchemaHint> hints;
  /// Whether values are read as a hint says even where the destination stores them as another type.
  bool hints_overrule = false;
  Evolution evolution = Evolution::add;
  /// The folder of the schema's history, or empty.
  std::string location;
  /// False for a process that sees only some of a load's files.
  bool adds_to_history = true;
  /// Empty for none.
  std::string rescue_column;
  std::optional<bool> is_case_sensitive;
  Malformed malformed = Malformed::fail;
  /// If the user named it, it is added to a schema that is inferred.
  std::optional<std::string> corrupt_column;
  std::string bad_records_path;

  /// None takes every key that the folders have.
  std::optional<std::vector<std::string>> partition_columns;
  bool adds_metadata = false;
  /// Whether the formats guess types, and so folders' values are guessed too.
  bool infers_types = true;
};

}  // namespace inlet
