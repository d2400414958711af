#include <algorithm>
#include <catch2/catch.hpp>
#include <map>
#include <mutex>
#include <random>
#include <set>

#include "delta_support.h"

namespace inlet::test {
namespace {

using Ids = std::vector<int>;
using Rows = std::vector<std::string>;

/// Upserts these ids, and deletes the negative ones.
LoadSpec merging(const Ids& values, const Options& options = {}) {
  Json rows = Json::array();
  for (const int value : values) {
    rows.push(
        Json::object({{"id", std::abs(value)}, {"sequence", rows.items().size()}, {"deleted", value < 0}}));
  }
  return {.rows = rows.dump(), .options = options, .merge = Merge{{"id"}}};
}

/// One change for each value of a key column `k`, given as a JSON list.
LoadSpec merging_keys(const Type& type, std::string_view keys, int value) {
  const Json list = Json::parse(keys);
  Json rows = Json::array();
  for (const Json& key : list.items())
    rows.push(Json::object({{"k", key}, {"id", value}, {"sequence", 0}, {"deleted", false}}));
  return {.rows = rows.dump(), .schema = {{"k", type}, {"id", TypeId::int64}}, .merge = Merge{{"k"}}};
}

size_t count_files_opened(const TestTable& table, const LoadSpec& spec) {
  const auto storage = std::make_shared<HookedStorage>(table.storage);
  std::mutex mutex;
  std::set<std::string> opened;
  storage->hook = [&](std::string_view operation, std::string_view path) {
    const std::scoped_lock lock(mutex);
    if (operation == "open" && path.find("part-") != std::string_view::npos) opened.emplace(path);
  };
  REQUIRE(PendingLoad(storage, spec).commit() == CommitOutcome::committed);
  return opened.size();
}

/// A table of `a`, `b`, `part` and `stamp` by the key (a, b), as plain maps.
class Model {
 public:
  Model(bool keeps_history, uint32_t seed) : keeps_history_(keeps_history), random_(seed) {}

  /// Makes random changes, and returns them out of order.
  std::string change(size_t count, int64_t time) {
    std::vector<Json> changes;
    std::map<std::string, Json> last;
    for (size_t sequence = 0; sequence < count; ++sequence) {
      Json row = Json::object({{"a", pick(150)}, {"b", text(2)}, {"part", text(2)}, {"stamp", text(2)}});
      row.set("sequence", sequence).set("deleted", random_() % 4 == 0);
      Json& held = last[row["a"].dump() + row["b"].dump()];
      if (held["stamp"].text() <= row["stamp"].text()) held = row;
      changes.push_back(row);
    }
    for (const auto& [key, row] : last) apply(key, row, time);
    std::shuffle(changes.begin(), changes.end(), random_);
    return Json::array(changes).dump();
  }

  Rows rows() const {
    Rows all = ended_;
    for (const auto& [key, row] : current_) all.push_back(row.dump());
    std::sort(all.begin(), all.end());
    return all;
  }

 private:
  Json pick(uint32_t limit) {
    const auto value = random_() % (limit + 1);
    return value == limit ? Json() : Json(value);
  }
  Json text(uint32_t limit) {
    const Json value = pick(limit);
    return value.is_null() ? value : Json("a start that is longer than a rank " + value.text());
  }

  void apply(const std::string& key, Json row, int64_t time) {
    const bool is_delete = row["deleted"].as_bool();
    const std::string now = fmt::format("1970-01-01 00:00:0{}Z", time);
    row.erase("sequence");
    row.erase("deleted");
    if (keeps_history_) row.set("from", now).set("to", {}).set("current", true);
    if (const auto old = current_.find(key); keeps_history_ && old != current_.end()) {
      if (!is_delete && old->second["part"] == row["part"]) return;
      ended_.push_back(old->second.set("to", now).set("current", false).dump());
    }
    current_[key] = row;
    if (is_delete) current_.erase(key);
  }

