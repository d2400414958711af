#pragma once

#include <optional>
#include <string>

#include "connectors/mysql/changes/layout.h"
#include "connectors/mysql/changes/statement.h"

namespace inlet::mysql::binlog {

/// A column as ALTER TABLE defines it.
struct Definition {
  LayoutColumn column;
  bool has_default = false;
  bool is_generated = false;
  /// A TIMESTAMP that does not say NULL is NOT NULL under some settings.
  bool may_be_required = false;
};

/// From the column's name to the end of its clause. `charset` is the table's.
Definition parse_definition(Words words, const std::string& charset, bool is_mariadb);

/// Takes CHARACTER SET or COLLATE and its value, if that comes next, and gives the character set.
std::optional<std::string> take_charset(Words& words);

}  // namespace inlet::mysql::binlog
