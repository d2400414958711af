#include "base/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet {

std::optional<std::string> OptionReader::take(std::string_view name) {
  if (std::ranges::find(known_, name) == known_.end()) known_.emplace_back(name);
  std::optional<std::string> found;
  std::erase_if(unread_, [&](const auto& option) {
    if (!equals_ignoring_case(option.first, name)) return false;
    if (found && found != option.second) throw wrong_option(name, option.second, "give the option only once");
    found = option.second;
    return true;
  });
  return found;
}

std::optional<std::string> OptionReader::take(std::string_view name, std::string_view alias) {
  std::optional<std::string> value = take(name);
  std::optional<std::string> other = take(alias);
  if (value && other && value != other)
    throw wrong_option(alias, *other, fmt::format("give only {}", quote(name)));
  return value ? std::move(value) : std::move(other);
}

std::optional<bool> OptionReader::take_bool(std::string_view name) {
  const std::optional<std::string> text = take(name);
  if (!text) return std::nullopt;
  if (equals_ignoring_case(*text, "true")) return true;
  if (equals_ignoring_case(*text, "false")) return false;
  throw wrong_option(name, *text, "give true or false");
}

std::optional<int64_t> OptionReader::take_count(std::string_view name) {
  const std::optional<std::string> text = take(name);
  if (!text) return std::nullopt;
  const int64_t count = whole_number<int64_t>(*text).value_or(-1);
  if (count < 0) throw wrong_option(name, *text, "give a whole number");
  return count;
}

void OptionReader::finish(std::string_view subject) const {
  if (unread_.empty()) return;
  const std::string& name = unread_.begin()->first;
  const std::optional<std::string> meant = nearest(name, known_);
  throw Error(ErrorKind::config, fmt::format("{} is not an option of {}", quote(name), subject),
              meant            ? fmt::format("did you mean {}?", quote(*meant))
              : known_.empty() ? "leave it out"
                               : fmt::format("the options are {}", join(known_, ", ")));
}

Error wrong_option(std::string_view name, std::string_view value, std::string hint) {
  return {ErrorKind::config, fmt::format("option {} cannot be {}", quote(name), quote(value)),
          std::move(hint)};
}

}  // namespace inlet
