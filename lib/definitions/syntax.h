#pragma once

#include <string>
#include <vector>
#include "base/json.h"

// The text of a definition, as editors and shells save it.
namespace inlet {

/// UTF-8 with no byte-order mark, from that or from UTF-16. `name` is for messages.
std::string as_utf8(std::string bytes, const std::string& name);

struct SyntaxFault {
  std::string path;
  size_t offset;
  std::string message;
};

struct MendedJson {
  /// Every value is at its former offset.
  std::string text;
  std::vector<SyntaxFault> faults = {};
  /// False if the last fault could not be mended, so that `text` is no JSON.
  bool is_whole = false;
};

/// Locates faults of syntax, which the parser cannot, and mends the usual slips of hand-edited JSON so that
/// the faults after them are found too.
MendedJson mend_json(std::string text);

/// Just after the object or list that starts at `start`, or else the end of the text. Nothing is checked, so
/// it only divides values that follow each other, on however many lines.
size_t end_of_value(std::string_view text, size_t start);

std::vector<std::string> member_names(const Json& object);

std::string member_path(const std::string& path, std::string_view key);
std::string item_path(const std::string& path, size_t index);

}  // namespace inlet