  bool keeps_history_;
  std::mt19937 random_;
  std::map<std::string, Json> current_;
  Rows ended_;
};

TEST_CASE("merges into Delta agree with a map") {
  const uint32_t mode = GENERATE(range(0U, 16U));
  CAPTURE(mode);
  const bool keeps_history = (mode & 1) != 0;
  LoadSpec spec{.schema = {{"a", TypeId::int32},
                           {"b", TypeId::string},
                           {"part", TypeId::string},
                           {"stamp", TypeId::string}},
                .options = {{"delta.enableDeletionVectors", (mode & 2) != 0 ? "true" : "false"},
                            {"mergeKeysInMemory", (mode & 4) != 0 ? "1" : "1000"}},
                .merge = Merge{.keys = {"a", "b"}, .order_by = {"stamp"}, .unversioned = {"stamp"}}};
  if ((mode & 8) != 0) spec.partition_by = {"part", "b"};
  if (keeps_history) spec.merge->history = HistoryColumns{"from", "to", "current"};
  const TestTable table;
  Model model(keeps_history, mode);
  int64_t time = 0;
  for (const size_t count : {300, 3, 700, 0, 40, 1, 200}) {
    spec.rows = model.change(count, ++time);
    spec.merge->time_micros = time * 1'000'000;
    table.load(spec);
    REQUIRE(table.rows() == model.rows());
  }
}

TEST_CASE("a merge finds a key of any type, in a column or in a partition") {
  const auto [type, keys] = GENERATE(table<Type, std::string>({
      {TypeId::boolean, "[true, false, null]"},
      {TypeId::int8, "[-128, 1, 127, null]"},
      {TypeId::int16, "[-32768, 257, null]"},
      {TypeId::int64, "[-9223372036854775808, 9223372036854775807, null]"},
      {TypeId::float32, R"([0.1, "NaN", "-Infinity", null])"},
      {TypeId::float64, R"([-0.1, 0, "NaN", null])"},
      {Type::decimal(9, 2), "[-0.01, 9999999.99, null]"},
      {Type::decimal(38, 0),
       R"(["-99999999999999999999999999999999999999", "99999999999999999999999999999999999999"])"},
      {TypeId::string, R"(["é", "0123456789abcdef-1", "0123456789abcdef-2", null])"},
      {TypeId::binary, R"(["", "a", null])"},
      {TypeId::date, R"(["0001-01-01", "9999-12-31", null])"},
      {TypeId::timestamp, R"(["1969-12-31 23:59:59.999999Z", "2024-07-07 07:07:07.123999Z", null])"},
      {TypeId::timestamp_ntz, R"(["9999-12-31 23:59:59.999999", null])"},
  }));
  const bool is_partitioned = GENERATE(false, true);
  CAPTURE(keys, is_partitioned);
  const TestTable table;
  const Json list = Json::parse(keys);
  // One file for each key, so that each is found by its own statistics.
  for (const int value : {1, 2}) {
    for (const Json& key : list.items()) {
      LoadSpec spec = merging_keys(type, Json::array({key}).dump(), value);
      if (is_partitioned && type.id != TypeId::binary) spec.partition_by = {"k"};
      table.load(spec);
    }
  }
  CHECK(table.read_ids() == Ids(list.items().size(), 2));
}

TEST_CASE("keys that Delta cannot tell apart are one key") {
  const TestTable zeros;
  zeros.load(merging_keys(TypeId::float64, "[0.0]", 1));
  zeros.load(merging_keys(TypeId::float64, "[-0.0]", 2));
  CHECK(zeros.read_ids() == Ids{2});

  const TestTable table;
  LoadSpec spec = merging_keys(TypeId::string, "[null]", 1);
  spec.partition_by = {"k"};
  table.load(spec);
  CHECK(PendingLoad(table.storage, merging_keys(TypeId::string, R"([""])", 2)).commit() ==
        CommitOutcome::committed);
  CHECK(table.read_ids() == Ids{2});
}

TEST_CASE("a merge opens only the files that may hold a key, and replaces only those that do") {
  const TestTable table;
  for (const int first : {10, 20, 30, 40}) table.load({ids({first, first + 5})});
  CHECK(count_files_opened(table, merging({-10, 41, 27})) == 2);
  CHECK(table.actions(table.version(), "remove").size() == 1);
  CHECK(table.read_ids() == Ids{15, 20, 25, 27, 30, 35, 40, 41, 45});

  const TestTable parts;
  LoadSpec spec = merging_keys(TypeId::string, R"(["a", "b", "c", null])", 1);
  spec.partition_by = {"k"};
  parts.load(spec);
  CHECK(count_files_opened(parts, merging_keys(TypeId::string, R"(["b", "d"])", 2)) == 1);
}

TEST_CASE("deletion vectors add up, until a file has no row left") {
  const TestTable table;
  table.load(merging({1, 2, 3}, {{"delta.enableDeletionVectors", "true"}}));
  table.load(merging({-1}));
  table.load(merging({-1, -2}));
  const Json add = table.actions(2, "add").at(0);
  CHECK(add["deletionVector"]["cardinality"] == Json(2));
  CHECK(Json::parse(add["stats"].text())["tightBounds"] == Json(false));
  CHECK(table.actions(2, "remove").at(0)["deletionVector"] ==
        table.actions(1, "add").at(0)["deletionVector"]);
  CHECK(table.read_ids() == Ids{3});
  table.load(merging({-3}));
  CHECK(table.actions(3, "add").empty());
  CHECK(table.count_data_files() == 1);
  CHECK_FALSE(table.inspect().has_rows);
}

TEST_CASE("a merge passes another writer only if their rows cannot meet") {
  const auto [rival, passes] = GENERATE(table<LoadSpec, bool>({{{ids({100})}, true},
                                                               {merging({-20, 21}), true},
                                                               {{ids({5})}, false},
                                                               {merging({5}), false},
                                                               {merging({-2}), false}}));
  const Options options = {{"delta.enableDeletionVectors", GENERATE("false", "true")},
                           {"delta.enableChangeDataFeed", "true"}};
  CAPTURE(rival.rows);
  const TestTable table;
  table.load({.rows = ids({1, 2}), .options = options});
  table.load({ids({20})});
  auto pending = std::make_unique<PendingLoad>(table.storage, merging({-1, 5}));
  LoadSpec other = rival;
  other.task = "b";
  table.load(other);
  const Rows before = table.files("");
  CHECK(pending->commit() == (passes ? CommitOutcome::committed : CommitOutcome::conflict));
  pending.reset();
  if (!passes) CHECK(table.files("") == before);
  const Ids found = table.read_ids();
  CHECK(std::ranges::count(found, 1) == (passes ? 0 : 1));
}

TEST_CASE("a merge starts again if a file that it needs was compacted, or even vacuumed") {
  const TestTable table;
  table.load({ids({1, 2})});
  PendingLoad pending(table.storage, merging({1}));
  const std::string path = table.actions(0, "add").at(0)["path"].text();
  table.storage->put("compacted.parquet", table.storage->open(path)->read_all(), IfExists::keep);
  table.commit(fmt::format(R"({{"remove":{{"path":"{}","dataChange":false}}}})"
                           "\n"
                           R"({{"add":{{"path":"compacted.parquet","size":1,"dataChange":false}}}})",
                           path));
  if (GENERATE(false, true)) table.storage->remove(path);
  CHECK(pending.commit() == CommitOutcome::conflict);
  CHECK(table.read_ids() == Ids{1, 2});
}

TEST_CASE("two merges that create one table do not both add a key") {
  const TestTable table;
  LoadSpec spec = merging({1});
  PendingLoad pending(table.storage, spec);
  spec.task = "b";
  table.load(spec);
  CHECK(pending.commit() == CommitOutcome::conflict);
}

TEST_CASE("a merge with an overwrite starts from an empty table") {
  const TestTable table;
  table.load({ids({1, 2})});
  LoadSpec spec = merging({2, 3, 3, 4, -4});
  spec.overwrite = true;
  table.load(spec);
  CHECK(table.read_ids() == Ids{2, 3});
  CHECK(table.actions(1, "commitInfo").at(0)["operationParameters"]["mode"].text() == "Overwrite");
}

TEST_CASE("a nested column cannot be the key of a merge") {
  const TestTable table;
  const Error error = error_of([&] { table.load(merging_keys(Type::list(TypeId::int32), "[[1]]", 1)); });
  CHECK(error.message() == "the key column 'k' has the nested type array<integer>");
}

}  // namespace
}  // namespace inlet::test
