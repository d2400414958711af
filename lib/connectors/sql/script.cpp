#include "connectors/sql/script.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet::sql {
namespace {

bool starts_with_any(const std::string& statement, std::string_view verbs) {
  const std::string verb =
      to_lower(std::string(statement.begin(), std::ranges::find_if_not(statement, is_letter)));
  return std::ranges::count(split(verbs, ' '), verb) > 0;
}

}  // namespace

Script::Script(const std::string& text, const SinkDialect::Traits& traits) {
  statements = split_statements(text, traits.syntax.value_or(Syntax{.bracket_names = true}));
  joins_transaction = std::ranges::all_of(statements, [&](const std::string& statement) {
    return traits.transactional_ddl
               ? !starts_with_any(statement, "begin start commit end rollback abort vacuum")
               : starts_with_any(statement, "delete update insert replace merge");
  });
  // Only the server knows where the statements of an unknown language end.
  if (!traits.syntax && !statements.empty()) statements = {text};
}

void Script::run(SinkSession& session) const {
  try {
    for (const std::string& statement : statements) session.execute_script(statement);
  } catch (const Error& error) {
    // SQLSTATE's class of wrong syntax and unknown names, but for a missing right.
    if (!error.code().starts_with("42") || error.code() == "42501") throw error.within("preCopyScript");
    throw Error(error.kind(), error.message(),
                "the script runs as it is written, so use this database's SQL; in PostgreSQL, a name with "
                "capitals needs double quotes")
        .with_code(error.code())
        .within("preCopyScript");
  }
}

}  // namespace inlet::sql
