#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "task/source.h"

// Names and constants in T-SQL, and times with seven digits.
namespace inlet::sqlserver {

/// [name]. Throws a config error if it holds a NUL.
std::string quote_name(std::string_view name);
/// [schema].[table], or the table alone.
std::string quote_table(const TableName& name);
/// A Unicode constant of exactly this text.
std::string quote_text(std::string_view text);
std::string quote_bytes(std::string_view bytes);

/// 2026-03-01 10:00:00.1234567, with as few of the forms with no, six and seven digits as it needs.
std::string format_ticks(int64_t ticks);
/// 10:00:00.123, with that many digits.
std::string format_clock(int64_t ticks, int digits);

struct ParsedTicks {
  /// In UTC if the text has a zone.
  int64_t ticks = 0;
  bool has_zone = false;
};

/// Takes what parse_timestamp does, and a space before the zone. Digits after the seventh are dropped.
std::optional<ParsedTicks> parse_ticks(std::string_view text);
/// Takes what format_clock writes.
std::optional<int64_t> parse_clock(std::string_view text);

}  // namespace inlet::sqlserver
