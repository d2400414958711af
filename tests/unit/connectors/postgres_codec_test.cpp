// The bytes here are what a PostgreSQL 15 server sent.
#include <catch2/catch.hpp>
#include <random>

#include "connectors/postgres/copy_decoder.h"
#include "connectors/postgres/errors.h"
#include "support.h"

using namespace inlet;
using namespace inlet::postgres;

namespace {

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

struct Decoded {
  std::string json;
  std::vector<Mishap> mishaps;
};

Decoded decode(const ColumnType& type, std::string_view hex) {
  Buffer field;
  field.push(__builtin_bswap32(hex.size() / 2));
  field.append(from_hex(hex));
  const char* cursor = field.data();
  Column column(type.type);
  Decoded decoded;
  decode_fields(type, {&cursor, 1}, cursor + field.size(), column, decoded.mishaps);
  decoded.json = test::json_of(column);
  return decoded;
}

std::string exactly(const ColumnType& type, std::string_view hex) {
  const Decoded decoded = decode(type, hex);
  CHECK(decoded.mishaps.empty());
  return decoded.json;
}

Mishap::Kind mishap_of(const ColumnType& type, std::string_view hex) {
  return decode(type, hex).mishaps.at(0).kind;
}

ColumnType decimal(int precision, int scale) { return {Wire::decimal, Type::decimal(precision, scale)}; }

const ColumnType date = {Wire::date, TypeId::date};
const ColumnType timestamp = {Wire::timestamp, TypeId::timestamp_ntz};
const ColumnType shorts = {Wire::int2, Type::list(TypeId::int16)};

const RowLayout layout = {
    {"id", "s", "d"}, {{Wire::int4, TypeId::int32}, {Wire::bytes, TypeId::string}, date}, {0}};
const std::vector<std::string> messages = {
    from_hex("5047434f50590aff0d0a000000000000000000000300000004000000010000000161000000040000227a"),
    from_hex("00030000000400000002ffffffff000000040065aeaa"),
    from_hex("0003000000040000000300000002c3a9000000047fffffff"), from_hex("ffff")};

Batch decode_copy(const RowLayout& row_layout, const std::vector<std::string>& sent, Findings& findings) {
  Batch batch;
  for (const ColumnType& type : row_layout.types) batch.columns.emplace_back(type.type);
  CopyDecoder decoder(row_layout, findings);
  for (const std::string& message : sent) {
    decoder.input().append(message);
    decoder.end_message();
  }
  decoder.flush(batch);
  return batch;
}

}  // namespace

TEST_CASE("a numeric becomes a decimal exactly or not at all") {
  CHECK(exactly(decimal(5, 2), "0000000000000002") == "[0.00]");
  CHECK(exactly(decimal(2, 1), "000200000000000100011388") == "[1.5]");
  CHECK(exactly(decimal(38, 30), "000200000000000100011388") == "[1.5" + std::string(29, '0') + "]");
  CHECK(exactly(decimal(8, 3), "0003000140000003000109291a7c") == "[-12345.678]");
  CHECK(exactly(decimal(5, 5), "0002ffff00000005000107d0") == "[0.00012]");
  CHECK(exactly(decimal(9, 0), "00010002000000000001") == "[100000000]");
  const std::string nines = "000a0009000000000063270f270f270f270f270f270f270f270f270f";
  CHECK(exactly(decimal(38, 0), nines) == "[" + std::string(38, '9') + "]");

  CHECK(mishap_of(decimal(38, 1), nines) == Mishap::Kind::too_many_digits);
  CHECK(mishap_of(decimal(18, 0), nines) == Mishap::Kind::too_many_digits);
  CHECK(mishap_of(decimal(8, 0), "00010002000000000001") == Mishap::Kind::too_many_digits);
  CHECK(mishap_of(decimal(8, 2), "0003000140000003000109291a7c") == Mishap::Kind::too_many_digits);
  for (const char* special : {"00000000c0000000", "00000000d0000020", "00000000f0000020"}) {
    CHECK(mishap_of(decimal(8, 3), special) == Mishap::Kind::not_a_number);
    CHECK(decode(decimal(8, 3), special).json == "[null]");
  }
}

TEST_CASE("a numeric whose modifier gives it no digits is text") {
  CHECK(builtin_type(1700, 4)->type == Type(TypeId::string));
}

TEST_CASE("an unbounded numeric becomes the server's text") {
  const auto text = [](std::string_view hex) { return value_text({Wire::numeric_text, {}}, from_hex(hex)); };
  CHECK(text("0000000000000000") == "0");
  CHECK(text("0000000000000002") == "0.00");
  CHECK(text("0003000140000003000109291a7c") == "-12345.678");
  CHECK(text("0002ffff00000005000107d0") == "0.00012");
  CHECK(text("0001000b00000000000a") == "1" + std::string(45, '0'));
  CHECK(text("00000000c0000000") == "NaN");
  CHECK(text("00000000d0000020") == "Infinity");
  CHECK(text("00000000f0000020") == "-Infinity");
}

