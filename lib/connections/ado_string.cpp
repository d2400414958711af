#include "connections/ado_string.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace inlet {
namespace {

/// Removes the attribute that `text` starts with.
AdoAttribute take_ado_attribute(std::string_view& text) {
  const std::string_view all = std::exchange(text, {});
  const size_t equals = std::min(all.find_first_of("=;"), all.size());
  if (!all.substr(equals).starts_with('=')) {
    text = all.substr(equals);
    return {.written = all.substr(0, equals), .is_malformed = true};
  }
  const std::string_view key = trim(all.substr(0, equals));
  const std::string_view rest = all.substr(std::min(all.find_first_not_of(" \t", equals + 1), all.size()));
  if (!rest.starts_with('"') && !rest.starts_with('\'')) {
    const size_t end = std::min(rest.find(';'), rest.size());
    text = rest.substr(end);
    return {key, rest.substr(0, rest.substr(0, end).find_last_not_of(" \t\r\n") + 1)};
  }
  const char mark = rest[0];
  size_t close = rest.find(mark, 1);
  while (close != npos && rest.substr(close + 1).starts_with(mark)) close = rest.find(mark, close + 2);
  const size_t end = std::min(rest.find(';', close), rest.size());
  if (close == npos || trim(rest.substr(close, end - close)).size() > 1)
    return {.key = key, .written = rest, .is_malformed = true};
  text = rest.substr(end);
  return {key, rest.substr(1, close - 1), mark};
}

}  // namespace

bool is_ado_string(std::string_view location) {
  return location.starts_with(ado_prefix) && !location.substr(ado_prefix.size()).starts_with('/');
}

std::string AdoAttribute::value() const {
  return mark == '\0' ? std::string(written) : replace_all(written, std::string(2, mark), {&mark, 1});
}

std::vector<AdoAttribute> parse_ado_string(std::string_view text) {
  std::vector<AdoAttribute> attributes;
  for (size_t start = 0; (start = text.find_first_not_of("; \t\r\n")) != npos;) {
    text.remove_prefix(start);
    attributes.push_back(take_ado_attribute(text));
  }
  return attributes;
}

}  // namespace inlet
