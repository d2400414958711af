#include "connectors/mysql/changes/binary_json.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <deque>
#include <vector>

#include "base/json.h"
#include "connectors/mysql/changes/cells.h"
#include "connectors/mysql/changes/events.h"
#include "connectors/mysql/values.h"

namespace inlet::mysql::binlog {
namespace {

/// The server allows 100.
constexpr int json_depth_max = 128;

enum class JsonType : uint8_t {
  small_object,
  large_object,
  small_array,
  large_array,
  literal,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float64,
  string,
  opaque = 15,
};

/// A value in its binary form. An object or array that is edited is first opened into its members.
struct JsonValue {
  bool is_container() const { return type <= JsonType::large_array; }
  bool is_object() const { return type <= JsonType::large_object; }

  JsonType type = JsonType::literal;
  /// From its start, but perhaps past its end.
  std::string_view bytes;
  std::string_view key = {};
  bool is_open = false;
  std::vector<JsonValue> members = {};
};

JsonValue json_document(std::string_view bytes) {
  // What a NOT NULL column holds when it was given no value.
  if (bytes.empty()) return {JsonType::literal, {"\0", 1}};
  return {static_cast<JsonType>(bytes[0]), bytes.substr(1)};
}

/// Keys and values are found by their offsets, since edits in place leave gaps.
template <class Take>
void walk_members(const JsonValue& container, const Take& take) {
  const bool is_large = container.type == JsonType::large_object || container.type == JsonType::large_array;
  const size_t width = is_large ? 4 : 2;
  Bytes entries(container.bytes);
  const uint64_t count = entries.little(width);
  const std::string_view whole = Bytes(container.bytes).take(entries.little(width));
  Bytes keys(entries.take(container.is_object() ? count * (width + 2) : 0));
  const auto at_offset = [&](Bytes& offsets) {
    Bytes in(whole);
    in.take(offsets.little(width));
    return in;
  };
  for (uint64_t i = 0; i < count; ++i) {
    JsonValue member = {static_cast<JsonType>(entries.byte())};
    const bool is_inline =
        !member.is_container() && member.type <= (is_large ? JsonType::uint32 : JsonType::uint16);
    member.bytes = is_inline ? entries.take(width) : at_offset(entries).rest();
    if (container.is_object()) {
      Bytes key = at_offset(keys);
      member.key = key.take(keys.little(2));
    }
    take(member);
  }
}

std::string_view take_json_bytes(Bytes& in) {
  uint64_t size = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const uint64_t byte = in.byte();
    size |= (byte & 0x7F) << shift;
    if (byte < 0x80) return in.take(size);
  }
  throw_damaged("a JSON string is too long");
}

/// The shortest digits that give the value back, with an exponent only beyond 15 places.
std::string json_double_text(double value) {
  if (!std::isfinite(value)) throw_damaged("a JSON number is not finite");
  char buffer[32] = {};
  std::to_chars(buffer, buffer + sizeof buffer - 1, std::abs(value), std::chars_format::scientific);
  const std::string_view shortest = buffer;
  const std::string_view mantissa = shortest.substr(0, shortest.find('e'));
  const int point = static_cast<int>(std::strtol(buffer + mantissa.size() + 1, nullptr, 10)) + 1;
  const std::string digits = replace_all(mantissa, ".", "");
  const int count = static_cast<int>(digits.size());
  const std::string sign = std::signbit(value) ? "-" : "";
  if (point < -14 || (point > 15 && count <= point)) return fmt::format("{}{}e{}", sign, mantissa, point - 1);
  if (point <= 0) return sign + "0." + std::string(-point, '0') + digits;
  if (point >= count) return sign + digits + std::string(point - count, '0') + ".0";
  return sign + digits.substr(0, point) + '.' + digits.substr(point);
}

std::string json_time_text(uint8_t type, std::string_view bytes) {
  const uint64_t bits = Bytes(bytes).little(8);
  const bool is_negative = bits >> 63 != 0;
  const uint64_t size = is_negative ? 0 - bits : bits;
  const auto micros = static_cast<int64_t>(size & 0xFFFFFF);
  if (type == 11) return (is_negative ? "-" : "") + clock_text(unpack_clock(size >> 24) + micros, 6);
  const StoredTime time = unpack_datetime(size >> 24);
  const std::string date = fmt::format("{:04}-{:02}-{:02}", time.year, time.month, time.day);
  return type == 10 ? date : date + ' ' + clock_text(time.micros + micros, 6);
}

std::string json_opaque_text(uint8_t type, std::string_view bytes) {
  constexpr size_t line_bytes = 57;
  std::string text = fmt::format("base64:type{}:", type);
  for (size_t at = 0; at < bytes.size(); at += line_bytes)
    text += (at > 0 ? "\n" : "") + to_base64(bytes.substr(at, line_bytes));
  return text;
}

class JsonPrinter {
 public:
  /// Damaged offsets could make a few bytes stand for any amount of text.
  JsonPrinter(std::string& out, size_t input_bytes) : out_(out), size_max_(16 * input_bytes + 256) {}

