#include "storage/hidden.h"

#include <fmt/format.h>

namespace inlet {
namespace {

constexpr std::string_view hidden_prefix = ".inlet-";
constexpr std::string_view hidden_suffix = ".tmp";

}  // namespace

std::string hidden_path(std::string_view path, std::string_view mark) {
  const size_t name = path.rfind('/') + 1;
  return fmt::format("{}{}{}.{}{}", path.substr(0, name), hidden_prefix, mark, path.substr(name),
                     hidden_suffix);
}

std::optional<std::string> path_behind(std::string_view hidden) {
  const size_t name = hidden.rfind('/') + 1;
  if (!hidden.substr(name).starts_with(hidden_prefix) || !hidden.ends_with(hidden_suffix))
    return std::nullopt;
  hidden.remove_suffix(hidden_suffix.size());
  const size_t mark_end = hidden.find('.', name + 1);
  if (mark_end == std::string_view::npos) return std::nullopt;
  return std::string(hidden.substr(0, name)).append(hidden.substr(mark_end + 1));
}

}  // namespace inlet
