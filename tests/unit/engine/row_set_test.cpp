#include "engine/row_set.h"

#include <rapidcheck.h>

#include <catch2/catch.hpp>
#include <set>

#include "engine/row_hasher.h"
#include "support.h"

using namespace inlet;

TEST_CASE("a row set that spills behaves as a multiset") {
  const auto property = [] {
    const auto hashes =
        rc::gen::scale(8.0, rc::gen::container<std::vector<uint64_t>>(rc::gen::inRange<uint64_t>(0, 12)));
    RowSetBuilder builder(50);
    std::multiset<uint64_t> expected;
    for (const uint64_t value : *hashes) {
      builder.add(std::vector<RowHash>{{value % 3, value}});
      expected.insert(value);
    }
    const auto file = builder.finish();
    RC_ASSERT(count_repeats(file.get()) ==
              expected.size() - std::set(expected.begin(), expected.end()).size());
    RowSet set(file.get());
    for (const uint64_t value : *hashes)
      RC_ASSERT(set.take({value % 3, value}) == !expected.extract(value).empty());
  };
  CHECK(rc::check(property));
}

TEST_CASE("the hash of a row never changes") {
  const Schema schema = {{"a", TypeId::int32}, {"b", Type::list(TypeId::string)}};
  const Batch batch = test::batch_of(schema, R"([{"a":1,"b":["x",null]}])");
  const auto hasher = RowHasher::over(schema, identifying_columns(schema, {}, "a"));
  using std::string_view_literals::operator""sv;
  CHECK(hasher->hash(batch, std::vector<uint32_t>{0})[0] ==
        hash_bytes("\0\1\0\0\0\0\2\0\0\0\0\1\0\0\0x\1"sv));
}
