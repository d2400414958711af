#include "definitions/node.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "definitions/syntax.h"

namespace inlet {
namespace {

using Severity = Diagnostic::Severity;

constexpr size_t cursor_stride = 1024;

const Json::Member* find_member(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  const auto found = std::ranges::find_if(
      object.members(), [&](const Json::Member& member) { return equals_ignoring_case(member.first, key); });
  return found == object.members().end() ? nullptr : &*found;
}

std::string find_word(const Node::Words& words, std::string_view word) {
  const auto found =
      std::ranges::find_if(words, [&](const std::string& one) { return equals_ignoring_case(one, word); });
  return found == words.end() ? "" : *found;
}

}  // namespace

std::string to_string(const Place& place) {
  return fmt::format("{}{}:{}:{}", place.file, place.part.empty() ? "" : "#" + place.part, place.line,
                     place.column);
}

std::string to_string(const Diagnostic& diagnostic) {
  return fmt::format("{}: {}: {}", to_string(diagnostic.place), diagnostic.place.path, diagnostic.message);
}

Definition::Definition(Place origin, std::string text)
    : origin_(std::move(origin)), text_(std::move(text)), cursors_(1) {
  for (size_t end = cursor_stride; end <= text_.size(); end += cursor_stride)
    cursors_.push_back(advanced(cursors_.back(), end - cursor_stride, end));
  MendedJson mended = mend_json(text_);
  for (SyntaxFault& fault : mended.faults)
    report(Severity::error, fault.path, fault.offset, std::move(fault.message));
  if (!mended.is_whole) return;
  mended_ = std::move(mended.text);
  try {
    json_ = Json::parse(mended_);
    is_parsed_ = true;
  } catch (const Error& error) {
    report(Severity::error, "$", 0, error.message());
  }
}

Node Definition::root() { return {*this, json_, "$", json_.offset(), !is_parsed_}; }

Definition::Cursor Definition::advanced(Cursor cursor, size_t from, size_t to) const {
  for (size_t at = from; at < to; ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_[at + 1] != '\n')) {
      cursor = {cursor.line + 1, 1};
    } else if (!continues_character(text_[at])) {
      ++cursor.column;
    }
  }
  return cursor;
}

Place Definition::place_of(const std::string& path, size_t offset) const {
  const Cursor cursor = advanced(cursors_[offset / cursor_stride], offset - offset % cursor_stride, offset);
  return {origin_.file, origin_.part, path, cursor.line, cursor.column};
}

size_t Definition::key_offset(const Json& value) const {
  size_t at = mended_.rfind('"', value.offset() - 1);
  do {
    at = mended_.rfind('"', at - 1);
  } while (mended_[at - 1] == '\\');
  return at;
}

void Definition::report(Severity severity, const std::string& path, size_t offset, std::string message,
                        const std::optional<std::string>& meant) {
  if (meant) message += fmt::format("; did you mean {}?", quote(*meant));
  if (!reported_.insert(fmt::format("{} {} {}", offset, path, message)).second) return;
  Place place = place_of(path, offset);
  if (severity == Severity::unsupported)
    refusals_.push_back(fmt::format("{} (line {}, {})", message, place.line, path));
  diagnostics_.push_back({severity, std::move(place), std::move(message), meant.value_or("")});
}

std::string Definition::take_refusal() { return join(std::exchange(refusals_, {}), "; "); }

void Definition::report_unread_key(const Json& object, const Json::Member& member, const std::string& path) {
  const auto& [key, value] = member;
  const std::vector<std::string>& asked = keys_asked_[&object];
  if (find_word(asked, key).empty()) {
    report(Severity::warning, path, key_offset(value),
           fmt::format("unknown key {} has no effect here", quote(key)), nearest(key, asked));
  } else {
    // Readers differ on which of the two counts.
    report(find_member(object, key)->second == value ? Severity::warning : Severity::error, path,
           key_offset(value), fmt::format("{} is given twice", quote(key)));
  }
}

void Definition::report_unread(const Json& json, const std::string& path) {
  if (skipped_.contains(&json)) return;
  for (size_t i = 0; json.is_array() && i < json.items().size(); ++i)
    report_unread(json.items()[i], item_path(path, i));
  if (!json.is_object()) return;
  for (const Json::Member& member : json.members()) {
    if (read_.contains(&member.second)) {
      report_unread(member.second, member_path(path, member.first));
    } else {
      report_unread_key(json, member, member_path(path, member.first));
    }
  }
}

