#include <simdjson.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace inlet {

/// Builds a Json tree from simdjson's on-demand reader, which leaves numbers as text.
class JsonParser {
 public:
  // The brackets make a lone scalar an ordinary value.
  explicit JsonParser(std::string_view text) : text_(text), padded_(fmt::format("[{}]", text)) {}

  Json parse() {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = take(parser.iterate(padded_));
    document_ = &document;
    std::vector<Json> values;
    for (auto item : take(document.get_array())) values.push_back(convert(take(item), 0));
    if (values.empty()) fail("there is no value");
    const char* rest = nullptr;
    if (values.size() > 1 || document.current_location().get(rest) == simdjson::SUCCESS) {
      fail("text follows the value");
    }
    return std::move(values[0]);
  }

 private:
  static constexpr int depth_max = 200;

  template <class T>
  T take(simdjson::simdjson_result<T> result) {
    if (result.error() == simdjson::UTF8_ERROR) fail("it is not UTF-8");
    if (result.error() == simdjson::UNCLOSED_STRING) fail("a string is not closed");
    if (result.error() == simdjson::UNESCAPED_CHARS) fail("a string holds a line break, or is not closed");
    if (result.error() == simdjson::STRING_ERROR) fail("a string has a wrong escape");
    if (result.error() != simdjson::SUCCESS)
      fail("a comma, colon, quote or bracket is missing or out of place");
    return std::move(result).value_unsafe();
  }

  size_t offset_of(const char* at) const { return static_cast<size_t>(at - padded_.data()) - 1; }

  [[noreturn]] void fail(std::string_view reason) const {
    const char* at = nullptr;
    const bool located = document_ != nullptr && document_->current_location().get(at) == simdjson::SUCCESS;
    const std::string where = located ? fmt::format(" at line {}", line_at(text_, offset_of(at))) : "";
    throw Error(ErrorKind::data, fmt::format("invalid JSON{}: {}", where, reason));
  }

  Json convert(simdjson::ondemand::value value, int depth) {
    if (depth > depth_max) fail("it is nested too deeply");
    const std::string_view token = value.raw_json_token();
    Json json;
    if (token.starts_with('{')) {
      json = Json::object();
      for (auto member : take(value.get_object())) {
        simdjson::ondemand::field field = take(std::move(member));
        std::string key(take(field.unescaped_key()));
        json.members_.emplace_back(std::move(key), convert(field.value(), depth + 1));
      }
    } else if (token.starts_with('[')) {
      json = Json::array();
      for (auto item : take(value.get_array())) json.items_.push_back(convert(take(item), depth + 1));
    } else if (token.starts_with('"')) {
      json = take(value.get_string());
    } else {
      json = convert_word(trim(token));
    }
    json.offset_ = offset_of(token.data());
    return json;
  }

  Json convert_word(std::string_view word) const {
    if (word == "true" || word == "false") return word == "true";
    if (is_json_number(word)) return Json::number(std::string(word));
    // The word is not shown, since it may be a password that lacks its quotes.
    if (word != "null") fail("a word is no number, true, false or null, and a string needs double quotes");
    return {};
  }

  std::string_view text_;
  simdjson::padded_string padded_;
  simdjson::ondemand::document* document_ = nullptr;
};

Json Json::parse(std::string_view text) { return JsonParser(text).parse(); }

}  // namespace inlet
