#include <catch2/catch.hpp>
#include <random>

#include "columns/format.h"
#include "connectors/mysql/changes/effect.h"
#include "connectors/mysql/changes/row_decoder.h"
#include "connectors/mysql/changes/transactions.h"
#include "connectors/mysql/types.h"
#include "connectors/sql/chunks.h"
#include "support.h"

namespace inlet::mysql::binlog {
namespace {

Layout sample_layout() {
  return {.database = "d",
          .table = "t",
          .charset = "utf8mb4",
          .columns = {{"id", "int"},
                      {"n", "decimal(12,2)"},
                      {"w", "decimal(40,1)"},
                      {"d", "datetime(3)"},
                      {"t", "time(1)"},
                      {"e", "enum('a','b')", "utf8mb4"},
                      {"s", "set('x','y')", "utf8mb4"},
                      {"c", "char(2)", "utf8mb4"},
                      {"b", "binary(2)"},
                      {"f", "bit(9)"},
                      {"j", "json"}},
          .key = {"id"}};
}

/// What MySQL 8.4 logged for an insert, and an update of the key and of parts of the document.
std::vector<std::string> sample_events() {
  const std::string map =
      "86a02e6b13010000007d000000ae01000000006d000000000001000164000174000b03f6f61213fefefefe10f5110c0228"
      "010301f701f801fe08fe02010104fe070101000304fcff003f0417026964016e0177016401740165017301630162016601"
      "6a0a03fcff0005050201780179060502016101620801000c02ffe0";
  const std::string values =
      "7ffffffff3cd8000000000000000000000000000000000070099a5ba108300287fef7cce020302c3a90161012c";
  const std::string row =
      "000001000000" + values +
      "500000000002004f0012000100130003000216000f4500616b206b04002f000b10000f18000c1e0004000000000000000"
      "0f83ff6040302823210736f6d65206c6f6e67657220746578740a08000000000044a519";
  std::vector<std::string> events = {
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma)
      "86a02e6b22010000004b000000e50000000000000000000000000000000000000000000000000000000000000200000000"
      "000000000100000000000000f10de538786306fc5003123a0100",
      "86a02e6b02010000004c000000310100000800080000000000000001000025000000000000012000a04500000000060373"
      "746404ff00ff00ff0005062b30303a303012ff006400424547494e",
      map,
      "86a02e6b1e01000000a70000005502000000006d0000000000010002000bffff" + row,
      map,
      "86a02e6b2701000000fd000000cf03000000006d0000000000010002000bffffffff" + row + "0101000002000000" +
          values + "1b0000000009242e615b6c6173745d030507000007242e226b206b22020401",
      "86a02e6b10010000001b000000ea03000000000c00000000000000"};
  for (std::string& event : events) event = sql::from_hex(event);
  return events;
}

std::vector<std::string> decode_events(const std::vector<std::string>& events) {
  const Layout layout = sample_layout();
  Schema schema = layout.schema({});
  std::ranges::copy(change_field::schema(), std::back_inserter(schema));
  Batch batch(schema);
  Charset utf8("utf8mb4", 4, {});
  Findings findings;
  Buffer expanded;
  std::optional<ChangeDecoder> decoder;
  Assembler assembler([](const MappedName&) { return true; });
  for (const std::string& bytes : events) {
    const std::optional<Committed> committed = assembler.take(parse_event(bytes, false));
    if (!committed) continue;
    committed->events.replay([&](const Event& event) {
      if (event.has_rows() && decoder)
        decoder->append(parse_rows(event, expanded), {"p", committed->micros}, batch);
      if (event.type != EventType::table_map) return;
      decoder.emplace(
          parse_table_map(parse_mapped_name(event.body).description, false), layout, layout.key,
          [&](uint32_t) -> Charset& { return utf8; }, findings);
    });
  }
  std::vector<std::string> columns;
  columns.reserve(batch.columns.size());
  for (const Column& column : batch.columns) columns.push_back(test::json_of(column));
  return columns;
}

/// Whether the table goes on after the statement.
bool is_followed(const std::string& text, uint64_t sql_mode = 0) {
  Statement statement(text, sql_mode, true);
  statement.database = "d";
  Layout layout = sample_layout();
  try {
    apply_statement(statement, layout);
    return true;
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::gap);
    return false;
  }
}

