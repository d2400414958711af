#include "formats/records/value_parser.h"

#include "base/error.h"
#include "base/text.h"
#include "columns/batch.h"

namespace inlet {
namespace {

Type type_of(const Guess& guess, const std::optional<Type>& known, const Spelling& spelling) {
  if (known) return spelling.widens() ? guess.widen(*known) : *known;
  return spelling.infers_types() ? guess.type() : TypeId::string;
}

bool has_wider_types(const Type& type) {
  return type.is_integer() || type.id == TypeId::float32 || type.id == TypeId::decimal ||
         type.id == TypeId::date;
}

}  // namespace

ValueParser::ValueParser(const Guess& guess, const Type* known, bool is_final, const Spelling& spelling)
    : guess_(guess),
      spelling_(&spelling),
      known_(known != nullptr && spelling.keeps_known_types() ? std::optional(*known) : std::nullopt),
      type_(type_of(guess, known_, spelling)),
      quick_type_(type_.id),
      is_provisional_(spelling.infers_types() && !known_ && !is_final && !guess.is_settled()),
      may_widen_(spelling.widens() && known_ && !is_final && has_wider_types(*known_)) {
  const bool is_whole_decimal = type_.id == TypeId::decimal && type_.scale == 0;
  if (is_whole_decimal || (is_time() && spelling.has_patterns())) quick_type_ = TypeId::string;
}

void ValueParser::check(std::string_view text, Token token) const {
  if (!may_change()) return;
  Guess wider = guess_;
  wider.add(text, token, *spelling_);
  if (wider != guess_ && type_of(wider, known_, *spelling_) != type_) throw Replan();
}

Fit ValueParser::append(Column& column, std::string_view text, Token token) const {
  check(text, token);
  if (type_.is_bytes()) {
    column.append_bytes(text);
    return Fit::exact;
  }
  if (is_time()) return append_time(column, text);
  // Where nothing is inferred, it was the user who said that these are numbers.
  return looks_like_code(text) && spelling_->infers_types() ? Fit::none : append_parsed(column, text);
}

Fit ValueParser::append_time(Column& column, std::string_view text) const {
  ParsedTimestamp time;
  if (!spelling_->parse_time(text, time, type_.id)) return Fit::none;
  if (const TimeZone* zone = spelling_->zone();
      zone != nullptr && !time.has_zone && type_.id == TypeId::timestamp)
    time.micros = zone->instant_of(time.micros);
  return time.micros >= timestamp_min && time.micros <= timestamp_max ? append_parsed(column, time)
                                                                      : Fit::none;
}

BadRow ValueParser::misfit(std::string column, std::string_view text) const {
  const std::string type = to_string(type_);
  BadRow row{.column = std::move(column),
             .reason = fmt::format("{} is not {} {}", quote(text), type[0] == 'i' ? "an" : "a", type),
             .hint = "correct the value, change the column's type"};
  Column scratch(type_);
  if (is_time()) {
    row.hint = fmt::format("correct the value, give its pattern with --option {}Format=PATTERN",
                           type_.id == TypeId::date ? "date" : "timestamp");
  } else if (append_parsed(scratch, text) != Fit::none) {
    row.reason = fmt::format("{} would lose its leading {} in a column of type {}", quote(text),
                             text[0] == '+' ? "plus sign" : "zeros", type);
    row.hint = "make the column text, accept the loss with --option inferSchema=false";
  }
  return row;
}

}  // namespace inlet
