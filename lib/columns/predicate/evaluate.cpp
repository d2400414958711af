#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "columns/cast.h"
#include "columns/parse.h"
#include "columns/predicate.h"
#include "columns/predicate/test.h"

namespace inlet {
namespace predicate {
namespace {

/// In this order, AND is the least of its parts and OR the greatest.
enum class Truth : uint8_t { no, unknown, yes };
using Truths = std::vector<Truth>;

Truth truth_of(bool holds) { return holds ? Truth::yes : Truth::no; }

/// A Value's rows in one batch.
class Side {
 public:
  Side(const Value& value, const Batch& batch)
      : given_(value.constant ? *value.constant : batch.columns[value.column]),
        step_(value.constant ? 0 : 1) {
    if (given_.type() == value.type) return;
    const CastFaults faults = cast(given_, converted_.emplace(value.type));
    if (faults.misfits.empty()) return;
    const char* wanted = value.type.is_timestamp()          ? "time"
                         : value.type.id == TypeId::boolean ? "boolean"
                                                            : "number";
    throw Error(ErrorKind::data,
                fmt::format("a condition compares {} as a {}, and {} is none", quote(value.name), wanted,
                            quote(given_.bytes(faults.misfits[0]))),
                "correct the value, or compare the column with a string");
  }

  const Column& column() const { return converted_ ? *converted_ : given_; }
  const Type& type() const { return column().type(); }
  /// A constant's one row stands for all.
  size_t index(size_t row) const { return row * step_; }
  bool is_null(size_t row) const { return column().is_null(index(row)); }

 private:
  const Column& given_;
  std::optional<Column> converted_;
  size_t step_;
};

template <class Wide, class Stored>
std::vector<Wide> widened(const Column& column) {
  const std::span<const Stored> values = column.values<Stored>();
  return {values.begin(), values.end()};
}

std::vector<Int128> stored_integers(const Column& column) {
  switch (column.type().width()) {
    case 1: return widened<Int128, int8_t>(column);
    case 2: return widened<Int128, int16_t>(column);
    case 4: return widened<Int128, int32_t>(column);
    case 8: return widened<Int128, int64_t>(column);
    default: return widened<Int128, Int128>(column);
  }
}

/// In the finer of the two types' units. What overflows lies beyond every value of the other type.
std::vector<Int128> exact_values(const Column& column, const Type& other) {
  constexpr Int128 beyond = powers_of_ten[Type::precision_max];
  std::vector<Int128> values = stored_integers(column);
  const Int128 factor = units_of(other) / units_of(column.type());
  if (factor <= 1) return values;
  for (Int128& value : values) {
    const Int128 limit = value < 0 ? -beyond : beyond;
    if (__builtin_mul_overflow(value, factor, &value)) value = limit;
  }
  return values;
}

std::vector<double> float_values(const Column& column) {
  if (column.type().id == TypeId::float64) return widened<double, double>(column);
  if (column.type().id == TypeId::float32) return widened<double, float>(column);
  Column nearest(TypeId::float64);
  cast(column, nearest, {.truncates = true});
  return widened<double, double>(nearest);
}

template <class T>
unsigned order_of(const T& a, const T& b) {
  return a == b ? order::equal : a < b ? order::less : order::greater;
}

/// As in Spark, NaN equals itself and lies above all else.
unsigned order_of(double a, double b) {
  return std::isnan(a) || std::isnan(b) ? order_of<bool>(std::isnan(a), std::isnan(b))
                                        : order_of<double>(a, b);
}

Truths compare(const Test& test, const Batch& batch) {
  const Side left(test.left, batch);
  const Side right(test.right, batch);
  Truths truths(batch.rows());
  const auto fill = [&](const auto& order_at) {
    for (size_t row = 0; row < truths.size(); ++row)
      truths[row] = truth_of((order_at(left.index(row), right.index(row)) & test.orders) != 0);
  };
  const auto fill_from = [&](const auto& a, const auto& b) {
    fill([&](size_t i, size_t j) { return order_of(a[i], b[j]); });
  };
  if (left.type().is_bytes()) {
    fill([&](size_t i, size_t j) { return order_of(left.column().bytes(i), right.column().bytes(j)); });
  } else if (left.type().is_float() || right.type().is_float()) {
    fill_from(float_values(left.column()), float_values(right.column()));
  } else {
    fill_from(exact_values(left.column(), right.type()), exact_values(right.column(), left.type()));
  }
  if (left.column().null_count() + right.column().null_count() == 0) return truths;
  for (size_t row = 0; row < truths.size(); ++row) {
    if (!left.is_null(row) && !right.is_null(row)) continue;
    truths[row] = test.kind == Condition::Kind::same ? truth_of(left.is_null(row) == right.is_null(row))
                                                     : Truth::unknown;
  }
  return truths;
}

/// Only the last `%` is ever tried again, so no pattern costs more than its length times the text's.
bool is_like(std::string_view text, const std::vector<int>& pattern) {
  size_t place = 0;
  size_t retry_place = npos;
  size_t retry_at = 0;
  for (size_t at = 0; at < text.size();) {
    const bool has_more = place < pattern.size();
    if (has_more && pattern[place] == any_text) {
      retry_place = ++place;
      retry_at = at;
    } else if (has_more &&
               (pattern[place] == any_character || pattern[place] == static_cast<uint8_t>(text[at]))) {
      at = pattern[place++] == any_character ? after_character(text, at) : at + 1;
    } else if (retry_place != npos) {
      place = retry_place;
      at = retry_at = after_character(text, retry_at);
    } else {
      return false;
    }
  }
  while (place < pattern.size() && pattern[place] == any_text) ++place;
  return place == pattern.size();
}

/// IS NULL and LIKE.
Truths examine(const Test& test, const Batch& batch) {
  const Side side(test.left, batch);
  Truths truths(batch.rows());
  for (size_t row = 0; row < truths.size(); ++row) {
    truths[row] = test.kind == Condition::Kind::is_null ? truth_of(side.is_null(row))
                  : side.is_null(row) ? Truth::unknown
                                      : truth_of(is_like(side.column().bytes(side.index(row)), test.pattern));
  }
  return truths;
}

Truths evaluate(const Test& test, const Batch& batch) {
  using Kind = Condition::Kind;
  if (test.kind == Kind::comparison || test.kind == Kind::same) return compare(test, batch);
  if (test.parts.empty()) return examine(test, batch);
  Truths truths = evaluate(test.parts[0], batch);
  if (test.kind == Kind::negation) {
    for (Truth& truth : truths) truth = truth == Truth::unknown ? truth : truth_of(truth == Truth::no);
  }
  for (size_t i = 1; i < test.parts.size(); ++i) {
    const Truths more = evaluate(test.parts[i], batch);
    for (size_t row = 0; row < truths.size(); ++row)
      truths[row] =
          test.kind == Kind::all ? std::min(truths[row], more[row]) : std::max(truths[row], more[row]);
  }
  return truths;
}

}  // namespace
}  // namespace predicate

std::vector<uint8_t> RowTest::run(const Batch& batch) const {
  const predicate::Truths truths = predicate::evaluate(*test_, batch);
  std::vector<uint8_t> meets(truths.size());
  std::ranges::transform(truths, meets.begin(), [](auto truth) { return truth == predicate::Truth::yes; });
  return meets;
}

}  // namespace inlet