std::vector<Diagnostic> Definition::finish() {
  report_unread(json_, "$");
  std::stable_sort(diagnostics_.begin(), diagnostics_.end(), [](const Diagnostic& a, const Diagnostic& b) {
    return std::tie(a.place.line, a.place.column) < std::tie(b.place.line, b.place.column);
  });
  return diagnostics_;
}

bool Node::is(Json::Kind kind, std::string_view expected) const {
  if (exists() && json_->kind() != kind) {
    error(fmt::format("expected {}", expected));
    skip();
  }
  return json_->kind() == kind;
}

bool Node::has(std::string_view key) const { return find_member(*json_, key) != nullptr; }

Node Node::operator[](std::string_view key) const {
  static const Json absent;
  const bool is_object = is(Json::Kind::object, "an object");
  if (is_object) definition_->keys_asked_[json_].emplace_back(key);
  const Json::Member* member = find_member(*json_, key);
  if (member == nullptr)
    return {*definition_, absent, member_path(path_, key), offset_, is_excused_ || (exists() && !is_object)};
  definition_->read_.insert(&member->second);
  return {*definition_, member->second, member_path(path_, member->first), member->second.offset(), false};
}

Node Node::either(std::string_view key, std::string_view other) const {
  const Node first = (*this)[key];
  const Node second = (*this)[other];
  if (first.exists() && second.exists() && *first.json_ != *second.json_)
    second.error(fmt::format("this contradicts {}", quote(key)));
  if (first.exists()) second.skip();
  return first.exists() || !second.exists() ? first : second;
}

std::vector<Node> Node::items() const {
  std::vector<Node> nodes;
  if (!is(Json::Kind::array, "a list")) return nodes;
  for (const Json& item : json_->items())
    nodes.push_back({*definition_, item, item_path(path_, nodes.size()), item.offset(), false});
  return nodes;
}

Node Node::required() const {
  Node node = *this;
  if (exists() && *json_ != Json("")) return node;
  const size_t dot = path_.rfind('.');
  error(path_.ends_with(']') || dot == std::string::npos
            ? "a value is needed here"
            : fmt::format("{} is {}", quote(path_.substr(dot + 1)), exists() ? "empty" : "missing"));
  node.is_excused_ = true;
  return node;
}

std::string Node::text() const { return is(Json::Kind::string, "a string") ? json_->text() : ""; }

std::string Node::scalar() const {
  return json_->is_number() || json_->is_boolean() ? json_->text() : text();
}

std::optional<bool> Node::boolean() const {
  if (!is(Json::Kind::boolean, "true or false")) return std::nullopt;
  return json_->as_bool();
}

std::optional<int64_t> Node::count() const {
  // The service writes some numbers as strings.
  if (!json_->is_string() && !is(Json::Kind::number, "a number")) return std::nullopt;
  const std::string& digits = json_->text();
  if (!digits.empty() && digits.size() <= 10 && std::ranges::all_of(digits, is_digit) &&
      std::stoll(digits) <= INT32_MAX)
    return std::stoll(digits);
  error(fmt::format("expected a whole number from 0 to {}", INT32_MAX));
  return std::nullopt;
}

std::string Node::one_of(const Words& choices) const {
  const std::string word = text();
  std::string choice = find_word(choices, word);
  if (choice.empty() && !word.empty())
    error(fmt::format("expected {}, not {}", join(choices, choices.size() > 2 ? ", " : " or "), quote(word)),
          nearest(word, choices));
  return choice;
}

std::string Node::one_supported_of(const Words& choices) const {
  const std::string word = text();
  std::string choice = find_word(choices, word);
  if (choice.empty() && !word.empty()) reject_word(word, choices);
  return choice;
}

void Node::reject_word(std::string_view word, const Words& known) const {
  if (const std::optional<std::string> meant = nearest(word, known)) {
    error(fmt::format("{} is unknown", quote(word)), meant);
  } else {
    refuse(fmt::format("{} is not supported", quote(word)));
  }
}

void Node::skip() const { definition_->skipped_.insert(json_); }

void Node::report(Severity severity, std::string message, const std::optional<std::string>& meant) const {
  if (!is_excused_) definition_->report(severity, path_, offset_, std::move(message), meant);
}

void Node::error(std::string message, const std::optional<std::string>& meant) const {
  report(Severity::error, std::move(message), meant);
}

void Node::warn(std::string message) const { report(Severity::warning, std::move(message), {}); }

void Node::refuse(std::string message) const {
  report(Severity::unsupported, std::move(message), {});
  skip();
}

}  // namespace inlet