  void print(const JsonValue& value, int depth) {
    if (depth > json_depth_max || out_.size() > size_max_) throw_damaged("a JSON document holds itself");
    if (!value.is_container()) return print_scalar(value.type, Bytes(value.bytes));
    out_ += value.is_object() ? '{' : '[';
    const size_t start = out_.size();
    const auto print_member = [&](const JsonValue& member) {
      if (out_.size() > start) out_ += ", ";
      if (value.is_object()) {
        print_string(member.key);
        out_ += ": ";
      }
      print(member, depth + 1);
    };
    if (value.is_open) {
      std::ranges::for_each(value.members, print_member);
    } else {
      walk_members(value, print_member);
    }
    out_ += value.is_object() ? '}' : ']';
  }

 private:
  void print_scalar(JsonType type, Bytes in) {
    switch (type) {
      case JsonType::literal: {
        const uint8_t which = in.byte();
        out_ += which == 0 ? "null" : which == 1 ? "true" : "false";
        break;
      }
      case JsonType::int16: out_ += std::to_string(static_cast<int16_t>(in.little(2))); break;
      case JsonType::uint16: out_ += std::to_string(in.little(2)); break;
      case JsonType::int32: out_ += std::to_string(static_cast<int32_t>(in.little(4))); break;
      case JsonType::uint32: out_ += std::to_string(in.little(4)); break;
      case JsonType::int64: out_ += std::to_string(static_cast<int64_t>(in.little(8))); break;
      case JsonType::uint64: out_ += std::to_string(in.little(8)); break;
      case JsonType::float64: out_ += json_double_text(std::bit_cast<double>(in.little(8))); break;
      case JsonType::string: print_string(take_json_bytes(in)); break;
      case JsonType::opaque: {
        const uint8_t column_type = in.byte();
        return print_opaque(column_type, take_json_bytes(in));
      }
      default: throw_damaged("a JSON value is of an unknown type");
    }
  }

  /// A value of one of the server's own types.
  void print_opaque(uint8_t type, std::string_view bytes) {
    if (type == 253) return print_string(bytes);
    if (type == 7 || (type >= 10 && type <= 12)) return print_string(json_time_text(type, bytes));
    if (type != 246) return print_string(json_opaque_text(type, bytes));
    Bytes in(bytes);
    const int precision = in.byte();
    const int scale = in.byte();
    out_ += decimal_text(in.rest(), precision, scale);
  }

  void print_string(std::string_view text) {
    constexpr std::string_view escaped = "\"\\\b\f\n\r\t", letters = "\"\\bfnrt";
    out_ += '"';
    while (true) {
      const auto* special =
          std::ranges::find_if(text, [](unsigned char c) { return c < 0x20 || c == '"' || c == '\\'; });
      out_.append(text.begin(), special);
      if (special == text.end()) break;
      const size_t known = escaped.find(*special);
      out_ += known != npos ? std::string{'\\', letters[known]} : "\\u00" + to_hex({special, 1});
      text = {special + 1, text.end()};
    }
    out_ += '"';
  }

