#include "command.h"

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet::cmd {

Parameters operator+(Parameters a, const Parameters& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

const std::vector<std::string>& Arguments::all(const std::string& name) const {
  INLET_CHECK(values_.contains(name));
  return values_.at(name);
}

Arguments Arguments::with(const std::string& name, std::vector<std::string> values) const {
  Arguments changed = *this;
  changed.values_[name] = std::move(values);
  return changed;
}

Arguments Arguments::taking(const Parameters& parameters) const {
  Arguments wider = *this;
  for (const Parameter& parameter : parameters) wider.values_[parameter.name];
  return wider;
}

std::optional<std::string> Arguments::get(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return all(name).back();
}

std::optional<uint64_t> Arguments::count(const std::string& name, uint64_t least) const {
  const std::optional<std::string> digits = get(name);
  if (!digits) return std::nullopt;
  const int64_t number = whole_number<int64_t>(*digits).value_or(-1);
  if (number < static_cast<int64_t>(least)) {
    throw Error(ErrorKind::usage, fmt::format("{} cannot be {}", name, quote(*digits)),
                fmt::format("give a whole number, {} or more", least));
  }
  return number;
}

std::optional<int64_t> Arguments::span(const std::string& name, int64_t unit_micros) const {
  const std::optional<std::string> given = get(name);
  if (!given) return std::nullopt;
  const std::optional<int64_t> micros = *given == "0" ? 0 : parse_span(*given);
  if (micros && *micros >= 0 && *micros % unit_micros == 0) return *micros / unit_micros;
  throw Error(ErrorKind::usage, fmt::format("{} cannot be {}", name, quote(*given)),
              "give a span of time such as 30s, 15m, 4h or 1d");
}

std::optional<double> Arguments::seconds(const std::string& name) const {
  const std::optional<int64_t> micros = span(name);
  if (!micros) return std::nullopt;
  return static_cast<double>(*micros) / micros_per_second;
}

std::optional<int64_t> Arguments::instant(const std::string& name) const {
  const std::optional<std::string> given = get(name);
  if (!given) return std::nullopt;
  ParsedTimestamp time;
  if (parse_timestamp(*given, time) && time.micros >= timestamp_min && time.micros <= timestamp_max)
    return time.micros;
  throw Error(ErrorKind::usage, fmt::format("{} {} is not a time", name, quote(*given)),
              "give one such as 2026-03-01T10:00:00Z");
}

Options Arguments::pairs(const std::string& name) const {
  Options options;
  for (const std::string& option : all(name)) {
    const size_t equals = option.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw Error(ErrorKind::usage, fmt::format("{} cannot be {}", name, quote(option)),
                  "write it as NAME=VALUE");
    }
    options[option.substr(0, equals)] = option.substr(equals + 1);
  }
  return options;
}

void Arguments::refuse_together(const std::string& name, const std::vector<std::string>& others) const {
  for (const std::string& other : others) {
    if (has(name) && has(other))
      throw Error(ErrorKind::usage, fmt::format("{} and {} cannot be used together", name, other));
  }
}

}  // namespace inlet::cmd
