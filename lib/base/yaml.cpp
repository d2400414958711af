#include "base/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

constexpr size_t yaml_depth_max = 100;
/// What anchors and aliases may copy, in about the bytes of memory that it takes.
constexpr size_t yaml_copied_max = size_t{128} << 20;
constexpr std::string_view core_tag = "tag:yaml.org,2002:";

Error yaml_error(const std::string& file, const YAML::Mark& mark, std::string_view message,
                 std::string hint = {}) {
  return {ErrorKind::config, fmt::format("{}:{}:{}: {}", file, mark.line + 1, mark.column + 1, message),
          std::move(hint)};
}

/// Leading zeros do not make a number octal, and '_' may part its digits.
std::optional<Json> yaml_number(std::string_view text) {
  if (text.empty() || text[0] == '_') return std::nullopt;
  const std::string spelled = to_lower(replace_all(text, "_", ""));
  std::string_view digits = spelled;
  const bool is_negative = digits.starts_with('-');
  if (is_negative || digits.starts_with('+')) digits.remove_prefix(1);
  const int base = digits.starts_with("0x")   ? 16
                   : digits.starts_with("0o") ? 8
                   : digits.starts_with("0b") ? 2
                                              : 10;
  if (base != 10) digits.remove_prefix(2);
  if (digits.empty() || digits[0] == '-' || (base == 10 && !is_digit(digits[0]) && digits[0] != '.'))
    return std::nullopt;
  const char* end = digits.data() + digits.size();
  int64_t whole = 0;
  if (const auto read = std::from_chars(digits.data(), end, whole, base);
      read.ptr == end && read.ec == std::errc())
    return Json(is_negative ? -whole : whole);
  double real = 0;
  if (const auto read = std::from_chars(digits.data(), end, real);
      base != 10 || read.ptr != end || read.ec != std::errc())
    return std::nullopt;
  return is_json_number(text) ? Json::number(std::string(text)) : Json(is_negative ? -real : real);
}

Json yaml_plain_scalar(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  return yaml_number(text).value_or(text);
}