  std::string& out_;
  size_t size_max_;
};

[[noreturn]] void refuse_json_edit(std::string_view path) {
  throw gap_error(fmt::format("cannot apply the edit of {} that binlog_row_value_options=PARTIAL_JSON logged",
                              quote(path)),
                  "run SET GLOBAL binlog_row_value_options = ''");
}

/// Follows a path such as $.a."b c"[last-1] through a document.
class JsonPath {
 public:
  /// Keeps in `keys` those that members may come to refer to.
  JsonPath(std::string_view path, std::deque<std::string>& keys) : path_(path), rest_(path), keys_(keys) {
    if (!skip("$")) refuse_json_edit(path_);
  }

  /// Where the path's last step leads: to a member, or to where one would be.
  struct Target {
    JsonValue* parent;
    size_t index;
    bool exists;
    std::string_view key = {};
  };

  Target follow(JsonValue& root) {
    JsonValue* value = &root;
    for (int depth = 0; depth < json_depth_max && value->is_container(); ++depth) {
      if (!value->is_open)
        walk_members(*value, [&](const JsonValue& member) { value->members.push_back(member); });
      value->is_open = true;
      const Target target = value->is_object() ? take_key(*value) : take_index(*value);
      if (rest_.empty()) return target;
      if (!target.exists) break;
      value = &value->members[target.index];
    }
    refuse_json_edit(path_);
  }

 private:
  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  Target take_key(JsonValue& object) {
    if (!skip(".")) refuse_json_edit(path_);
    const bool is_quoted = rest_.starts_with('"');
    size_t end = is_quoted ? 1 : rest_.find_first_of(".[");
    if (is_quoted) {
      while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
      ++end;
    }
    const std::string_view spelling = rest_.substr(0, end);
    rest_.remove_prefix(spelling.size());
    const std::string_view key = is_quoted ? keys_.emplace_back(Json::parse(spelling).as_string()) : spelling;
    // Shorter keys come first.
    const auto found = std::ranges::partition_point(object.members, [&](const JsonValue& member) {
      return member.key.size() != key.size() ? member.key.size() < key.size() : member.key < key;
    });
    return {&object, static_cast<size_t>(found - object.members.begin()),
            found != object.members.end() && found->key == key, key};
  }

  Target take_index(JsonValue& array) {
    if (!skip("[")) refuse_json_edit(path_);
    const bool is_from_end = skip("last");
    skip("-");
    size_t number = 0;
    rest_ = {std::from_chars(rest_.begin(), rest_.end(), number).ptr, rest_.end()};
    if (!skip("]")) refuse_json_edit(path_);
    const size_t count = array.members.size();
    if (number >= count) return {&array, is_from_end ? 0 : count, false};
    return {&array, is_from_end ? count - 1 - number : number, true};
  }

  std::string_view path_;
  std::string_view rest_;
  std::deque<std::string>& keys_;
};

void apply_json_edit(Bytes& edits, JsonValue& root, std::deque<std::string>& keys) {
  constexpr uint8_t replaces = 0, inserts = 1, removes = 2;
  const uint8_t operation = edits.byte();
  const std::string_view path = edits.counted();
  const JsonPath::Target target = JsonPath(path, keys).follow(root);
  const bool fits = operation == inserts ? !target.exists || !target.parent->is_object() : target.exists;
  if (operation > removes || !fits) refuse_json_edit(path);
  std::vector<JsonValue>& members = target.parent->members;
  if (operation == removes) return void(members.erase(members.begin() + target.index));
  JsonValue value = json_document(edits.counted());
  value.key = target.key;
  if (operation == replaces) {
    members[target.index] = std::move(value);
  } else {
    members.insert(members.begin() + target.index, std::move(value));
  }
}

}  // namespace

void print_json(std::string_view document, std::string_view edits, std::string& out) {
  out.clear();
  JsonPrinter printer(out, document.size() + edits.size());
  JsonValue root = json_document(document);
  if (edits.empty()) return printer.print(root, 0);
  std::deque<std::string> keys;
  for (Bytes in(edits); !in.empty();) apply_json_edit(in, root, keys);
  printer.print(root, 0);
}

}  // namespace inlet::mysql::binlog