TEST_CASE("a decimal of a negative scale is text") { CHECK(decimal_type(12, -2) == Type(TypeId::string)); }

TEST_CASE("logged events become changes", "[binlog]") {
  const std::vector<std::string> columns = decode_events(sample_events());
  CHECK(columns[0] == "[1,1,2]");
  CHECK(columns[1] == "[-12.50,null,-12.50]");
  CHECK(columns[4] == R"(["-01:02:03.5",null,"-01:02:03.5"])");
  CHECK(Json::parse(columns[10]).items()[2].as_string() ==
        R"({"a": [1.5, 2.50, "some longer text", 7], "k k": true})");
  CHECK(columns[11 + change_field::kind] == "[0,2,3]");
}

TEST_CASE("damaged events give errors or rows, and nothing worse", "[binlog]") {
  const std::vector<std::string> sound = sample_events();
  std::mt19937 random(1);
  size_t refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::string> events = sound;
    for (int count = 1 + round % 3; count > 0; --count) {
      std::string& event = events[random() % events.size()];
      event[random() % event.size()] = static_cast<char>(round % 2 == 0 ? random() : random() % 4 - 1);
    }
    try {
      decode_events(events);
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 300);
}

TEST_CASE("an event that fails its checksum is refused", "[binlog]") {
  CHECK_THAT(test::error_of([] { parse_event(sample_events()[3], true); }).message(),
             Catch::Contains("checksum"));
}

TEST_CASE("an unknown event is passed on unless it says that it can be ignored", "[binlog]") {
  Assembler assembler([](const MappedName&) { return false; });
  CHECK_FALSE(assembler.take({.type = EventType{99}, .flags = 0x80}));
  const std::optional<Committed> committed = assembler.take({.type = EventType{99}});
  CHECK((committed && !committed->events.empty()));
}

TEST_CASE("a statement stops a table only if its rows may have changed", "[binlog]") {
  constexpr uint64_t strict = 1 << 22, ansi_quotes = 4;
  for (const char* text : {"alter table t modify id bigint", "alter table t modify n numeric(20,4)",
                           "alter table t modify c text", "alter table t modify s set('w','x','y','z')",
                           "alter table t modify f bit(20)", "alter table T drop id, add id int",
                           "alter table t add v int references u (id) on delete set null",
                           "alter table t add if not exists n int not null",
                           "alter table t reorganize partition p into (partition q values less than (5))",
                           "alter table u rename column a to t", "drop temporary table t",
                           "drop table other.t /* t */", "rename user t to u"}) {
    INFO(text);
    CHECK(is_followed(text));
  }
  for (const char* text : {"alter table t modify id smallint",
                           "alter table t modify id int unsigned",
                           "alter table t modify id int auto_increment",
                           "alter table t modify n decimal(12,1)",
                           "alter table t modify w decimal(41,2)",
                           "alter table t modify t time(3)",
                           "alter table t modify s set('y','x')",
                           "alter table t modify e enum('A','b')",
                           "alter table t modify b binary(3)",
                           "alter table t modify c char(2) charset latin1",
                           "alter table t modify c blob",
                           "alter table t add v timestamp",
                           "alter table t add v serial",
                           "alter table t add v new_type",
                           "alter ignore table t add unique (n)",
                           "alter table u rename as d.t",
                           "set statement a = (1), b = 2 for drop table if exists u, `t`",
                           "/*!40000 drop schema if exists d*/",
                           "create or replace table t (id int)",
                           "alter table t wait 5 discard tablespace",
                           "alter table t reorganize partition p into (partition q values in (5))"}) {
    INFO(text);
    CHECK_FALSE(is_followed(text));
  }
  CHECK(is_followed("alter table t modify n decimal(12,2) not null", strict));
  CHECK_FALSE(is_followed("drop table \"t\"", ansi_quotes));
}

}  // namespace
}  // namespace inlet::mysql::binlog
