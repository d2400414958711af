#include "formats/json/appender.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"

namespace inlet::json {
namespace {

using namespace std::string_view_literals;
using Leftovers = SchemaRules::Leftovers;

/// Whether a scalar's JSON type is one that Spark reads as the type.
bool has_form_of(const Type& type, std::string_view text, Token token) {
  if (token == Token::literal) return type.id != TypeId::boolean || is_letter(text[0]);
  // NaN and Infinity are often in quotes.
  if (type.is_float()) return !text.empty() && is_letter(text.back());
  return !type.is_integer() && type.id != TypeId::boolean;
}

Fit append_base64(Column& column, std::string_view text) {
  const std::optional<std::string> bytes = from_base64(text);
  if (bytes) column.append_bytes(*bytes);
  return bytes ? Fit::exact : Fit::none;
}

Fit append_epoch_seconds(Column& column, std::string_view text) {
  int64_t seconds = 0;
  if (!parse_integer(text, seconds) || seconds < timestamp_min / micros_per_second ||
      seconds > timestamp_max / micros_per_second)
    return Fit::none;
  column.append(seconds * micros_per_second);
  return Fit::exact;
}

Fit append_strictly(Column& column, std::string_view text, Token token, const Node& node) {
  if (node.type.id == TypeId::binary) return token == Token::string ? append_base64(column, text) : Fit::none;
  if (!has_form_of(node.type, text, token)) return Fit::none;
  const Fit fit = node.parser->append(column, text, token);
  const bool may_be_seconds = token == Token::literal && node.type.id == TypeId::timestamp;
  return fit == Fit::none && may_be_seconds ? append_epoch_seconds(column, text) : fit;
}

class Appender {
 public:
  Appender(Scanner& scanner, const Dialect& dialect, const Binding& binding, Buffer& leftovers,
           Remarks& remarks)
      : scanner_(scanner), dialect_(dialect), binding_(binding), leftovers_(leftovers), remarks_(remarks) {}

  /// How much of a value belongs among the leftovers.
  enum class Left : uint8_t {
    nothing,
    /// Some members of an object, which are there already.
    part,
    whole,
  };

  /// The columns have `rows` rows so far.
  [[gnu::flatten, gnu::noinline]] Left append_fields(const Node& node, Column* columns, size_t rows,
                                                     size_t depth) {
    const size_t start = leftovers_.size();
    const size_t width = node.keys.size();
    size_t kept = start;
    size_t count = 0;
    size_t next = 0;
    for (bool more = scanner_.enter('}', depth); more; more = scanner_.go_on('}')) {
      const bool is_at_key = scanner_.peek() == '"';
      const char* const key = scanner_.position();
      size_t place = is_at_key ? take_likely_key(node, next, width) : npos;
      std::string_view name;
      if (place == npos) [[unlikely]] {
        name = scanner_.take_key();
        place = find_place(name, node);
      }
      const char first = scanner_.peek();
      const char* const value = scanner_.position();
      Left left = Left::nothing;
      if (place == npos) [[unlikely]] {
        left = pass_over(name, node, depth + 1);
      } else if (columns[place].size() > rows) [[unlikely]] {
        left = pass_repeat(node.children[place], depth + 1);
      } else {
        left = append_value(first, node.children[place], columns[place], depth + 1);
        next = place + 1;
        ++count;
      }
      if (left != Left::nothing) [[unlikely]] {
        kept = keep_member(left, key, value, kept);
      }
    }
    for (size_t i = 0; count < width && i < width; ++i) {
      if (columns[i].size() == rows) columns[i].append_null();
    }
    return kept == start ? Left::nothing : Left::part;
  }

 private:
  /// Records mostly have their keys in one order, and may leave some out, so the next few are tried before
  /// any lookup.
  size_t take_likely_key(const Node& node, size_t place, size_t width) {
    constexpr size_t tries_max = 24;
    for (size_t tries = std::min(width, tries_max); tries > 0; --tries, ++place) {
      if (place == width) place = 0;
      if (scanner_.take_key(node.keys[place])) return place;
    }
    return npos;
  }

  [[gnu::noinline]] size_t find_place(std::string_view key, const Node& node) const {
    if (const auto found = node.places.find(key); found != node.places.end()) return found->second;
    const size_t place = find_folded(key, node);
    if (place == npos || dialect_.rules()->ignores_case) return place;
    return key.empty() && node.type.children[place].name == empty_key_name ? place : npos;
  }

  static size_t find_folded(std::string_view key, const Node& node) {
    const auto found = node.folded_places.find(to_lower(key.empty() ? empty_key_name : key));
    return found != node.folded_places.end() ? found->second : npos;
  }

