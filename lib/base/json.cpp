#include "base/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

std::string_view describe(Json::Kind kind) {
  constexpr std::string_view names[] = {"nothing",  "true or false", "a number",
                                        "a string", "a list",        "an object"};
  return names[static_cast<int>(kind)];
}

void append_escaped(std::string& out, std::string_view text) {
  for (const char c : text) {
    switch (c) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default:
        if (static_cast<unsigned char>(c) < 0x20) {
          out += "\\u00" + to_hex({&c, 1});
        } else {
          out += c;
        }
    }
  }
}

/// A negative depth means one line.
void break_line(std::string& out, int depth) {
  if (depth >= 0) out.append("\n").append(2 * static_cast<size_t>(depth), ' ');
}

}  // namespace

Json::Json() = default;
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json::Json(bool value) : kind_(Kind::boolean), text_(value ? "true" : "false") {}
Json::Json(std::string value) : kind_(Kind::string), text_(std::move(value)) {}
Json::Json(double value) : Json(std::isfinite(value) ? number(fmt::format("{}", value)) : Json()) {}
Json::Json(const std::vector<std::string>& values)
    : kind_(Kind::array), items_(values.begin(), values.end()) {}

Json Json::number(std::string text) {
  Json json(std::move(text));
  json.kind_ = Kind::number;
  return json;
}

Json Json::array(std::vector<Json> items) {
  Json json;
  json.kind_ = Kind::array;
  json.items_ = std::move(items);
  return json;
}

Json Json::object(std::initializer_list<Member> members) {
  Json json;
  json.kind_ = Kind::object;
  json.members_ = members;
  return json;
}

void Json::expect(Kind kind) const {
  if (kind_ == kind) return;
  throw Error(ErrorKind::data, fmt::format("expected {}, found {}", describe(kind), describe(kind_)));
}

bool Json::as_bool() const {
  expect(Kind::boolean);
  return text_ == "true";
}

int64_t Json::as_int() const {
  expect(Kind::number);
  if (const auto value = whole_number<int64_t>(text_)) return *value;
  throw Error(ErrorKind::data, fmt::format("expected a whole number, found {}", quote(text_)));
}

double Json::as_double() const {
  expect(Kind::number);
  double value = 0;
  if (std::from_chars(text_.data(), text_.data() + text_.size(), value).ec != std::errc()) {
    throw Error(ErrorKind::data, fmt::format("the number {} is out of range", quote(text_)));
  }
  return value;
}

const std::string& Json::as_string() const {
  expect(Kind::string);
  return text_;
}

std::vector<std::string> Json::as_strings() const {
  std::vector<std::string> strings;
  for (const Json& item : items()) strings.push_back(item.as_string());
  return strings;
}

std::string Json::string_or(std::string_view fallback) const {
  return is_null() ? std::string(fallback) : as_string();
}

std::optional<std::string> Json::optional_string() const {
  if (is_null()) return std::nullopt;
  return as_string();
}

const std::vector<Json>& Json::items() const {
  if (!is_null()) expect(Kind::array);
  return items_;
}

const std::vector<Json::Member>& Json::members() const {
  if (!is_null()) expect(Kind::object);
  return members_;
}

const Json* Json::find(std::string_view key) const {
  for (const auto& [name, value] : members_) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const Json* member = find(key);
  return member != nullptr ? *member : absent;
}

Json& Json::set(std::string_view key, Json value) {
  if (is_null()) kind_ = Kind::object;
  expect(Kind::object);
  for (auto& [name, member] : members_) {
    if (name != key) continue;
    member = std::move(value);
    return *this;
  }
  members_.emplace_back(key, std::move(value));
  return *this;
}

void Json::erase(std::string_view key) {
  std::erase_if(members_, [&](const Member& member) { return member.first == key; });
}

void Json::push(Json item) {
  if (is_null()) kind_ = Kind::array;
  expect(Kind::array);
  items_.push_back(std::move(item));
}

void Json::write(std::string& out, int depth) const {
  if (is_string()) return append_json_string(out, text_);
  if (!is_array() && !is_object()) {
    out += is_null() ? "null" : text_;
    return;
  }
  const int inner = depth < 0 ? depth : depth + 1;
  const size_t count = is_array() ? items_.size() : members_.size();
  out += is_array() ? '[' : '{';
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) out += ',';
    break_line(out, inner);
    if (is_object()) {
      append_json_string(out, members_[i].first);
      out += depth < 0 ? ":" : ": ";
    }
    (is_array() ? items_[i] : members_[i].second).write(out, inner);
  }
  if (count > 0) break_line(out, depth);
  out += is_array() ? ']' : '}';
}

std::string Json::dump() const {
  std::string out;
  write(out, -1);
  return out;
}

std::string Json::dump_indented() const {
  std::string out;
  write(out, 0);
  return out;
}

bool Json::operator==(const Json& other) const {
  return kind_ == other.kind_ && text_ == other.text_ && items_ == other.items_ && members_ == other.members_;
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  while (true) {
    const size_t valid = valid_utf8_prefix(text);
    append_escaped(out, text.substr(0, valid));
    if (valid == text.size()) break;
    out += "\\\\x" + to_hex(text.substr(valid, 1));
    text.remove_prefix(valid + 1);
  }
  out += '"';
}

bool is_json_number(std::string_view text) {
  const auto take = [&](std::string_view any) {
    const bool found = !text.empty() && any.find(text[0]) != std::string_view::npos;
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const size_t before = text.size();
    while (!text.empty() && is_digit(text[0])) text.remove_prefix(1);
    return text.size() < before;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return false;
  }
  return text.empty();
}

size_t line_at(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return 1 + static_cast<size_t>(std::count(before.begin(), before.end(), '\n'));
}

}  // namespace inlet
