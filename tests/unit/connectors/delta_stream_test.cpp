#include <atomic>
#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <thread>

#include "base/ids.h"
#include "delta/maintenance.h"
#include "delta_support.h"

// What a table that follows a stream of changes needs of its sink.
namespace inlet::test {
namespace {

struct StreamChange {
  int id;
  Json value;
  Json start = {};
  bool deleted = false;
};

LoadSpec streamed(const std::vector<StreamChange>& changes, bool with_vectors = true) {
  Json rows = Json::array();
  for (const auto& [id, value, start, deleted] : changes) {
    rows.push(Json::object({{"id", id},
                            {"v", value},
                            {"from", start},
                            {"sequence", rows.items().size()},
                            {"deleted", deleted}}));
  }
  return {.rows = rows.dump(),
          .position = 1,
          .schema = {{"id", TypeId::int64}, {"v", TypeId::int64}},
          .options = {{"delta.enableDeletionVectors", with_vectors ? "true" : "false"}},
          .merge = Merge{{"id"}}};
}

LoadSpec versioned(const std::vector<StreamChange>& changes, TypeId start_type = TypeId::int64) {
  LoadSpec spec = streamed(changes);
  spec.schema.push_back({"from", start_type});
  spec.merge->history = HistoryColumns{"from", "to"};
  spec.merge->keeps_every_version = true;
  return spec;
}

/// Each as "id v from to".
std::vector<std::string> versions_in(const TestTable& table) {
  std::vector<std::string> versions;
  for (const std::string& text : table.rows()) {
    const Json row = Json::parse(text);
    versions.push_back(
        fmt::format("{} {} {} {}", row["id"].text(), row["v"].text(), row["from"].text(), row["to"].text()));
  }
  return versions;
}

std::map<int, int64_t> values_in(const TestTable& table) {
  std::map<int, int64_t> values;
  for (const std::string& text : table.rows()) {
    const Json row = Json::parse(text);
    REQUIRE(values.emplace(row["id"].as_int(), row["v"].as_int()).second);
  }
  return values;
}

/// Returns the warnings.
std::vector<std::string> compact_now(const std::shared_ptr<Storage>& storage) {
  TestLoad load;
  open_delta_sink(storage, {}, load.cancel)->compact(load.context);
  return load.findings.report();
}

std::vector<delta::FileAction> files_in(const TestTable& table, bool with_removes = false) {
  std::vector<delta::FileAction> files;
  const auto take = [&](const delta::FileAction& file) {
    files.push_back(file);
    return true;
  };
  delta::Snapshot::load(table.storage, table.cancel)->for_each_file(take, with_removes);
  return files;
}

TEST_CASE("changes that give their start make a version each, in the order of the log") {
  using Versions = std::vector<std::string>;
  const TestTable table;
  table.load(versioned({{1, 1}, {2, 1, 10}, {2, 2, 11}, {3, 1, 10}, {4, 1, 10}}));
  table.load(versioned({{1, 1, 20},
                        {1, 2, 21},
                        {1, 3, 21},
                        {1, {}, 22, true},
                        {1, 3, 23},
                        {2, {}, 20, true},
                        {2, 2, 20},
                        {3, 2, 9},
                        {4, {}, 20, true},
                        {5, 1, 20},
                        {5, {}, 20, true}}));
  CHECK(versions_in(table) == Versions{"1 1  21", "1 3 21 22", "1 3 23 ", "2 1 10 11", "2 2 11 ", "3 1 10 10",
                                       "3 2 9 ", "4 1 10 20"});
}

TEST_CASE("a truncation ends every current version") {
  const bool keeps_every_version = GENERATE(false, true);
  const TestTable table;
  const auto load = [&](const std::vector<StreamChange>& changes, int64_t second, bool ends_all) {
    LoadSpec spec = versioned(changes, TypeId::timestamp);
    spec.merge->keeps_every_version = keeps_every_version;
    if (!keeps_every_version) spec.schema.pop_back();
    spec.merge->time_micros = second * 1'000'000;
    spec.merge->ends_all = ends_all;
    table.load(spec);
  };
  const auto at = [](int second) { return fmt::format("1970-01-01 00:00:0{}Z", second); };
  load({{1, 1, at(1)}, {2, 1, at(1)}}, 1, false);
  load({{2, 1, at(2)}}, 2, true);
  load({}, 3, true);
  CHECK(versions_in(table) == std::vector{"1 1 " + at(1) + " " + at(2), "2 1 " + at(1) + " " + at(2),
                                          "2 1 " + at(2) + " " + at(3)});
}

TEST_CASE("progress is kept outside the log, for one table") {
  const TestTable table;
  const auto save = [&](int progress) {
    const std::unique_ptr<Sink> sink = open_delta_sink(table.storage, {}, table.cancel);
    sink->inspect(digest("a"));
    return sink->save_progress(progress);
  };
  CHECK_FALSE(save(1));
  table.load(streamed({{1, 1}}));
  CHECK(table.inspect().progress.is_null());
  CHECK((save(2) && save(3)));
  CHECK(table.version() == 0);
  CHECK(table.inspect().progress == Json(3));
  CHECK(table.inspect("b").progress.is_null());
  table.remove_all("_delta_log");
  table.load(streamed({{1, 1}}));
  CHECK(table.inspect().progress.is_null());
}

TEST_CASE("a compaction and a merge that overlap both commit") {
  const bool with_vectors = GENERATE(true, false);
  const TestTable table;
  std::map<int, int64_t> expected;
  const auto fill = [&](int first) {
    for (int id = first; id < first + 24; id += 3) {
      table.load(streamed({{id, 0}, {id + 1, 0}, {id + 2, 0}}, with_vectors));
      expected.insert({{id, 0}, {id + 1, 0}, {id + 2, 0}});
    }
  };
  fill(0);
  PendingLoad pending(table.storage, streamed({{4, 1}}, with_vectors));
  CHECK(compact_now(table.storage).empty());
  CHECK(files_in(table).size() == 1);
  REQUIRE(pending.commit() == CommitOutcome::committed);
  expected[4] = 1;

  fill(100);
  const auto storage = std::make_shared<HookedStorage>(table.storage);
  bool has_merged = false;
  storage->hook = [&](std::string_view operation, std::string_view path) {
    if (operation != "publish" || !path.starts_with("part-") || std::exchange(has_merged, true)) return;
    table.load(streamed({{2, 2}, {5, 2}, {103, 2}, {104, 2}, {105, 2}, {123, {}, {}, true}}, with_vectors));
  };
  CHECK(compact_now(storage).empty());
  for (const int id : {2, 5, 103, 104, 105}) expected[id] = 2;
  expected.erase(123);
  CHECK(has_merged);
  CHECK(files_in(table).size() < 8);
  CHECK(values_in(table) == expected);
  CHECK(table.files("_inlet", "load-").empty());
}

TEST_CASE("files stay few while merges and compactions run side by side") {
  const bool with_vectors = GENERATE(true, false);
  const TestTable table;
  std::mt19937 random(with_vectors ? 1 : 2);
  std::map<int, int64_t> expected;
  std::atomic<size_t> warnings = 0;
  std::jthread compactor([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) warnings += compact_now(table.storage).size();
  });
  for (int round = 0; round < 40; ++round) {
    std::vector<StreamChange> changes;
    for (int i = 0; i < 20; ++i) {
      const int id = (i < 3 ? static_cast<int>(random() % (round + 1)) : round) * 20 + i;
      changes.push_back({id, round, {}, i == 0});
      expected[id] = round;
      if (i == 0) expected.erase(id);
    }
    table.load(streamed(changes, with_vectors));
  }
  compactor = {};
  CHECK(compact_now(table.storage).empty());
  CHECK(warnings == 0);
  CHECK(files_in(table).size() < 8);
  CHECK(values_in(table) == expected);
  CHECK(table.inspect().gap.empty());
}

TEST_CASE("compaction drops many deleted rows and expired files, unless it is turned off") {
  const TestTable table;
  std::vector<StreamChange> changes;
  changes.reserve(12'000);
  for (int id = 0; id < 12'000; ++id) changes.push_back({id, 0});
  table.load(streamed(changes));
  changes.resize(10'000);
  table.load(streamed(changes));
  Options properties = {{"delta.deletedFileRetentionDuration", "interval 0 seconds"},
                        {"delta.autoOptimize.autoCompact", "false"}};
  table.set_properties(properties);
  CHECK(compact_now(table.storage).empty());
  CHECK(table.version() == 2);
  properties["delta.autoOptimize.autoCompact"] = "true";
  table.set_properties(properties);
  CHECK(compact_now(table.storage).empty());
  CHECK(table.count_data_files() == 2);
  CHECK(table.files("", "deletion_vector").empty());
  CHECK(table.rows().size() == 12'000);
}

TEST_CASE("a checkpoint keeps every removed file from vacuum with few tombstones") {
  const TestTable table;
  for (int id = 0; id < 30; id += 10)
    table.load(streamed({{id, 0}, {id + 1, 0}, {id + 2, 0}, {id + 3, 0}, {id + 4, 0}}));
  for (int id = 0; id < 4; ++id) table.load(streamed({{id, 1}, {id + 10, 1}, {id + 20, 1}}));
  const auto last_uses = [&] {
    std::map<std::string, int64_t> times;
    for (const delta::FileAction& file : files_in(table, true)) {
      for (const std::string& name : {file.path, file.deletion_vector["pathOrInlineDv"].text()})
        times[name] = std::max(times[name], file.is_remove && !name.empty() ? file.time : INT64_MAX);
    }
    return times;
  };
  const auto before = last_uses();
  const size_t actions = files_in(table, true).size();
  table.cut_history();
  CHECK(last_uses() == before);
  CHECK(files_in(table, true).size() < actions);
  CHECK(values_in(table).size() == 15);
}

}  // namespace
}  // namespace inlet::test
