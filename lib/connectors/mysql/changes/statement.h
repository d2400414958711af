#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The words of a logged SQL statement.
namespace inlet::mysql::binlog {

struct Token {
  enum class Kind : uint8_t { word, name, string, symbol };

  /// A keyword in any case, or a symbol.
  bool is(std::string_view spelling) const;
  bool can_name() const { return kind == Kind::word || kind == Kind::name; }

  Kind kind;
  /// Without quotes and escapes.
  std::string text;
};

struct Statement {
  /// `text` is UTF-8. It may be any bytes; the server has accepted it, so nothing is checked.
  Statement(std::string_view text, uint64_t sql_mode, bool is_on_mariadb);

  std::vector<Token> tokens;
  bool is_mariadb;
  bool is_strict;
  /// The session's default, or empty.
  std::string database;
  /// Whether the case of tables' names counts for nothing.
  bool ignores_case = false;
  /// It may be about a temporary table of the same name, or may have failed half way.
  bool is_doubtful = false;
};

/// Takes tokens from the front. Past the end are empty symbols.
class Words {
 public:
  explicit Words(std::span<const Token> tokens) : rest_(tokens) {}

  bool empty() const { return rest_.empty(); }
  const Token& peek(size_t ahead = 0) const;
  const Token& next();
  /// Takes all of these in a row, or none.
  bool take(std::initializer_list<std::string_view> phrase);
  bool is_at_any(std::initializer_list<std::string_view> choices) const;
  /// Takes one token, or all up to the parenthesis that closes it. Gives what was inside.
  Words skip();
  /// Takes all up to the next comma outside parentheses, and drops that.
  Words take_item();

 private:
  std::span<const Token> rest_;
};

}  // namespace inlet::mysql::binlog
