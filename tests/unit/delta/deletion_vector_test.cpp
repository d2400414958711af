#include <catch2/catch.hpp>

#include "base/text.h"
#include "delta/data_reader.h"
#include "delta/deletion_vector.h"
#include "delta/evolution.h"
#include "delta/z85.h"
#include "formats/parquet/writer.h"
#include "support.h"

namespace inlet::delta {
namespace {

std::string from_hex(std::string_view spaced) { return percent_decode("%" + replace_all(spaced, " ", "%")); }

/// Rows 0 and 9.
const std::string bitmap = from_hex("3a 30 00 00 01 00 00 00 00 00 01 00 10 00 00 00 00 00 09 00");
const std::string portable = from_hex("d1 d3 39 64 01 00 00 00 00 00 00 00 00 00 00 00") + bitmap;
const std::string native = from_hex("64 39 d3 d0 00 00 00 01 00 00 00 14") + bitmap;

Json descriptor(const std::string& kind, const std::string& name, size_t size) {
  return Json::object(
      {{"storageType", kind}, {"pathOrInlineDv", name}, {"sizeInBytes", size}, {"cardinality", 2}});
}

TEST_CASE("deletion vectors are read from every kind of storage, and checked") {
  const test::TempFolder folder;
  const std::shared_ptr<Storage> storage = open_storage(folder.path());
  const std::string path = "ab/deletion_vector_61d16c75-6994-46b7-a15b-8b538852e50e.bin";
  const std::string file = from_hex("01 00 00 00 24") + portable + from_hex("2a 67 18 46");
  storage->put(path, file, IfExists::keep);
  Json stored = descriptor("u", "abvBn[lx{q8@P<9BNH/isA", 36).set("offset", 1);
  for (const Json& each :
       {stored, descriptor("p", "file://" + storage->location_of(path), 36).set("offset", 1),
        descriptor("i", encode_z85(portable), 36), descriptor("i", encode_z85(native), 32)}) {
    const DeletionVector vector = DeletionVector::fetch(*storage, each);
    for (const uint64_t row : {0ULL, 1ULL, 9ULL, 1ULL << 32})
      CHECK(vector.contains(row) == (row == 0 || row == 9));
  }

  for (const char* key : {"cardinality", "sizeInBytes", "offset"}) {
    for (const int64_t wrong : {int64_t{-1}, int64_t{3}, INT64_MAX}) {
      CHECK_THROWS_AS(DeletionVector::fetch(*storage, Json(stored).set(key, wrong)), Error);
    }
  }
  storage->put(path, replace_all(file, "\x09", "\x08"), IfExists::replace);
  CHECK_THROWS_WITH(DeletionVector::fetch(*storage, stored), Catch::Contains("checksum"));
}

TEST_CASE("a deletion vector counts rows across row groups") {
  const test::TempFolder folder;
  const std::shared_ptr<Storage> storage = open_storage(folder.path());
  const TableSchema schema(evolve_for_append({}, {{"n", TypeId::int8}}, {}));
  const std::unique_ptr<WriteFile> file = storage->create("rows");
  parquet::Writer writer(*file, schema.physical, {});
  writer.write(test::batch_of(schema.logical, "[{},{},{},{},{},{},{},{}]"));
  writer.end_row_group();
  writer.write(test::batch_of(schema.logical, R"([{"n":8},{"n":9},{"n":10}])"));
  writer.finish();
  file->publish(IfExists::keep);

  test::TestLoad load;
  const FileAction add{.path = "rows", .deletion_vector = descriptor("i", encode_z85(portable), 36)};
  const auto read = [&](std::optional<size_t> group) {
    return test::rows_of(*read_data_file(*storage, schema, add, group, load.context), schema.logical);
  };
  CHECK(read(1) == std::vector<std::string>{R"({"n":8})", R"({"n":10})"});
  CHECK(read(std::nullopt).size() == 9);
}

TEST_CASE("a bitmap that the library would trust wrongly is an error") {
  const std::string head = portable.substr(0, portable.size() - bitmap.size());
  const std::string run = from_hex("3b 30 00 00 01 00 00 02 00 01 00");
  CHECK(DeletionVector::parse(head + run + from_hex("fd ff 02 00")).list(65'530, 10) ==
        std::vector<uint32_t>{3, 4, 5});
  const std::string bits = from_hex("3a 30 00 00 01 00 00 00 00 00 00 10 10 00 00 00");
  for (const std::string& wrong :
       {bitmap.substr(0, 16) + from_hex("09 00 00 00"), run + from_hex("fe ff 02 00"),
        run + from_hex("00 00 03 00"), bits + std::string(8192, '\xff')}) {
    CHECK_THROWS_WITH(DeletionVector::parse(head + wrong), Catch::Contains("a bitmap is malformed"));
  }
}

TEST_CASE("a deletion vector that is cut short is an error") {
  for (const std::string& data : {portable, native}) {
    for (size_t size = 0; size < data.size(); ++size) {
      CHECK_THROWS_AS(DeletionVector::parse(data.substr(0, size)), Error);
    }
  }
}

}  // namespace
}  // namespace inlet::delta
