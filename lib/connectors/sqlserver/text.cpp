#include "connectors/sqlserver/text.h"

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/odbc/wide.h"
#include "connectors/sql/statement.h"
#include "connectors/sqlserver/transport.h"

namespace inlet::sqlserver {

std::string quote_name(std::string_view name) {
  sql::refuse_nul(name);
  return '[' + replace_all(name, "]", "]]") + ']';
}

std::string quote_table(const TableName& name) {
  return (name.schema.empty() ? "" : quote_name(name.schema) + '.') + quote_name(name.table);
}

std::string quote_text(std::string_view text) {
  // Clients end a batch at a NUL, and the server drops a backslash together with a line break after it.
  if (text.find('\0') == npos && text.find("\\\n") == npos && text.find("\\\r") == npos)
    return 'N' + enclose(text, '\'');
  const std::u16string wide = odbc::widened(text);
  return fmt::format("CAST({} AS nvarchar(max))",
                     quote_bytes({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}));
}

std::string quote_bytes(std::string_view bytes) { return "0x" + to_hex(bytes); }

std::string format_ticks(int64_t ticks) {
  const int64_t micros = floor_div(ticks, ticks_per_micro);
  std::string text;
  append_timestamp(text, micros);
  if (const int64_t seventh = ticks - micros * ticks_per_micro; seventh != 0)
    text += fmt::format("{}{}", micros % micros_per_second == 0 ? ".000000" : "", seventh);
  return text;
}

std::string format_clock(int64_t ticks, int digits) {
  const int64_t seconds = ticks / ticks_per_second;
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:07}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                                 ticks % ticks_per_second);
  text.resize(digits == 0 ? 8 : 9 + digits);
  return text;
}

std::optional<ParsedTicks> parse_ticks(std::string_view text) {
  ParsedTimestamp parsed;
  if (!parse_timestamp(replace_all(replace_all(text, " +", "+"), " -", "-"), parsed)) return std::nullopt;
  const int seventh = parsed.was_cut ? text[text.find('.') + 7] - '0' : 0;
  // Within the years 1 to 9999, give or take an offset, ticks fit their integer.
  if (parsed.micros < timestamp_min - micros_per_day || parsed.micros > timestamp_max + micros_per_day)
    return std::nullopt;
  return ParsedTicks{parsed.micros * ticks_per_micro + seventh, parsed.has_zone};
}

std::optional<int64_t> parse_clock(std::string_view text) {
  const std::optional<ParsedTicks> parsed = parse_ticks("1970-01-01 " + std::string(text));
  if (!parsed || parsed->has_zone || text.size() > 16 || parsed->ticks >= ticks_per_day) return std::nullopt;
  return parsed->ticks;
}

}  // namespace inlet::sqlserver
