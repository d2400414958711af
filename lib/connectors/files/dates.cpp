#include "connectors/files/dates.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "base/time.h"

namespace inlet::files {
namespace {

struct DatePart {
  std::string_view word;
  std::string_view pattern;
  /// In the text of a timestamp.
  size_t offset;
};

constexpr DatePart parts[] = {{"year", "yyyy", 0}, {"", "yy", 2},      {"month", "MM", 5},
                              {"day", "dd", 8},    {"hour", "HH", 11}, {"minute", "mm", 14},
                              {"second", "ss", 17}};

/// None if the token is no date.
std::optional<std::string> format_token(std::string_view token, std::string_view time) {
  const auto named = std::ranges::find_if(
      parts, [&](const DatePart& part) { return !token.empty() && equals_ignoring_case(part.word, token); });
  if (named != std::end(parts)) token = named->pattern;
  std::string text;
  while (!token.empty()) {
    const std::string_view run = token.substr(0, token.find_first_not_of(token[0]));
    token.remove_prefix(run.size());
    const auto part = std::ranges::find_if(parts, [&](const DatePart& one) {
      return one.pattern == run || (run.size() == 1 && run != "y" && one.pattern[0] == run[0]);
    });
    if (part != std::end(parts)) {
      const std::string_view digits = time.substr(part->offset, part->pattern.size());
      text += digits.substr(run.size() == 1 && digits[0] == '0' ? 1 : 0);
    } else if (run.size() == 1 && !text.empty() && run.find_first_of("/-_.: T") == 0) {
      text += run;
    } else {
      return std::nullopt;
    }
  }
  return text.empty() ? std::nullopt : std::optional(text);
}

std::string text_of(int64_t micros) {
  std::string time;
  append_timestamp(time, micros);
  return time;
}

}  // namespace

size_t find_date(std::string_view path) {
  for (size_t open = path.find('{'); open != npos; open = path.find('{', open + 1)) {
    const size_t close = path.find('}', open);
    if (close != npos && format_token(path.substr(open + 1, close - open - 1), text_of(0))) return open;
  }
  return npos;
}

std::string fill_dates(std::string_view path, int64_t micros) {
  std::string filled;
  for (size_t open = 0; (open = find_date(path)) != npos;) {
    const size_t close = path.find('}', open);
    filled += path.substr(0, open);
    filled += format_token(path.substr(open + 1, close - open - 1), text_of(micros)).value_or("");
    path.remove_prefix(close + 1);
  }
  return filled.append(path);
}

}  // namespace inlet::files