  /// The scanner is at the value's `first` byte.
  [[gnu::always_inline]] Left append_value(char first, const Node& node, Column& column, size_t depth) {
    if (first == '"') {
      const std::string_view text = scanner_.take_string();
      if (node.takes_strings) {
        append_string(column, text);
        return Left::nothing;
      }
      if (node.parser && node.parser->is_time() && !text.empty() && node.parser->append_quickly(column, text))
        return Left::nothing;
      return append_scalar(text, Token::string, node, column);
    }
    if (first == '{' && node.type.id == TypeId::structure) {
      const Left left = append_fields(node, column.children().data(), column.size(), depth);
      column.end_struct();
      return left;
    }
    if (first == '[' && node.type.id == TypeId::list) return append_elements(node, column, depth);
    if (first == '{' || first == '[') return append_other_nested(node, column, depth);

    const std::string_view literal = scanner_.take_literal();
    if (first == 'n' && literal == "null") {
      column.append_null();
      return Left::nothing;
    }
    const bool may_be_quick = first <= '9' ? scanner_.is_short(literal) : is_boolean(literal);
    if (may_be_quick && node.parser && !node.parser->is_time() &&
        node.parser->append_quickly(column, literal))
      return Left::nothing;
    return append_scalar(literal, Token::literal, node, column);
  }

  /// Without a branch on which it is.
  static bool is_boolean(std::string_view literal) {
    static constexpr std::string_view words = "true\0\0\0\0false\0\0\0"sv;
    const size_t which = literal.size() - 4;
    return which < 2 &&
           (load<uint64_t>(literal.data()) ^ load<uint64_t>(&words[8 * which])) << (32 - 8 * which) == 0;
  }

  /// One copy of a fixed size, from and into the buffers' slack if need be, spares most strings a call.
  static void append_string(Column& column, std::string_view text) {
    constexpr size_t short_max = 32;
    static_assert(short_max <= Buffer::slack);
    char* const out = column.data().extend(text.size());
    std::memcpy(out, text.data(), short_max);
    if (text.size() > short_max) std::memcpy(out, text.data(), text.size());
    column.end_bytes();
  }

  [[gnu::noinline]] Left append_scalar(std::string_view text, Token token, const Node& node, Column& column) {
    if (token == Token::literal) scanner_.check_literal(text);
    if (!node.parser) return append_other_form(text, node, column);
    if (node.takes_anything) {
      column.append_bytes(text);
      return Left::nothing;
    }
    const Fit fit = node.is_strict ? append_strictly(column, text, token, node)
                                   : node.parser->append(column, text, token);
    if (fit == Fit::cut) remarks_.changes.emplace_back(&node, change::digits_cut);
    if (fit != Fit::none) return Left::nothing;
    column.append_null();
    return misfit(node, [&]() -> BadRow {
      if (!node.is_strict || (has_form_of(node.type, text, token) && node.type.id != TypeId::binary))
        return node.parser->misfit(node.path, text);
      return other_form(token == Token::string ? enclose(text, '"') : std::string(text), node);
    });
  }

  [[gnu::flatten, gnu::noinline]] Left append_elements(const Node& node, Column& column, size_t depth) {
    bool is_left = false;
    for (bool more = scanner_.enter(']', depth); more; more = scanner_.go_on(']'))
      is_left |=
          append_value(scanner_.peek(), node.children[0], column.children()[0], depth + 1) != Left::nothing;
    column.end_list();
    return is_left ? Left::whole : Left::nothing;
  }

  /// For an object that is no struct, or an array that is no list.
  [[gnu::noinline]] Left append_other_nested(const Node& node, Column& column, size_t depth) {
    const char* const start = scanner_.position();
    const bool is_object = *start == '{';
    if (is_object && node.type.id == TypeId::map && node.children[0].parser)
      return append_entries(node, column, depth);
    scanner_.skip_value(depth);
    if (!node.takes_anything) return append_other_form(is_object ? "{...}" : "[...]", node, column);
    const std::string_view text(start, scanner_.position());
    // So the text is the same however the file was laid out.
    dialect_.rules() ? append_compact(column.data(), text) : column.data().append(text);
    column.end_bytes();
    return Left::nothing;
  }

