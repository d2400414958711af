#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "task/task.h"

// Auto Loader's options, as inlet-autoload(1) describes them.
namespace inlet::autoloader {

/// One stream: what `spark.readStream.format("cloudFiles")` is given.
struct Stream {
  Options options;
  /// As DDL.
  std::optional<std::string> schema = {};
  /// Whether the user has said what becomes of bad rows, so that unreadable records are such by default.
  bool has_bad_row_rule = false;
  /// It is part of a definition, which is not trusted with secrets or hosts.
  bool is_definition = false;
};

/// Makes `task`, whose locations are set, append each new file once as the stream says. Reads no file. Throws
/// for an option that is wrong or cannot be honoured, and returns warnings; neither holds a credential.
std::vector<std::string> compile(const Stream& stream, Task& task);

/// The options in an object whose values are strings, numbers and booleans.
Options options_from_json(const Json& json);
/// The same from the bytes of a file. `name` is for messages.
Options parse_options_file(std::string bytes, const std::string& name);
/// Adds options, in place of those whose names are the same but for case.
void override_options(Options& options, const Options& others);

}  // namespace inlet::autoloader
