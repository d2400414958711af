#include "base/text.h"
#include "columns/cast.h"
#include "columns/parse.h"
#include "columns/predicate.h"
#include "columns/predicate/test.h"

namespace inlet {
namespace predicate {
namespace {

/// Values of one family can be compared.
enum class Family { number, time, bytes, nested };

Family family_of(const Type& type) {
  if (type.is_nested()) return Family::nested;
  if (type.is_bytes()) return Family::bytes;
  return type.id == TypeId::date || type.is_timestamp() ? Family::time : Family::number;
}

std::optional<Column> spelled(const std::string& text, const Type& type) {
  Column value(type);
  return append_parsed(value, text) == Fit::exact ? std::optional(std::move(value)) : std::nullopt;
}

/// With all of its digits, so that 1.5 lies between a whole column's 1 and 2.
std::optional<Column> exact_number(const std::string& text) {
  for (int scale = 0; scale <= Type::precision_max; ++scale) {
    if (std::optional<Column> value = spelled(text, Type::decimal(Type::precision_max, scale))) return value;
  }
  return std::nullopt;
}

std::optional<Column> nearest_float(const std::string& text, const Type& type) {
  Column value(type);
  const bool fits = cast(*spelled(text, TypeId::string), value, {.truncates = true}).misfits.empty();
  return fits ? std::optional(std::move(value)) : std::nullopt;
}

/// The value of a literal that is compared with one of the type `other`.
std::optional<Column> literal_beside(const Operand& literal, const Type& other) {
  using Kind = Operand::Kind;
  if (literal.kind == Kind::null) {
    Column value(other);
    value.append_null();
    return value;
  }
  const bool is_string = literal.kind == Kind::string;
  if (is_string && family_of(other) != Family::number && family_of(other) != Family::time)
    return spelled(literal.text, TypeId::string);
  if (literal.kind == Kind::boolean || (is_string && other.id == TypeId::boolean))
    return spelled(literal.text, TypeId::boolean);
  if (literal.kind == Kind::number || (is_string && family_of(other) == Family::number))
    return other.is_float() ? nearest_float(literal.text, other) : exact_number(literal.text);
  return spelled(literal.text, other.id == TypeId::timestamp_ntz ? other : TypeId::timestamp);
}

/// The type in which text is compared with a value of another family.
Type type_for_text(const Type& other) {
  constexpr int places = 18;
  if (family_of(other) == Family::time) return TypeId::timestamp;

  return other.is_exact_number() ? Type::decimal(Type::precision_max, places) : other;
}

class Binder {
 public:
  Binder(const Syntax& syntax, const Schema& schema) : text_(syntax.text), schema_(schema) {}

  Test bind(const Condition& condition) const {
    switch (condition.kind) {
      case Condition::Kind::comparison:
      case Condition::Kind::same: return comparison(condition);
      case Condition::Kind::is_null: return {condition.kind, {}, value_of(condition.left)};
      case Condition::Kind::like: return like(condition);
      case Condition::Kind::boolean: return boolean(condition.left);
      default: break;
    }
    Test test{condition.kind};
    for (const Condition& part : condition.parts) test.parts.push_back(bind(part));
    return test;
  }

 private:
  Value value_of(const Operand& operand, const Value& other = {}) const {
    return operand.kind == Operand::Kind::column ? column(operand) : constant(operand, other);
  }

  Value column(const Operand& operand) const {
    try {
      const size_t index = require_field(schema_, operand.text, "column");
      return {schema_[index].type, index, nullptr, schema_[index].name};
    } catch (const Error& error) {
      throw fault_at(text_, operand.offset, error.message(), error.hint());
    }
  }

  Value constant(const Operand& literal, const Value& other) const {
    std::optional<Column> value = literal_beside(literal, other.type);
    if (!value) {
      throw fault_at(text_, literal.offset,
                     fmt::format("{} cannot be compared as {}", quote(literal.text),
                                 other.name.empty() ? "a value" : describe(other)));
    }
    return {value->type(), 0, std::make_shared<Column>(*std::move(value)), literal.text};
  }

  static std::string describe(const Value& value) {
    return value.constant ? quote(value.name)
                          : fmt::format("{} ({})", quote(value.name), to_string(value.type));
  }

  Test comparison(const Condition& condition) const {
    Test test{.kind = condition.kind, .orders = condition.orders};
    // A column gives a literal its type, on whichever side it stands.
    if (condition.right.kind == Operand::Kind::column || condition.left.kind == Operand::Kind::null) {
      test.right = value_of(condition.right);
      test.left = value_of(condition.left, test.right);
    } else {
      test.left = value_of(condition.left);
      test.right = value_of(condition.right, test.left);
    }
    const std::string mismatch =
        fmt::format("{} cannot be compared with {}", describe(test.left), describe(test.right));
    convert_text(test.left, test.right.type);
    convert_text(test.right, test.left.type);
    const Family family = family_of(test.left.type);
    if (family == Family::nested || family != family_of(test.right.type))
      throw fault_at(text_, condition.left.offset, mismatch);
    return test;
  }

  static void convert_text(Value& value, const Type& other) {
    if (value.type.id == TypeId::string && !other.is_bytes() && !other.is_nested())
      value.type = type_for_text(other);
  }

  Test boolean(const Operand& operand) const {
    const Value truth = constant({Operand::Kind::boolean, "true"}, {});
    const Value value = value_of(operand, truth);
    if (value.type.id == TypeId::boolean) return {Condition::Kind::comparison, {}, value, truth};
    throw fault_at(text_, operand.offset, fmt::format("{} is not a boolean", describe(value)),
                   "compare it with a value");
  }

  Test like(const Condition& condition) const {
    Test test{condition.kind, {}, value_of(condition.left)};
    if (test.left.type.id != TypeId::string) {
      throw fault_at(text_, condition.left.offset,
                     fmt::format("LIKE is for text, and {} is none", describe(test.left)));
    }
    const std::string& pattern = condition.right.text;
    for (size_t at = 0; at < pattern.size(); ++at) {
      const bool is_escaped = pattern[at] == condition.escape;
      const char c = pattern[is_escaped ? ++at : at];
      if (is_escaped && c != '%' && c != '_' && c != condition.escape) {
        throw fault_at(text_, condition.right.offset,
                       "the pattern's escape character must come before %, _ or itself");
      }
      test.pattern.push_back(is_escaped || (c != '%' && c != '_') ? static_cast<uint8_t>(c)
                             : c == '%'                           ? any_text
                                                                  : any_character);
    }
    return test;
  }

  std::string_view text_;
  const Schema& schema_;
};

}  // namespace
}  // namespace predicate

RowTest::RowTest(const Predicate& condition, const Schema& schema)
    : test_(std::make_shared<predicate::Test>(
          predicate::Binder(*condition.syntax_, schema).bind(condition.syntax_->root))) {}

}  // namespace inlet
