#include "connectors/postgres/changes/pgoutput.h"

#include <catch2/catch.hpp>

namespace inlet::postgres {
namespace {

using namespace std::string_literals;

std::string in_log_data(const std::string& message) { return 'w' + std::string(24, '\1') + message; }

std::string logged_update() {
  return in_log_data("U\0\0\x40\0"s + "K\0\2b\0\0\0\1An"s + "N\0\2t\0\0\0\2xyu"s);
}

std::vector<std::string> logged_messages() {
  return {logged_update(),
          'k' + std::string(17, '\1'),
          in_log_data('B' + std::string(20, '\1')),
          in_log_data('C' + std::string(25, '\1')),
          in_log_data("R\0\0\x40\0public\0t\0d\0\1\1id\0\0\0\0\x17\xff\xff\xff\xff"s),
          in_log_data("I\0\0\x40\0N\0\1n"s),
          in_log_data("D\0\0\x40\0O\0\1b\0\0\0\0"s),
          in_log_data("T\0\0\0\2\0\0\0\x40\0\0\0\x40\1"s)};
}

/// From memory of its exact size, so that a sanitizer sees a read past its end.
bool parses_as_log(std::string_view bytes) {
  const std::vector<char> exact(bytes.begin(), bytes.end());
  try {
    LogMessage message;
    parse_log_message({exact.data(), exact.size()}, message);
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST_CASE("an update has its old key, and tells unchanged values from NULL", "[pgoutput]") {
  const std::string bytes = logged_update();
  LogMessage message;
  parse_log_message(bytes, message);
  CHECK(message.kind == LogMessage::Kind::update);
  CHECK(message.table == 0x4000);
  REQUIRE(message.has_old_row);
  CHECK(message.old_row.at(0).bytes == "A");
  CHECK(message.old_row.at(1).form == TupleValue::Form::null);
  CHECK(message.new_row.at(0).bytes == "xy");
  CHECK(message.new_row.at(1).form == TupleValue::Form::unchanged);
}

TEST_CASE("a log message that is cut, too long or of an unknown kind is refused", "[pgoutput]") {
  for (const std::string& bytes : logged_messages()) {
    CHECK(parses_as_log(bytes));
    CHECK_FALSE(parses_as_log(bytes + '\0'));
    for (size_t size = 0; size < bytes.size(); ++size) CHECK_FALSE(parses_as_log(bytes.substr(0, size)));
  }
  CHECK_FALSE(parses_as_log(in_log_data("S\0\0\0\1\1"s)));
  CHECK_FALSE(parses_as_log(in_log_data("T\xff\xff\xff\xff\0"s)));
  CHECK_FALSE(parses_as_log(in_log_data("I\0\0\x40\0N\0\1b\xff\xff\xff\xff"s)));
}

TEST_CASE("log positions sort as their text does", "[pgoutput]") {
  CHECK(format_lsn(parse_lsn("A/1b")) == "0000000A/0000001B");
  CHECK(format_lsn(parse_lsn("9/FFFFFFFF")) < format_lsn(parse_lsn("10/0")));
  for (const char* text : {"", "1", "1/", "1/2/3", "100000000/0", "-1/0"})
    CHECK_THROWS_AS(parse_lsn(text), Error);
}

}  // namespace
}  // namespace inlet::postgres