/// Builds the document from the parser's events, since yaml-cpp's own tree hides repeated keys and cycles.
class YamlBuilder : public YAML::EventHandler {
 public:
  explicit YamlBuilder(const std::string& file) : file_(file) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchors_.clear(); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({}, mark, anchor); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw yaml_error(file_, mark, "this alias lies within its own anchor");
    count_copy(found->second, mark);
    add(found->second, mark, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!is_utf8(text)) throw yaml_error(file_, mark, "this text is not UTF-8", "save the file as UTF-8");
    const bool is_key = !open_.empty() && open_.back().wants_key();
    add({is_key ? Json(text) : typed(text, tag, mark), sizeof(Json) + text.size(), 0,
         tag == "?" && text == "<<"},
        mark, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Json::array(), mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Json::object(), mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  Json document;

 private:
  struct Value {
    Json json = {};
    size_t bytes = sizeof(Json);
    size_t depth = 0;
    bool is_merge_key = false;
  };

  struct Open {
    bool wants_key() const { return value.json.is_object() && !key; }

    Value value;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::optional<Value> key = {};
    Json merged = {};
  };

  Json typed(const std::string& text, const std::string& tag, const YAML::Mark& mark) const {
    if (tag == "?") return yaml_plain_scalar(text);
    const std::string kind = tag.starts_with(core_tag) ? tag.substr(core_tag.size()) : "";
    if (tag == "!" || kind == "str" || kind == "timestamp") return text;
    if (kind == "null") return {};
    Json value = yaml_plain_scalar(text);
    if (kind == "bool" ? value.is_boolean() : (kind == "int" || kind == "float") && value.is_number())
      return value;
    throw unfit_tag(tag, mark);
  }

  Error unfit_tag(const std::string& tag, const YAML::Mark& mark) const {
    return yaml_error(file_, mark,
                      fmt::format("the tag {} is unknown, or does not fit its value", quote(tag)),
                      "put a value that starts with '!' in quotes");
  }

  void count_copy(const Value& value, const YAML::Mark& mark) {
    copied_ += value.bytes;
    if (copied_ > yaml_copied_max) throw yaml_error(file_, mark, "the aliases expand to too much");
  }

  void check_depth(size_t depth, const YAML::Mark& mark) const {
    if (open_.size() + depth > yaml_depth_max) throw yaml_error(file_, mark, "this is nested too deeply");
  }

  void open(Json empty, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    if (tag.size() > 1 && !tag.starts_with(core_tag)) throw unfit_tag(tag, mark);
    check_depth(1, mark);
    open_.push_back({{std::move(empty)}, mark, anchor});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    Json& json = closed.value.json;
    if (!closed.merged.is_null()) {
      for (const auto& [key, value] : json.members()) closed.merged.set(key, value);
      json = std::move(closed.merged);
    }
    add(std::move(closed.value), closed.mark, closed.anchor);
  }

  void add(Value value, const YAML::Mark& mark, YAML::anchor_t anchor) {
    check_depth(value.depth, mark);
    if (anchor != YAML::NullAnchor) {
      count_copy(value, mark);
      anchors_[anchor] = value;
    }
    if (open_.empty()) return end_document(std::move(value.json), mark);
    Open& parent = open_.back();
    parent.value.bytes += value.bytes;
    parent.value.depth = std::max(parent.value.depth, value.depth + 1);
    if (parent.value.json.is_array()) return parent.value.json.push(std::move(value.json));
    if (parent.wants_key()) return add_key(parent, std::move(value), mark);
    if (parent.key->is_merge_key) {
      merge(parent, value.json, mark);
    } else {
      parent.value.json.set(parent.key->json.text(), std::move(value.json));
    }
    parent.key.reset();
  }

  void add_key(Open& parent, Value key, const YAML::Mark& mark) const {
    if (key.json.is_array() || key.json.is_object()) {
      throw yaml_error(file_, mark, "a key must be a word", "put a value that starts with '{' in quotes");
    }
    if (key.json.text().starts_with("\xC2\xA0"))
      throw yaml_error(file_, mark, "this line is indented with no-break spaces", "use plain ones");
    if (key.json.is_null()) key.json = "null";
    if (parent.value.json.find(key.json.text()) != nullptr)
      throw yaml_error(file_, mark, fmt::format("{} is given twice", quote(key.json.text())), "keep one");
    parent.key = std::move(key);
  }

  /// Of several maps the last wins, as in the Databricks CLI; YAML's own rule is the first.
  void merge(Open& parent, const Json& given, const YAML::Mark& mark) const {
    for (const Json& map : given.is_array() ? given.items() : std::vector{given}) {
      if (!map.is_object()) throw yaml_error(file_, mark, "'<<' takes a map, or a list of maps");
      for (const auto& [key, value] : map.members()) parent.merged.set(key, value);
    }
  }

  void end_document(Json json, const YAML::Mark& mark) {
    // On a stray ',' yaml-cpp gives empty documents without end.
    if (json.is_null() && mark.pos == last_empty_at_) throw yaml_error(file_, mark, "this is no YAML");
    if (json.is_null()) {
      last_empty_at_ = mark.pos;
    } else if (document.is_null()) {
      document = std::move(json);
    } else {
      throw yaml_error(file_, mark, "a second document starts here",
                       "check the indentation, or give each document a file");
    }
  }

  const std::string& file_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  size_t copied_ = 0;
  int last_empty_at_ = -2;
};

}  // namespace

Json parse_yaml(std::string_view text, const std::string& file) {
  // yaml-cpp knows no line that ends in CR alone.
  std::string lines = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  // It lets a quote that is never closed take all the rest, unless the last line holds something.
  if (const size_t last = lines.find_last_not_of(" \t"); last != npos && lines[last] == '\n')
    lines.replace(last + 1, npos, "#");
  std::istringstream input(lines);
  YamlBuilder builder(file);
  try {
    for (YAML::Parser parser(input); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& fault) {
    if (fault.msg == YAML::ErrorMsg::EOF_IN_SCALAR)
      throw yaml_error(file, fault.mark, "a quote above is never closed", "close it");
    throw yaml_error(file, fault.mark, fault.msg,
                     "indent with spaces, and quote a value that holds ': ', or ${...} within [] or {}");
  }
  return std::move(builder.document);
}

}  // namespace inlet
