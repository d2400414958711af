#include <catch2/catch.hpp>

#include "columns/pack.h"
#include "support.h"

using namespace inlet;
using test::column_of;
using test::json_of;

namespace {
const Type nested = Type::structure(
    {{"a", Type::list(TypeId::string)}, {"m", Type::map(TypeId::int32, Type::decimal(38, 1))}});
}

TEST_CASE("nested rows are copied whole") {
  const Column from = column_of(nested, R"([{"a":["x",null]}, null, {"a":[],"m":{"1":2.5}}])");
  Column to(nested);
  to.append_rows(from, std::vector<uint32_t>{2, 1});
  to.append_range(from, 0, 1);
  CHECK(json_of(to) == R"([{"a":[],"m":{"1":2.5}},null,{"a":["x",null],"m":null}])");
}

TEST_CASE("packed columns come back whole, or are refused") {
  const Column from = column_of(nested, R"([{"a":["x",null]}, null, {"a":[],"m":{"1":2.5}}])");
  Buffer packed;
  pack(from, packed);
  const auto unpacked = [](std::string_view bytes) {
    Column column(nested);
    unpack(bytes, column);
    return json_of(column);
  };
  CHECK(unpacked(packed.view()) == json_of(from));
  for (size_t size = 0; size < packed.size(); ++size)
    CHECK_THROWS_AS(unpacked(packed.view().substr(0, size)), Error);
  // The counts of rows, bytes and NULLs, and the row that is NULL.
  for (const size_t at : {0, 8, 16, 24}) {
    std::string wrong(packed.view());
    wrong[at] = 4;
    CHECK_THROWS_AS(unpacked(wrong), Error);
  }
}

TEST_CASE("truncating forgets NULLs and unfinished values") {
  Column column(TypeId::string);
  column.append_nulls(130);
  column.data().append("half");
  column.truncate(65);
  column.append_bytes("x");
  CHECK(column.null_count() == 65);
  CHECK_FALSE(column.is_null(65));
  CHECK(column.bytes(65) == "x");
  column.clear();
  CHECK(column.null_count() == 0);
}

TEST_CASE("validity is given from any row on, also past the last NULL") {
  Column column(TypeId::int8);
  column.extend<int8_t>(300);
  for (const size_t row : {0, 63, 64, 130}) column.set_null(row);
  CHECK(~column.validity_from(0) == (uint64_t{1} << 63 | 1));
  CHECK(~column.validity_from(62) == 0b110);
  CHECK(~column.validity_from(129) == 0b10);
  CHECK(~column.validity_from(200) == 0);
}

TEST_CASE("clashing names get numbers that are not in use") {
  CHECK(distinct_names({"id", "Id", "id_2", ""}) == std::vector<std::string>{"id", "Id_3", "id_2", "_c3"});
}
