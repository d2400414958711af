#pragma once

#include <optional>
#include <string>
#include <string_view>

// The name under which a file is written, where it cannot be written unseen.
namespace inlet {

/// Beside `path`. `mark` has no '.', and tells apart the writers of one path.
std::string hidden_path(std::string_view path, std::string_view mark);
/// The path that a hidden one stands for. None for any other.
std::optional<std::string> path_behind(std::string_view hidden);

}  // namespace inlet
