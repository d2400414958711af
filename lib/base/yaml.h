#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace inlet {

/// The one document of a UTF-8 text, or null if it has none. Plain scalars are typed as the Databricks CLI
/// types them, so `yes`, `on` and dates are text. Aliases and merge keys are expanded, up to a bound. Throws
/// a config error that starts with "`file`:line:column".
Json parse_yaml(std::string_view text, const std::string& file);

}  // namespace inlet