  Left append_entries(const Node& node, Column& column, size_t depth) {
    Column& keys = column.children()[0];
    const ValueParser& parser = *node.children[0].parser;
    const size_t first = keys.size();
    std::unordered_set<std::string> many_keys;
    bool is_left = false;
    for (bool more = scanner_.enter('}', depth); more; more = scanner_.go_on('}')) {
      const std::string_view key = scanner_.take_key();
      const size_t size = keys.size();
      const bool fits = parser.append(keys, key, Token::string) == Fit::exact;
      if (fits && !ends_in_repeat(keys, first, many_keys)) {
        is_left |=
            append_value(scanner_.peek(), node.children[1], column.children()[1], depth + 1) != Left::nothing;
        continue;
      }
      // A key cannot be NULL, so the entry is left out.
      keys.truncate(size);
      scanner_.skip_value(depth + 1);
      const auto describe = [&]() -> BadRow {
        if (!fits) return parser.misfit(node.path, key);
        return {.column = node.path, .reason = fmt::format("the object has the key {} twice", quote(key))};
      };
      is_left |= misfit(node, describe) != Left::nothing;
    }
    column.end_list();
    return is_left ? Left::whole : Left::nothing;
  }

  /// Whether the last key equals another from `first` on. `many` is used only for a large map.
  static bool ends_in_repeat(const Column& keys, size_t first, std::unordered_set<std::string>& many) {
    constexpr size_t few = 32;
    const size_t width = keys.type().width();
    const auto key = [&](size_t row) {
      return width == 0 ? keys.bytes(row) : keys.data().view().substr(row * width, width);
    };
    const size_t last = keys.size() - 1;
    for (size_t row = first; row < std::min(last, first + few); ++row) {
      if (key(row) == key(last)) return true;
    }
    return last >= first + few && !many.emplace(key(last)).second;
  }

  Left append_other_form(std::string_view text, const Node& node, Column& column) {
    if (node.is_provisional) throw Replan();
    column.append_null();
    return misfit(node, [&] { return other_form(text, node); });
  }

  static BadRow other_form(std::string_view text, const Node& node) {
    return {.column = node.path,
            .reason = fmt::format("{} does not fit the type {}", quote(text), to_string(node.type))};
  }

  /// Decides what becomes of a value that its column did not take.
  template <class Describe>
  Left misfit(const Node& node, Describe describe) {
    const Leftovers way = dialect_.rules() ? dialect_.rules()->leftovers : Leftovers::rejected;
    if (way == Leftovers::rejected) throw Refusal{describe()};
    if (way == Leftovers::rescued) return Left::whole;
    remarks_.changes.emplace_back(&node, change::misfit);
    return Left::nothing;
  }

  [[gnu::noinline]] Left pass_repeat(const Node& node, size_t depth) {
    scanner_.skip_value(depth);
    return misfit(node,
                  [&] { return BadRow{.column = node.path, .reason = "the object has this key twice"}; });
  }

  /// For a key that has no field.
  [[gnu::noinline]] Left pass_over(std::string_view key, const Node& node, size_t depth) {
    const bool is_null = scanner_.peek() == 'n';
    const bool is_skipped = !scanner_.skip_value(depth) && binding_.skips_hollow_keys;
    if (node.may_grow && !is_skipped && find_folded(key, node) == npos) throw Replan();
    if (is_skipped && dialect_.drops_hollow_keys().has_value()) return Left::nothing;
    if (!dialect_.rules())
      throw Refusal{
          {.column = node.path, .reason = fmt::format("there is no field for the key {}", quote(key))}};
    if (is_null) return Left::nothing;
    if (dialect_.rules()->leftovers == Leftovers::rescued) return Left::whole;
    remarks_.passed_over.push_back({&node, key});
    return Left::nothing;
  }

  /// Puts the member that starts at `key` among the leftovers, where those before it end at `kept`. Returns
  /// where it ends.
  [[gnu::noinline]] size_t keep_member(Left left, const char* key, const char* value, size_t kept) {
    const size_t end = leftovers_.size();
    if (left == Left::whole) {
      leftovers_.resize(kept);
      append_compact(leftovers_, {key, scanner_.position()});
    } else {
      leftovers_.data()[end - 1] = '}';
      append_compact(leftovers_, {key, value + 1});
      std::rotate(leftovers_.data() + kept, leftovers_.data() + end, leftovers_.data() + leftovers_.size());
    }
    leftovers_.push(',');
    return leftovers_.size();
  }

  Scanner& scanner_;
  const Dialect& dialect_;
  const Binding& binding_;
  Buffer& leftovers_;
  Remarks& remarks_;
};

}  // namespace

void append_record(Scanner& scanner, const Dialect& dialect, const Binding& binding, Batch& batch,
                   Buffer& leftovers, Remarks& remarks) {
  Appender(scanner, dialect, binding, leftovers, remarks)
      .append_fields(binding.root, batch.columns.data(), batch.rows(), 0);
}

}  // namespace inlet::json
