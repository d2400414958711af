#include "definitions/pipeline/values.h"

#include "base/text.h"
#include "columns/predicate.h"

namespace inlet::pipeline {

std::optional<bool> read_flag(const Node& node) {
  if (!node.json().is_string()) return node.boolean();
  const std::string word = node.one_of({"true", "false"});
  return word.empty() ? std::nullopt : std::optional(word == "true");
}

std::vector<std::string> read_names(const Node& node) {
  std::vector<std::string> names;
  for (const Node& item : node.json().is_string() ? std::vector{node} : node.items()) {
    if (std::string name = item.required().scalar(); !name.empty()) names.push_back(std::move(name));
  }
  return names;
}

Options read_map(const Node& node) {
  Options map;
  if (!node.json().is_object()) {
    if (node.exists()) node.error("expected an object");
    node.skip();
    return map;
  }
  for (const Json::Member& member : node.json().members()) map[member.first] = node[member.first].scalar();
  return map;
}

std::string read_condition(const Node& node) {
  std::string text(trim(node.text()));
  try {
    if (!text.empty()) Predicate::parse(text);
  } catch (const Error& error) {
    report_error(node, error);
  }
  return text;
}

void report_error(const Node& node, const Error& error) {
  std::string message = error.hint().empty() ? error.message() : error.message() + "; " + error.hint();
  if (error.kind() == ErrorKind::unsupported) return node.refuse(std::move(message));
  node.error(std::move(message));
}

}  // namespace inlet::pipeline
