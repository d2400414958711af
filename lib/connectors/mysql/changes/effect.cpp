#include "connectors/mysql/changes/effect.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/changes/definition.h"
#include "connectors/mysql/changes/events.h"

namespace inlet::mysql::binlog {
namespace {

bool has_phrase(Words words, std::initializer_list<std::string_view> phrase) {
  for (; !words.empty(); words.next()) {
    if (words.take(phrase)) return true;
  }
  return false;
}

class StatementReader {
 public:
  StatementReader(const Statement& statement, Layout& layout, const ColumnChoice& needed)
      : statement_(statement), layout_(layout), needed_(needed) {}

  Effect read(Words words) {
    if (words.take({"set", "statement"})) {
      while (!words.empty() && !words.take({"for"})) words.skip();
    }
    if (words.take({"truncate"})) return read_truncate(words);
    if (words.take({"analyze"}) && words.take({"format", "="})) words.next();
    if (words.is_at_any(
            {"insert", "update", "delete", "replace", "load", "select", "do", "call", "with", "("}))
      return read_write(words);
    if (words.take({"alter"})) {
      read_alter(words);
    } else if (words.take({"drop"})) {
      read_drop(words);
    } else if (words.take({"create"})) {
      read_create(words);
    } else if (words.take({"rename", "table"}) || words.take({"rename", "tables"})) {
      words.take({"if", "exists"});
      if (lists_table(words)) throw gap_error("the table was renamed, or another took its name");
    }
    return Effect::none;
  }

 private:
  bool is_same(std::string_view name, std::string_view ours) const {
    return statement_.ignores_case ? equals_ignoring_case(name, ours) : name == ours;
  }

  /// Takes a table's name, and says whether it is ours.
  bool take_table(Words& words) const {
    std::string_view database = statement_.database;
    words.take({"."});
    std::string_view table = words.next().text;
    if (words.take({"."})) database = std::exchange(table, words.next().text);
    return is_same(database, layout_.database) && is_same(table, layout_.table);
  }

  bool lists_table(Words words) const {
    while (!words.empty()) {
      if (take_table(words)) return true;
      while (!words.empty() && !words.take({","}) && !words.take({"to"})) words.next();
    }
    return false;
  }

  void refuse_doubt() const {
    if (statement_.is_doubtful)
      throw gap_error("a statement that failed, or used a temporary table, may have changed the table");
  }

  Effect read_truncate(Words words) const {
    words.take({"table"});
    if (!take_table(words)) return Effect::none;
    refuse_doubt();
    return Effect::truncated;
  }

  Effect read_write(Words words) const {
    bool is_near = is_same(statement_.database, layout_.database);
    // Hosted servers write their own heartbeats there as statements.
    bool is_servers_own = statement_.database == "mysql";
    for (; !words.empty(); words.next()) {
      if (!words.peek().can_name() || !words.peek(1).is(".")) continue;
      is_near |= is_same(words.peek().text, layout_.database);
      is_servers_own |= words.peek().text == "mysql";
    }
    if (!is_near) return is_servers_own ? Effect::none : Effect::unknown;
    throw gap_error(
        fmt::format("a change in {} was logged as a statement, without its rows", quote(layout_.database)),
        "make sure that binlog_format is ROW for every session");
  }

  bool takes_database(Words& words) const {
    if (!words.take({"database"}) && !words.take({"schema"})) return false;
    words.take({"if", "exists"});
    return is_same(words.next().text, layout_.database);
  }

  void read_drop(Words words) const {
    if (takes_database(words)) throw gap_error("the table's database was dropped");
    if (!words.take({"table"}) && !words.take({"tables"})) return;
    words.take({"if", "exists"});
    if (lists_table(words)) throw gap_error("the table was dropped");
  }

  void read_create(Words words) const {
    if (words.take({"or", "replace"}) && takes_database(words))
      throw gap_error("the table's database was replaced");
    if (words.take({"table"}) && !words.take({"if", "not", "exists"}) && take_table(words))
      throw gap_error("the table was made anew");
  }

  void read_alter(Words words) {
    bool ignores = false;
    while (words.is_at_any({"online", "ignore"})) ignores |= words.next().is("ignore");
    if (!words.take({"table"})) return;
    words.take({"if", "exists"});
    if (!take_table(words)) return read_other_alter(words);
    if (ignores) throw gap_error("ALTER IGNORE TABLE may have removed or changed rows");
    refuse_doubt();
    if (words.take({"wait"}) || words.peek().is("nowait")) words.next();
    while (!words.empty()) read_clause(words.take_item());
  }

  /// It may trade rows with our table, or take its name.
  void read_other_alter(Words words) const {
    while (!words.empty()) {
      const bool names_table = words.take({"table"}) || words.take({"rename", "to"}) ||
                               words.take({"rename", "as"}) || words.take({"rename"});
      if (!names_table) words.skip();
      if (names_table && take_table(words))
        throw gap_error("the table traded its rows or its name with another");
    }
  }

