#include "task/json_parts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet::task_json {
namespace {

Error unknown(std::string_view what, const std::string& word, const std::vector<std::string>& known) {
  const std::optional<std::string> meant = nearest(word, known);
  return {ErrorKind::config, fmt::format("unknown {} {}", what, quote(word)),
          meant ? fmt::format("did you mean {}?", quote(*meant))
                : fmt::format("use one of {}", join(known, ", "))};
}

}  // namespace

void set_unless_empty(Json& json, std::string_view key, const std::string& value) {
  if (!value.empty()) json.set(key, value);
}

void allow_keys(const Json& json, const std::vector<std::string>& keys) {
  for (const auto& [key, value] : json.members()) {
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) throw unknown("key", key, keys);
  }
}

size_t choice(const Json& json, std::string_view key, const std::vector<std::string>& choices) {
  return index_of(key, json[key].string_or(choices[0]), choices);
}

size_t index_of(std::string_view what, const std::string& word, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found == choices.end()) throw unknown(what, word, choices);
  return static_cast<size_t>(found - choices.begin());
}

std::string scalar(const Json& json) {
  return json.is_number() || json.is_boolean() ? json.text() : json.string_or();
}

std::optional<int64_t> optional_int(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.as_int());
}

std::optional<double> amount(const Json& json, std::string_view key) {
  if (json[key].is_null()) return std::nullopt;
  const double number = json[key].as_double();
  if (number >= 0 && number < 1e18) return number;
  throw Error(ErrorKind::config, fmt::format("'{}' cannot be {}", key, json[key].text()));
}

}  // namespace inlet::task_json
