#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/options.h"
#include "definitions/node.h"

// The kinds of value in a spec.
namespace inlet::pipeline {

/// A boolean, or one as a string.
std::optional<bool> read_flag(const Node& node);
/// A list of names, or one alone.
std::vector<std::string> read_names(const Node& node);
/// An object of strings, numbers and booleans.
Options read_map(const Node& node);
/// Checked as SQL, and "" if absent.
std::string read_condition(const Node& node);

/// Reports at `node` what another reader has thrown about it.
void report_error(const Node& node, const Error& error);

}  // namespace inlet::pipeline