  void read_clause(Words words) {
    if (has_phrase(words, {"system", "versioning"}))
      throw gap_error("the table's system versioning was changed");
    if (words.take({"add"})) {
      if (is_about_column(words)) add_columns(words);
    } else if (words.take({"drop"})) {
      if (words.peek().is("partition"))
        throw gap_error("a partition was dropped, and the log lacks its rows");
      if (is_about_column(words)) drop_column(words);
    } else if (words.is_at_any({"change", "modify"})) {
      change_column(words);
    } else if (words.take({"rename"})) {
      if (words.take({"column"})) throw gap_error("a column was renamed");
      if (!words.is_at_any({"index", "key"})) throw gap_error("the table was renamed");
    } else if (words.take({"convert", "to"})) {
      convert_text(take_charset(words).value_or(""));
    } else if (words.is_at_any({"truncate", "exchange", "discard", "import", "convert"}) ||
               (words.peek().is("reorganize") && has_phrase(words, {"values", "in"}))) {
      throw gap_error(
          fmt::format("ALTER TABLE ... {} changes rows without logging them", to_upper(words.peek().text)));
    } else if (!words.is_at_any({"alter", "order"})) {
      read_options(words);
    }
  }

  /// After ADD or DROP.
  static bool is_about_column(Words& words) {
    if (words.take({"column"})) return true;
    const Token& second = words.peek(1);
    return !words.is_at_any({"index", "key", "fulltext", "spatial", "constraint", "primary", "unique",
                             "foreign", "check", "partition"}) &&
           !(words.peek().is("period") && second.is("for")) &&
           !(words.peek().is("vector") && (second.is("index") || second.is("key") || second.is("(")));
  }

  Definition definition_of(Words words) const {
    Definition definition = parse_definition(words, layout_.charset, statement_.is_mariadb);
    const LayoutColumn& column = definition.column;
    if (is_capturable(column.type)) return definition;
    throw gap_error(fmt::format("column {} got the type {}, which inlet does not know", quote(column.name),
                                quote(column.type)));
  }

  void add_columns(Words words) {
    const bool if_absent = words.take({"if", "not", "exists"});
    if (words.peek().is("(")) words = words.skip();
    while (!words.empty()) {
      const Words item = words.take_item();
      Words start = item;
      if (!is_about_column(start) || (if_absent && layout_.find(item.peek().text) != nullptr)) continue;
      add_column(definition_of(item));
    }
  }

  void add_column(const Definition& definition) {
    const LayoutColumn& column = definition.column;
    const auto has_name = [&](const std::string& name) { return equals_ignoring_case(name, column.name); };
    if (layout_.find(column.name) != nullptr || std::ranges::any_of(layout_.dropped, has_name))
      throw gap_error(fmt::format("column {} was dropped and added again", quote(column.name)));
    const bool is_filled =
        definition.has_default || definition.may_be_required || column.is_required || column.counts;
    if (definition.is_generated || (is_filled && needed_.has(column.name))) {
      throw gap_error(fmt::format("column {} was added with {}, which the log lacks for the older rows",
                                  quote(column.name),
                                  definition.is_generated ? "computed values" : "a default, or not as NULL"));
    }
    layout_.columns.push_back(column);
  }

  void drop_column(Words words) {
    words.take({"if", "exists"});
    const LayoutColumn* column = layout_.find(words.next().text);
    if (column == nullptr) return;
    layout_.dropped.push_back(column->name);
    layout_.columns.erase(layout_.columns.begin() + (column - layout_.columns.data()));
  }

  void change_column(Words words) {
    const bool renames = words.next().is("change");
    words.take({"column"});
    words.take({"if", "exists"});
    const LayoutColumn* before = layout_.find(renames ? words.next().text : words.peek().text);
    if (before == nullptr) return;
    Definition definition = definition_of(words);
    LayoutColumn& after = definition.column;
    if (!equals_ignoring_case(before->name, after.name))
      throw gap_error(fmt::format("column {} was renamed to {}", quote(before->name), quote(after.name)));
    after.name = before->name;
    after.is_required |= definition.may_be_required && !before->is_required;
    if (definition.is_generated ||
        (needed_.has(after.name) && !keeps_values(*before, after, statement_.is_strict))) {
      throw gap_error(fmt::format("column {} was redefined from {} to {}, which may have changed its values",
                                  quote(after.name), quote(before->type), quote(after.type)));
    }
    layout_.columns[before - layout_.columns.data()] = std::move(after);
  }

  void convert_text(const std::string& charset) {
    layout_.charset = charset;
    for (LayoutColumn& column : layout_.columns) {
      if (column.charset.empty() || column.charset == charset) continue;
      if (charset != "utf8mb4")
        throw gap_error(
            fmt::format("the table's text was converted to {}, which may have changed it", quote(charset)));
      column.charset = charset;
      column.is_altered = true;
    }
  }

  void read_options(Words words) {
    while (!words.empty()) {
      if (const std::optional<std::string> charset = take_charset(words)) {
        if (!charset->empty()) layout_.charset = *charset;
      } else if (words.take({"engine", "="}) || words.take({"engine"})) {
        if (!equals_ignoring_case(words.next().text, "InnoDB"))
          throw gap_error("the table's engine is no longer InnoDB");
      } else {
        words.skip();
      }
    }
  }

  const Statement& statement_;
  Layout& layout_;
  const ColumnChoice& needed_;
};

}  // namespace

Effect apply_statement(const Statement& statement, Layout& layout, const ColumnChoice& needed) {
  return StatementReader(statement, layout, needed).read(Words(statement.tokens));
}

}  // namespace inlet::mysql::binlog
