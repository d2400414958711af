#include "connectors/salesforce/stamps.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/watermark_values.h"

namespace inlet::salesforce {
namespace {

constexpr int64_t recycle_bin_micros = 15 * micros_per_day;

}  // namespace

WatermarkProbe Stamps::probe(const std::optional<std::string>& after, uint64_t /*step_rows*/,
                             const LoadContext& context) {
  loaded_ = after ? std::optional(parse_stamp(field_, *after)) : std::nullopt;
  const std::string& name = field_.name;
  const Soql later = query_.soql.where(loaded_              ? name + " >= " + time_literal(*loaded_)
                                       : field_.is_nullable ? name + " != null"
                                                            : "");
  const Answer answer = ask(
      client_, query_, fmt::format("{} ORDER BY {} DESC LIMIT 1", later.text(name), name), context.cancel);
  // The highest value falls whenever the newest record is deleted, which is no sign of a restored source.
  std::optional<int64_t> high = loaded_;
  for (const Json& record : answer.page["records"].items()) {
    ParsedTimestamp time;
    if (!parse_timestamp(record[name].text(), time))
      throw odd_reply(query_.action(), fmt::format("{} is no time", quote(record[name].text())));
    high = std::max(high.value_or(INT64_MIN), time.micros);
  }
  if (!high) return {};
  if (loaded_ && *high > *loaded_) warn_of_purge(answer.time_micros, context);
  // A record is stamped when it is saved, and seen when its transaction ends.
  const int64_t settled = std::min(*high, answer.time_micros - client_.commit_delay_micros());
  return {.high = sql::format_time(TypeId::timestamp, *high),
          .settled = sql::format_time(TypeId::timestamp, std::max(settled, timestamp_min))};
}

int Stamps::compare(const std::string& a, const std::string& b) {
  return sql::compare_values(parse_stamp(field_, a), parse_stamp(field_, b));
}

/// The log of deletes says when the last record that has left the recycle bin was deleted. Had a load seen
/// that record, the watermark would have passed that time.
void Stamps::warn_of_purge(int64_t now, const LoadContext& context) const {
  if (!query_.takes_deleted || !logs_deletes_ || now - *loaded_ < recycle_bin_micros) return;
  const std::string span =
      encode_form({{"start", time_literal(now - 120 * micros_per_second)}, {"end", time_literal(now)}});
  std::string purged;
  try {
    purged = client_
                 .get(fmt::format("sobjects/{}/deleted/?{}", query_.soql.object, span),
                      "read the log of deletes", context.cancel)["earliestDateAvailable"]
                 .text();
  } catch (const Error& error) {
    // Without the log it cannot be ruled out.
    if (error.kind() != ErrorKind::source || is_spent(error)) throw;
  }
  if (ParsedTimestamp time; parse_timestamp(purged, time) && time.micros <= *loaded_) return;
  context.findings.warn(
      fmt::format("records deleted since {} may have left the recycle bin unseen, and so stay in the "
                  "destination; a refresh removes them",
                  format_instant(*loaded_)));
}

int64_t parse_stamp(const FieldInfo& field, const std::string& text) {
  return sql::parse_time(field.name, TypeId::timestamp, text);
}

std::string condition_for(const FieldInfo& field, const WatermarkRange& range) {
  std::string unstamped = field.name + " = null";
  if (!range.high) return unstamped;
  std::string stamped =
      fmt::format("{} < {}", field.name, time_literal(parse_stamp(field, *range.high) + micros_per_second));
  if (range.floor)
    stamped += fmt::format(" AND {} >= {}", field.name, time_literal(parse_stamp(field, range.floor->value)));
  return field.is_nullable ? fmt::format("({}) OR {}", stamped, unstamped) : stamped;
}

}  // namespace inlet::salesforce
