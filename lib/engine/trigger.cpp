#include "engine/trigger.h"

#include "base/text.h"
#include "base/time.h"

namespace inlet {

std::optional<Trigger> parse_trigger(std::string_view text) {
  if (equals_ignoring_case(text, "once") || equals_ignoring_case(text, "availableNow")) return Trigger();
  if (equals_ignoring_case(text, "continuous")) return Trigger{Trigger::Kind::continuous};
  const std::optional<int64_t> micros = parse_span(text);
  if (!micros) return std::nullopt;
  // As in Spark, no interval means as soon as possible.
  return Trigger{*micros > 0 ? Trigger::Kind::interval : Trigger::Kind::continuous,
                 static_cast<double>(*micros) / micros_per_second};
}

}  // namespace inlet
