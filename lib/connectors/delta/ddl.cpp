#include "base/text.h"
#include "connectors/delta/connector.h"
#include "connectors/delta/source.h"

namespace inlet {
namespace {

std::string spark_literal(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    // Spark replaces ${name} even inside quotes.
    const bool is_special = c == '\'' || c == '\\' || c == '$' || static_cast<unsigned char>(c) < ' ';
    literal += is_special ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return literal + '\'';
}

}  // namespace

std::string delta_ddl(std::string_view location, std::string_view table_name) {
  const std::shared_ptr<Storage> storage = open_storage(location);
  if (delta::list_log(*storage).latest_version() < 0) throw delta::no_table(storage->location_of(""));
  const std::string canonical = storage->canonical_root();
  std::vector<std::string> parts;
  for (const std::string_view part :
       table_name.empty() ? std::vector{base_name(canonical)} : split(table_name, '.')) {
    if (part.empty())
      throw Error(ErrorKind::config, fmt::format("{} is not a table's name", quote(table_name)));
    parts.push_back(enclose(part, '`'));
  }
  return fmt::format("CREATE TABLE {} USING DELTA LOCATION {};", join(parts, "."), spark_literal(canonical));
}

}  // namespace inlet
