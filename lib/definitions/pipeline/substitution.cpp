#include "definitions/pipeline/substitution.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "definitions/syntax.h"

namespace inlet::pipeline {
namespace {

constexpr size_t reference_chain_max = 20;
constexpr size_t substituted_bytes_max = size_t{8} << 20;

/// Others, such as ${env:VAR}, are not the bundle's.
bool is_bundle_reference(std::string_view text) {
  return !text.empty() && (is_letter(text[0]) || text[0] == '_') && std::ranges::all_of(text, [](char c) {
    return is_letter(c) || is_digit(c) || std::string_view("._-[]").find(c) != npos;
  });
}

/// An index keeps its ']'.
std::vector<std::string> steps_of_reference(const std::string& reference) {
  const std::string dotted = replace_all(reference, "[", ".");
  const std::vector<std::string_view> parts = split(dotted, '.');
  std::vector<std::string> steps(parts.begin(), parts.end());
  if (steps.size() > 1 && steps[0] == "var") {
    steps[0] = "variables";
    steps.insert(steps.begin() + 2, "value");
  }
  return steps;
}

const Json* take_step(const Json& from, const std::string& step) {
  if (!step.ends_with(']')) return from.find(step);
  const auto index = whole_number<size_t>(std::string_view(step).substr(0, step.size() - 1));
  return index && from.is_array() && *index < from.items().size() ? &from.items()[*index] : nullptr;
}

std::string why_unresolved(const Json& root, const std::string& reference) {
  const std::vector<std::string> steps = steps_of_reference(reference);
  if (steps.size() < 2 || steps[0] != "variables" || root["variables"][steps[1]].find("value") != nullptr)
    return fmt::format("the bundle holds nothing at ${{{}}}", reference);
  const bool is_lookup = !root["variables"][steps[1]]["lookup"].is_null();
  return fmt::format("the variable {} {}; give --var {}=VALUE", quote(steps[1]),
                     is_lookup ? "is a 'lookup' in a workspace, which is not supported" : "has no value",
                     steps[1]);
}

}  // namespace

Json Substitution::apply(const Json& value, const std::string& place) {
  if (value.is_string()) return apply_to_text(value.text(), place);
  if (value.is_array()) {
    Json items = Json::array();
    for (const Json& item : value.items()) items.push(apply(item, item_path(place, items.items().size())));
    return items;
  }
  if (!value.is_object()) return value;
  Json members = Json::object();
  for (const auto& [key, member] : value.members()) members.set(key, apply(member, member_path(place, key)));
  return members;
}

Json Substitution::apply_to_text(const std::string& text, const std::string& place) {
  std::string replaced;
  size_t done = 0;
  for (size_t start = text.find("${"); start != npos; start = text.find("${", start + 1)) {
    const size_t end = text.find_first_of("${}", start + 2);
    if (end == npos || text[end] != '}') continue;
    const std::string reference = text.substr(start + 2, end - start - 2);
    const std::optional<Json> value =
        is_bundle_reference(reference) ? resolve(reference, place) : std::nullopt;
    if (!value) continue;
    if (start == 0 && end + 1 == text.size()) return *value;
    if (value->is_array() || value->is_object())
      note_fault(place, reference,
                 fmt::format("${{{}}} is a list or a map, so it cannot be part of a text", reference));
    replaced.append(text, done, start - done).append(value->text());
    done = end + 1;
  }
  return replaced.append(text, done);
}

std::optional<Json> Substitution::resolve(const std::string& reference, const std::string& place) {
  if (std::ranges::count(resolving_, reference) > 0 || resolving_.size() == reference_chain_max) {
    throw Error(ErrorKind::config, fmt::format("{}: the references do not end: {}, {}", place,
                                               join(resolving_, ", "), reference));
  }
  if (!resolved_.contains(reference)) {
    resolving_.push_back(reference);
    resolved_.emplace(reference, look_up(reference, place));
    resolving_.pop_back();
  }
  const std::optional<Json>& value = resolved_.at(reference);
  copied_bytes_ += value ? value->dump().size() : 0;
  if (copied_bytes_ > substituted_bytes_max)
    throw Error(ErrorKind::config, fmt::format("{}: the references expand to too much", place));
  return value;
}

std::optional<Json> Substitution::look_up(const std::string& reference, const std::string& place) {
  const Json* at = &root_;
  std::optional<Json> replaced;
  for (const std::string& step : steps_of_reference(reference)) {
    // The way may lead through a reference to a complex value.
    if (at->is_string() && !replaced) at = &replaced.emplace(apply(*at, place));
    at = take_step(*at, step);
    if (at == nullptr) {
      note_fault(place, reference, why_unresolved(root_, reference));
      return std::nullopt;
    }
  }
  return replaced ? *at : apply(*at, place);
}

void Substitution::note_fault(const std::string& place, const std::string& reference, std::string message) {
  faults_.emplace(reference, place + ": " + std::move(message));
}

void Substitution::finish() const {
  if (faults_.empty()) return;
  std::string message = "the bundle's references cannot all be replaced";
  for (const auto& [reference, fault] : faults_) message += "\n  " + fault;
  throw Error(ErrorKind::config, message, "inlet-bundle(5) says where values come from");
}

}  // namespace inlet::pipeline
