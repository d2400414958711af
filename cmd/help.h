#pragma once

#include "command.h"

namespace inlet::cmd {

/// `path` is the words that lead to the command, such as "inlet runs list".
std::string help_of(const Command& command, const std::string& path);

}  // namespace inlet::cmd
