#include "connectors/sql/ledger.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/chunks.h"
#include "connectors/sql/link.h"
#include "storage/scratch.h"

namespace inlet::sql {
namespace {

constexpr int64_t format = 1;
/// Stands for the task in the rows that belong to none.
constexpr const char* no_task = "-";

int64_t integer_of(std::string_view text, int base = 10) {
  int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

/// The part under which a table that a load made is noted.
int64_t number_of(const std::string& table) { return integer_of(digest(table).substr(0, 7), 16); }

std::string record_text(const TableName& table, const TableRecord& record) {
  return to_ascii(Json::object({{"format", format},
                                {"table", quote(table.table)},
                                {"incarnation", record.incarnation},
                                {"ledger", record.ledger_incarnation},
                                {"has_rows", record.has_rows},
                                {"epoch", record.epoch}})
                      .dump());
}

}  // namespace

bool same_columns(const TableDescription& a, const TableDescription& b) {
  return std::ranges::equal(a.columns, b.columns, [](const TableColumn& left, const TableColumn& right) {
    return left.field.name == right.field.name && left.type == right.type;
  });
}

bool Standing::has_positions() const {
  if (!table || !record) return false;
  return record->incarnation == table->incarnation || record->ledger_incarnation != ledger->incarnation ||
         record->incarnation.empty() || table->incarnation.empty();
}

int64_t Standing::epoch() const {
  return has_positions() ? record->epoch + (record->has_rows && !has_rows ? 1 : 0) : 0;
}

bool Standing::allows(const Standing& now) const {
  if (!now.successor.empty() || table.has_value() != now.table.has_value()) return false;
  if (!table) return true;
  return table->incarnation == now.table->incarnation && same_columns(*table, *now.table) &&
         position == now.position && epoch() == now.epoch();
}

Ledger::Ledger(SinkSession& session, const TableName& table, std::string task_key)
    : session_(session),
      dialect_(session.dialect()),
      table_(table),
      name_{table.schema, "_inlet_positions"},
      table_key_(digest(session.ignores_case() ? to_lower(table.table) : table.table)),
      task_key_(std::move(task_key)) {}

Standing Ledger::fetch_standing() {
  Standing standing;
  standing.ledger = session_.describe(name_);
  for (const Row& row : standing.ledger ? select({{"task_key", no_task}}) : std::vector<Row>()) {
    const Json item = parse(row[3]);
    if (row[1] == "successor") standing.successor = item["table"].as_string();
    if (row[1] != "table") continue;
    standing.record = {item["incarnation"].as_string(), item["ledger"].as_string(),
                       item["has_rows"].as_bool(), item["epoch"].as_int()};
  }
  standing.table = session_.describe(table_);
  standing.has_rows = standing.table && !session_.query(dialect_.select_any_row(table_), {}).empty();
  if (standing.has_positions()) standing.position = fetch_position();
  return standing;
}

Json Ledger::fetch_json(const std::string& item) {
  std::string text;
  for (const Row& row : select({{"task_key", task_key_}, {"item", item}})) text += row[3];
  return text.empty() ? Json() : parse(text);
}

Json Ledger::fetch_position() { return fetch_json("position"); }

Json Ledger::fetch_progress() { return fetch_json("progress")["progress"]; }

std::optional<Position> Ledger::open_position(const Json& stored) {
  Position position{stored["task"].as_string(), stored["incremental"].as_bool(), stored["state"]};
  if (!stored["has_attachment"].as_bool()) return position;
  position.attachment = fetch_bytes("attachment");
  if (fetch_position() != stored) return std::nullopt;
  if (position.attachment) return position;
  throw Error(ErrorKind::gap, fmt::format("part of the position of {} is missing", quote(position.task)),
              "restore the rows of _inlet_positions, or delete all of the task's and run with --adopt");
}

std::shared_ptr<const ReadFile> Ledger::fetch_annex(const std::string& name) {
  return fetch_bytes("annex-" + name);
}

std::vector<std::string> Ledger::fetch_other_tasks() {
  std::map<std::string, std::string> texts;
  for (const Row& row : select({{"item", "position"}})) texts[row[0]] += row[3];
  texts.erase(task_key_);
  std::vector<std::string> names;
  for (const auto& [key, text] : texts) {
    const Json stored = parse(text);
    if (stored["incremental"].as_bool()) names.push_back(stored["task"].as_string());
  }
  return names;
}

void Ledger::create(bool creates_schema) {
  if (dialect_.traits.transactional_ddl) session_.begin();
  if (!session_.describe(name_)) {
    if (creates_schema) session_.ensure_schema(name_.schema);
    const auto column = [&](const char* name, TypeId type, uint32_t length) {
      return dialect_.column_for({.name = name, .type = type, .nullable = false, .length = length},
                                 name != std::string_view("content"));
    };
    const NewTable table{name_,
                         {column("table_key", TypeId::string, 32), column("task_key", TypeId::string, 32),
                          column("item", TypeId::string, 120), column("part", TypeId::int32, 0),
                          column("content", TypeId::string, dialect_.traits.chunk_length)},
                         {"table_key", "task_key", "item", "part"}};
    execute_all(session_, dialect_.create_table(table));
  }
  if (select({{"task_key", no_task}, {"item", "table"}}).empty())
    insert(no_task, "table", 0, record_text(table_, {}));
  if (dialect_.traits.transactional_ddl && !session_.commit()) throw lost_commit();
}

bool Ledger::lock() {
  std::vector<Value> values;
  const std::string condition = where({{"task_key", no_task}, {"item", "table"}}, values);
  // Some servers count only the rows that an update changes, so the row is looked for afterwards.
  session_.execute(fmt::format("UPDATE {0} SET {1} = {1} {2}", dialect_.qualified(name_),
                               dialect_.quote("content"), condition),
                   values);
  return !select({{"task_key", no_task}, {"item", "table"}}).empty();
}

void Ledger::save(const Standing& before, const TableRecord& record, const Commit& commit) {
  if (!before.has_positions())
    remove({}, fmt::format("{} NOT IN ('table', 'claim')", dialect_.quote("item")));
  update_record(record);
  for (const std::string& name : commit.dropped_annexes)
    remove({{"task_key", task_key_}, {"item", "annex-" + name}});
  if (commit.position)
    remove({{"task_key", task_key_}},
           fmt::format("{} IN ('position', 'attachment')", dialect_.quote("item")));

  ChunkWriter chunks(session_, *before.ledger, table_key_, task_key_);
  if (const std::optional<Position>& position = commit.position) {
    chunks.add_text("position", Json::object({{"format", format},
                                              {"id", random_uuid()},
                                              {"task", position->task},
                                              {"incremental", position->incremental},
                                              {"epoch", record.epoch},
                                              {"has_attachment", position->attachment != nullptr},
                                              {"state", position->state}})
                                    .dump());
    if (position->attachment) chunks.add_bytes("attachment", *position->attachment);
  }
  for (const Annex& annex : commit.annexes) chunks.add_bytes("annex-" + annex.name, *annex.content);
  if (commit.rejected) chunks.add_text("rejected-" + format_instant(now_micros()), *commit.rejected);
  chunks.finish();
}

bool Ledger::save_progress(const Json& progress) {
  const Standing standing = fetch_standing();
  if (!standing.has_positions()) return false;
  session_.begin();
  const bool is_locked = lock();
  if (is_locked) {
    remove({{"task_key", task_key_}, {"item", "progress"}});
    ChunkWriter chunks(session_, *standing.ledger, table_key_, task_key_);
    chunks.add_text("progress", Json::object({{"format", format}, {"progress", progress}}).dump());
    chunks.finish();
  }
  if (!session_.commit()) throw lost_commit();
  return is_locked;
}

Claim Ledger::claim(const TableName& table, const Json& position) {
  Claim claim{number_of(table.table), table, position["id"].text()};
  const Json item = Json::object({{"format", format},
                                  {"schema", table.schema},
                                  {"table", table.table},
                                  {"position", claim.position_id}});
  insert(task_key_, "claim", claim.number, to_ascii(item.dump()));
  return claim;
}

std::vector<Claim> Ledger::fetch_claims() {
  std::vector<Claim> claims;
  for (const Row& row : select({{"task_key", task_key_}, {"item", "claim"}})) {
    const Json item = parse(row[3]);
    claims.push_back({integer_of(row[2]), TableName{item["schema"].as_string(), item["table"].as_string()},
                      item["position"]});
  }
  return claims;
}

std::vector<Claim> Ledger::fetch_stale_claims() {
  std::vector<Claim> claims = fetch_claims();
  if (claims.empty()) return claims;
  // Read after the claims, so that it is no older than any of them.
  const Json position = fetch_standing().position;
  std::erase_if(claims, [&](const Claim& claim) {
    return position.is_null() || claim.position_id.is_null() || claim.position_id == position["id"];
  });
  return claims;
}

void Ledger::release(const Claim& claim) {
  if (is_inlet_table(claim.table.table) && session_.describe(claim.table))
    session_.execute(dialect_.drop_table(claim.table, false), {});
  remove({{"task_key", task_key_}, {"item", "claim"}, {"part", claim.number}});
}

void Ledger::promote(const Claim& claim) {
  remove({{"task_key", task_key_}, {"item", "claim"}, {"part", claim.number}});
  insert(no_task, "successor", claim.number,
         Json::object({{"format", format}, {"table", claim.table.table}}).dump());
}

void Ledger::install(const std::string& successor) {
  const TableName fresh{table_.schema, successor};
  const TableName old{table_.schema, successor + "_old"};
  const bool exists = session_.describe(table_).has_value();
  std::vector<std::pair<TableName, TableName>> renames;
  if (session_.describe(fresh)) {
    if (exists) renames.emplace_back(table_, old);
    renames.emplace_back(fresh, table_);
  } else if (!session_.describe(table_) && session_.describe(old)) {
    // Where renames go one by one, a slower run has moved the installed table aside.
    renames.emplace_back(old, table_);
  }
  if (!renames.empty()) execute_all(session_, dialect_.rename_tables(renames));
  if (session_.describe(old) && session_.describe(table_))
    session_.execute(dialect_.drop_table(old, false), {});
  remove({{"task_key", no_task}, {"item", "successor"}, {"part", number_of(successor)}});
}

std::string Ledger::where(const Filter& filter, std::vector<Value>& values) const {
  values.emplace_back(table_key_);
  std::string text =
      fmt::format("WHERE {} = {}", dialect_.quote("table_key"), dialect_.parameter(values.size()));
  for (const auto& [column, value] : filter) {
    values.push_back(value);
    text += fmt::format(" AND {} = {}", dialect_.quote(column), dialect_.parameter(values.size()));
  }
  return text;
}

std::vector<Row> Ledger::select(const Filter& filter, const std::string& also) {
  std::vector<Value> values;
  const std::string condition = where(filter, values);
  return session_.query(
      fmt::format("SELECT {}, {}, {}, {} FROM {} {}{}{} ORDER BY 1, 2, 3", dialect_.quote("task_key"),
                  dialect_.quote("item"), dialect_.quote("part"), dialect_.quote("content"),
                  dialect_.qualified(name_), condition, also.empty() ? "" : " AND ", also),
      values);
}

void Ledger::remove(const Filter& filter, const std::string& also) {
  std::vector<Value> values;
  const std::string condition = where(filter, values);
  session_.execute(fmt::format("DELETE FROM {} {}{}{}", dialect_.qualified(name_), condition,
                               also.empty() ? "" : " AND ", also),
                   values);
}

void Ledger::insert(const std::string& task_key, const std::string& item, int64_t part,
                    const std::string& content) {
  session_.execute(fmt::format("INSERT INTO {} VALUES ({}, {}, {}, {}, {})", dialect_.qualified(name_),
                               dialect_.parameter(1), dialect_.parameter(2), dialect_.parameter(3),
                               dialect_.parameter(4), dialect_.parameter(5)),
                   {table_key_, task_key, item, part, content});
}

void Ledger::update_record(const TableRecord& record) {
  std::vector<Value> values = {record_text(table_, record)};
  const std::string condition = where({{"task_key", no_task}, {"item", "table"}}, values);
  session_.execute(fmt::format("UPDATE {} SET {} = {} {}", dialect_.qualified(name_),
                               dialect_.quote("content"), dialect_.parameter(1), condition),
                   values);
}

std::shared_ptr<const ReadFile> Ledger::fetch_bytes(const std::string& item) {
  const int64_t page = std::max<int64_t>((4 << 20) / dialect_.traits.chunk_length, 1);
  const auto file = std::make_shared<ScratchFile>(fmt::format("{} in _inlet_positions", item));
  std::optional<uint64_t> size;
  for (int64_t first = 0; !size || file->size() < *size; first += page) {
    const std::vector<Row> rows =
        select({{"task_key", task_key_}, {"item", item}},
               fmt::format("{} BETWEEN {} AND {}", dialect_.quote("part"), first, first + page - 1));
    if (rows.empty()) return nullptr;
    for (const Row& row : rows) {
      if (size) file->write(from_hex(row[3]));
      if (!size) size = integer_of(row[3]);
    }
  }
  return file->size() == *size ? file : nullptr;
}

Json Ledger::parse(const std::string& text) const {
  Json item;
  try {
    item = Json::parse(text);
  } catch (const Error& error) {
    throw Error(ErrorKind::gap,
                fmt::format("the rows of _inlet_positions for {} are damaged: {}", quote(table_.table),
                            error.message()),
                fmt::format("delete those whose table_key is '{}', and run with --adopt", table_key_));
  }
  if (item["format"] == Json(format)) return item;
  throw Error(ErrorKind::unsupported,
              fmt::format("the positions of {} were written by a newer inlet", quote(table_.table)),
              "use that version");
}

Error lost_commit() {
  return Error(ErrorKind::connection, "lost the connection to the destination while preparing the load",
               "run again")
      .as_retryable();
}

}  // namespace inlet::sql
