#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Names, values and users' statements in SQL text.
namespace inlet::sql {

/// The tokens of one database, beyond 'strings', "names" and the two kinds of comment.
struct Syntax {
  /// $tag$strings$tag$ and E'strings with \' escapes'.
  bool postgres_strings = false;
  /// [names] and `names`.
  bool bracket_names = false;
  /// ]] inside [names].
  bool doubled_brackets = false;
  bool nested_comments = false;
  /// `names`, # comments, a space after --, and /*! code */.
  bool mysql_tokens = false;
  /// 'strings with \' escapes', in either kind of quotes.
  bool backslash_strings = false;
};

constexpr Syntax postgres_syntax = {.postgres_strings = true, .nested_comments = true};
constexpr Syntax sqlite_syntax = {.bracket_names = true};
constexpr Syntax sqlserver_syntax = {
    .bracket_names = true, .doubled_brackets = true, .nested_comments = true};
constexpr Syntax mysql_syntax(bool has_backslash_escapes) {
  return {.mysql_tokens = true, .backslash_strings = has_backslash_escapes};
}

/// Throws a config error if the text holds a NUL, which would cut a statement short.
void refuse_nul(std::string_view text);
/// "name", or `name`. Throws as refuse_nul does.
std::string quote_name(std::string_view name, char mark = '"');

/// A bound value. Text is never empty.
using Value = std::variant<int64_t, std::string>;
/// For a client that binds none: puts each value in place of a `?` that is outside quotes.
std::string with_values(const std::string& statement, const std::vector<Value>& values, const Syntax& syntax,
                        std::string (*quote_text)(std::string_view));

/// A user's query without its final semicolon. Throws a config error unless it is one statement.
std::string bare_query(std::string_view query, const Syntax& syntax);
/// The same in parentheses.
std::string as_subquery(std::string_view query, const Syntax& syntax);
/// A script's statements, without their semicolons and the comments around them.
std::vector<std::string> split_statements(std::string_view script, const Syntax& syntax);

}  // namespace inlet::sql
