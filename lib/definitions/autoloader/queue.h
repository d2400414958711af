#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

namespace inlet::autoloader {

/// Takes cloudFiles.useNotifications and the options of a queue, and gives FileRules::queue. Unless they are
/// the user's own words, they can neither hold a secret nor say where credentials go.
std::optional<Options> take_queue(OptionReader& given, bool is_users_own, std::vector<std::string>& warnings);

}  // namespace inlet::autoloader