TEST_CASE("dates are exact from year 1 to 9999, and only infinities are clamped") {
  CHECK(exactly(date, "ffffd533") == R"(["1970-01-01"])");
  CHECK(exactly(date, "fff4dbf9") == R"(["0001-01-01"])");
  CHECK(exactly(date, "002c95d3") == R"(["9999-12-31"])");
  CHECK(exactly(timestamp, "ffffffffffffffff") == R"(["1999-12-31 23:59:59.999999"])");
  CHECK(decode(date, "80000000").json == R"(["0001-01-01"])");
  CHECK(decode(timestamp, "7fffffffffffffff").json == R"(["9999-12-31 23:59:59.999999"])");
  CHECK(mishap_of(timestamp, "8000000000000000") == Mishap::Kind::infinite_date);
  CHECK(mishap_of(date, "002c95d4") == Mishap::Kind::far_date);
  CHECK(mishap_of(timestamp, "7fffff5bb3b29fff") == Mishap::Kind::far_date);
}

TEST_CASE("a far date keeps its text") {
  CHECK(value_text(date, from_hex("002c95d4")) == "10000-01-01");
  CHECK(value_text(date, from_hex("fff49d7b")) == "0044-03-15 BC");
  CHECK(value_text(date, from_hex("7fda970c")) == "5874897-12-31");
  CHECK(value_text(timestamp, from_hex("7fffff5bb3b29fff")) == "294276-12-31 23:59:59.999999");
  CHECK(value_text(timestamp, from_hex("fd0f7fbdaf1f8120")) == "4713-01-01 00:00:00.500000 BC");
}

TEST_CASE("an array is never flattened or shifted") {
  CHECK(exactly(shorts, "0000000100000001000000150000000200000001000000020001ffffffff") == "[[1,null]]");
  CHECK(exactly(shorts, "000000000000000000000015") == "[[]]");
  const std::string square =
      "00000002000000000000001500000002000000010000000200000001"
      "000000020001000000020002000000020003000000020004";
  const std::string from_zero = "0000000100000000000000150000000100000000000000020007";
  CHECK(mishap_of(shorts, square) == Mishap::Kind::array_shape);
  CHECK(mishap_of(shorts, from_zero) == Mishap::Kind::array_shape);
  CHECK(value_text(shorts, from_hex(square)) == "{{1,2},{3,4}}");
  CHECK(value_text(shorts, from_hex(from_zero)) == "[0:0]={7}");
}

TEST_CASE("a COPY's bad row is set aside whole") {
  std::vector<BadRow> bad;
  Findings findings({.set_aside = [&](const BadRow& row) {
    bad.push_back(row);
    return true;
  }});
  const Batch batch = decode_copy(layout, messages, findings);
  CHECK(test::json_of(batch.columns[1]) == R"(["a","é"])");
  CHECK(test::json_of(batch.columns[2]) == R"(["2024-03-01","9999-12-31"])");
  CHECK(findings.report().size() == 1);
  REQUIRE(bad.size() == 1);
  CHECK(bad[0].where == "row with id=2");
  CHECK(bad[0].raw == R"({"id":"2","s":null,"d":"20245-01-01"})");
}

TEST_CASE("damaged COPY data gives whole rows or an error") {
  const RowLayout nested = {{"a", "n"}, {shorts, decimal(8, 3)}};
  const std::vector<std::string> nested_messages = {
      messages[0].substr(0, 19) +
      from_hex("00020000001e0000000100000001000000150000000200000001000000020001ffffffff"
               "0000000e0003000140000003000109291a7c")};
  for (unsigned seed = 0; seed < 4000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> sent = seed % 2 == 0 ? messages : nested_messages;
    std::string& message = sent[random() % sent.size()];
    message[random() % message.size()] = static_cast<char>(random());
    if (seed % 5 == 0) message.resize(random() % message.size());
    Findings findings({.set_aside = [](const BadRow&) { return true; }});
    try {
      const Batch batch = decode_copy(seed % 2 == 0 ? layout : nested, sent, findings);
      REQUIRE(batch.columns.back().size() == batch.rows());
    } catch (const Error& error) {
      REQUIRE(error.kind() == ErrorKind::source);
    }
  }
}

TEST_CASE("a login is tried again unless the server has refused it") {
  CHECK(connect_error("server closed the connection unexpectedly", true).retryable());
  CHECK(connect_error("Connection refused", false).retryable());
  CHECK_FALSE(connect_error("FATAL:  password authentication failed for user \"me\"", true).retryable());
}
