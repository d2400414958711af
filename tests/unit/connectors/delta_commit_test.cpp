#include <catch2/catch.hpp>

#include "base/ids.h"
#include "base/parallel.h"
#include "delta_support.h"

namespace inlet::test {
namespace {

using Ids = std::vector<int>;

bool is_commit(std::string_view path) { return path.starts_with("_delta_log/0") && path.ends_with(".json"); }

[[noreturn]] void fail_storage() { throw Error(ErrorKind::io, "injected fault"); }

/// Runs `action` just before the storage's first attempt to publish a commit.
std::shared_ptr<HookedStorage> racing(const TestTable& table, const std::function<void()>& action) {
  const auto storage = std::make_shared<HookedStorage>(table.storage);
  storage->hook = [action, done = false](std::string_view operation, std::string_view path) mutable {
    if (operation == "publish" && is_commit(path) && !std::exchange(done, true)) action();
  };
  return storage;
}

/// Stages a load and then cuts it off from the storage, as a kill would.
void stage_and_kill(const TestTable& table, const LoadSpec& spec, std::string_view at_operation) {
  const auto storage = std::make_shared<HookedStorage>(table.storage);
  storage->hook = [at_operation, dead = false](std::string_view operation, std::string_view path) mutable {
    dead |= operation == at_operation && is_commit(path);
    if (dead) fail_storage();
  };
  REQUIRE(PendingLoad(storage, spec).commit() == CommitOutcome::unknown);
}

TEST_CASE("a Delta position comes back as it was committed") {
  const TestTable table;
  CHECK_FALSE(table.inspect().exists);
  table.load({.position = Json::parse(R"({"high":"7"})"), .attachment = "tied rows"});
  const DestinationState state = table.inspect();
  CHECK(state.exists);
  CHECK_FALSE(state.has_rows);
  CHECK(state.position->state.dump() == R"({"high":"7"})");
  CHECK(state.position->attachment->read_all() == "tied rows");
  CHECK_FALSE(table.inspect("b").position);

  table.load({.rows = ids({1})});
  CHECK(table.inspect().has_rows);
  CHECK(table.inspect().position->state == state.position->state);

  table.load({.position = 1, .task = "b", .schema = {}});
  const std::unique_ptr<Sink> sink = open_delta_sink(table.storage, {}, table.cancel);
  sink->inspect(digest("a"));
  CHECK(sink->fetch_other_tasks() == std::vector<std::string>{"b"});
}

TEST_CASE("tidying a Delta table finishes a killed commit, and spares a load that is running") {
  const TestTable table;
  table.load({ids({1}), 1});
  stage_and_kill(table, {ids({2}), 2}, "published");
  PendingLoad running(table.storage, {ids({3}), 3});
  REQUIRE(table.files("_inlet", "load-").size() == 2);
  const std::unique_ptr<Sink> sink = open_delta_sink(table.storage, {}, table.cancel);
  sink->inspect(digest("a"));
  sink->tidy();
  CHECK(table.files("_inlet", "load-").size() == 1);
  CHECK(running.commit() == CommitOutcome::committed);
  CHECK(table.read_ids() == Ids{1, 2, 3});
}

TEST_CASE("a Delta load that loses takes its annexes away, but for those that the winner has too") {
  const TestTable table;
  table.load({.position = 0});
  PendingLoad winner(table.storage, {.position = 1, .attachment = "x"});
  const Annex repeated{.name = "both", .content = winner.content.position->attachment, .is_repeated = true};
  winner.content.annexes = {repeated};
  {
    const auto storage = racing(table, [&] { REQUIRE(winner.commit() == CommitOutcome::committed); });
    PendingLoad loser(storage, {.position = 2});
    loser.content.annexes = {repeated, {"own", repeated.content}};
    CHECK(loser.commit() == CommitOutcome::conflict);
  }
  CHECK(table.files("_inlet", "annexes/own").empty());
  CHECK(table.files("_inlet", "annexes/both").size() == 1);
}

TEST_CASE("old Delta position files are pruned") {
  const TestTable table;
  for (int i = 1; i <= 12; ++i) table.load({.position = i, .attachment = "x"});
  CHECK(table.files("_inlet", ".json").size() == 6);
  CHECK(table.files("_inlet").size() == 12);
  CHECK(table.inspect().position->state == Json(12));
}

TEST_CASE("two runs of one task never both commit to a Delta table") {
  const TestTable table;
  const bool exists = GENERATE(false, true);
  if (exists) table.load({.position = 0});
  const auto storage = racing(table, [&] { table.load({ids({1}), 1}); });
  CHECK(PendingLoad(storage, {.rows = ids({1}), .position = 2, .rejected = "{}\n"}).commit() ==
        CommitOutcome::conflict);
  CHECK(table.read_ids() == Ids{1});
  CHECK(table.inspect().position->state == Json(1));
  CHECK(table.count_data_files() == 1);
  CHECK(table.files("_inlet/rejected").empty());
}

TEST_CASE("appends of different tasks pass each other, even in creating the table or a column") {
  const TestTable table;
  const bool exists = GENERATE(false, true);
  if (exists) table.load({.schema = {{"old", TypeId::string}}});
  const auto storage = racing(table, [&] { table.load({ids({1}), 1, "b"}); });
  CHECK(PendingLoad(storage, {ids({2}), 2}).commit() == CommitOutcome::committed);
  CHECK(table.read_ids() == Ids{1, 2});
  CHECK(table.actions(table.version(), "metaData").empty());
  CHECK(table.inspect().gap.empty());
  CHECK(table.inspect().position->state == Json(2));
  CHECK(table.inspect("b").position->state == Json(1));
}

TEST_CASE("many Delta writers at once lose nothing") {
  const TestTable table;
  run_in_parallel(4, [&](size_t worker) {
    for (int i = 0; i < 8; ++i)
      table.load({ids({static_cast<int>(worker) * 8 + i}), i, std::to_string(worker)});
  });
  const Ids found = table.read_ids();
  CHECK(found.size() == 32);
  CHECK(std::adjacent_find(found.begin(), found.end()) == found.end());
  CHECK(table.version() == 31);
}

TEST_CASE("a Delta load conflicts with a change that it relied on") {
  const TestTable table;
  table.load({ids({1}), 1});
  LoadSpec spec{ids({2}), 2};
  std::function<void()> change;
  SECTION("another column") {
    change = [&] { table.load({.task = "b", .schema = {{"more", TypeId::date}}}); };
  }
  SECTION("a property") {
    change = [&] { table.set_properties({{"delta.constraints.positive", "id > 5"}}); };
  }
  SECTION("the protocol") {
    change = [&] { table.commit(R"({"protocol":{"minReaderVersion":1,"minWriterVersion":4}})"); };
  }
  SECTION("an overwrite under an incremental load") {
    change = [&] { table.load({.rows = ids({9}), .task = "b", .overwrite = true}); };
  }
  SECTION("an append under an overwrite") {
    spec.overwrite = true;
    change = [&] { table.load({.rows = ids({9}), .task = "b"}); };
  }
  CHECK(PendingLoad(racing(table, change), spec).commit() == CommitOutcome::conflict);
  CHECK(table.version() == 1);
  CHECK(table.inspect().position->state == Json(1));
}

TEST_CASE("a Delta load notices that its table or its log has gone") {
  const TestTable table;
  table.load({ids({1}), 1});
  PendingLoad pending(table.storage, {ids({2}), 2});
  const auto move_on_and_clean = [&] {
    for (int i = 0; i < 3; ++i) table.load({.task = "b"});
    table.cut_history();
  };
  SECTION("dropped") {
    table.remove_all(GENERATE(as<std::string>(), "", "_delta_log"));
    CHECK(pending.commit() == CommitOutcome::conflict);
    CHECK(table.version() == -1);
  }
  SECTION("replaced") {
    table.remove_all("_delta_log");
    table.load({.rows = ids({7}), .task = "b"});
    CHECK(pending.commit() == CommitOutcome::conflict);
    CHECK(table.read_ids() == Ids{7});
  }
  SECTION("cleaned") {
    move_on_and_clean();
    CHECK(pending.commit() == CommitOutcome::conflict);
    CHECK(table.files("_delta_log", ".json").size() == 1);
  }
  SECTION("dropped at the last moment") {
    const auto storage = racing(table, [&] { table.remove_all("_delta_log"); });
    CHECK(PendingLoad(storage, {ids({2}), 2}).commit() == CommitOutcome::conflict);
    CHECK(table.version() == -1);
  }
  SECTION("cleaned at the last moment") {
    CHECK(PendingLoad(racing(table, move_on_and_clean), {ids({2}), 2}).commit() != CommitOutcome::committed);
    CHECK(table.inspect().position->state == Json(1));
    CHECK(table.read_ids() == Ids{1});
  }
}

TEST_CASE("duplicated: Delta concurrent commit") {
  const TestTable table;
  table.load({.task = "creator"});
  const auto storage = std::make_shared<HookedStorage>(table.storage);
  const bool can_look = GENERATE(true, false);
  bool is_dropped = false;
  storage->hook = [&](std::string_view operation, std::string_view path) {
    if (is_dropped && !can_look) fail_storage();
    if (operation != "published" || !is_commit(path)) return;
    is_dropped = true;
    table.load({ids({2}), 2, "b"});
    throw Error(ErrorKind::io, "the reply was lost").as_retryable();
  };
  CHECK(PendingLoad(storage, {ids({1}), 1}).commit() ==
        (can_look ? CommitOutcome::committed : CommitOutcome::unknown));
  CHECK(table.inspect().position->state == Json(1));
  table.load({.position = 2});
  CHECK(table.read_ids() == Ids{1, 2});
}

TEST_CASE("a Delta commit that may still arrive keeps its files") {
  const TestTable table;
  const auto storage = racing(table, [] { throw Error(ErrorKind::io, "timed out").as_retryable(); });
  CHECK(PendingLoad(storage, {ids({1}), 1}).commit() == CommitOutcome::unknown);
  CHECK(table.count_data_files() == 1);
}

TEST_CASE("the next Delta commit removes what a killed load left, and nothing else") {
  const TestTable table;
  const bool exists = GENERATE(false, true);
  const Json position = GENERATE(Json(), Json(1));
  if (exists) table.load({.task = "creator"});
  PendingLoad other_task(table.storage, {.rows = ids({3}), .task = "b"});
  stage_and_kill(table, {.rows = ids({1}), .position = position, .rejected = "lost\n"}, "publish");
  CHECK_FALSE(table.inspect().position);
  stage_and_kill(table, {.rows = ids({1}), .position = position, .rejected = "kept\n"}, "published");
  table.load({ids({2}), position});
  CHECK(other_task.commit() == CommitOutcome::committed);
  CHECK(table.read_ids() == Ids{1, 2, 3});
  CHECK(table.count_data_files() == 3);
  CHECK(table.files("_inlet", "load-").empty());
  const std::string named =
      table.actions(exists ? 1 : 0, "commitInfo")[0]["operationParameters"]["rejectedRows"].text();
  CHECK(table.files("_inlet/rejected") == std::vector{named});
  CHECK(table.storage->read_if_exists(named) == "kept\n");
}

TEST_CASE("a Delta load survives a fault in each storage operation") {
  const bool is_lasting = GENERATE(false, true);
  const int earlier_loads = GENERATE(0, 2);
  const bool overwrite = GENERATE(false, true);
  const LoadSpec spec{
      .rows = ids({8, 9}), .position = "new", .overwrite = overwrite, .attachment = "x", .rejected = "{}\n"};
  const Ids before = earlier_loads > 0 ? Ids{0, 1} : Ids{};
  const Ids after = earlier_loads > 0 && !overwrite ? Ids{0, 1, 8, 9} : Ids{8, 9};
  for (int failing = 0, operations = 0; failing <= operations; ++failing) {
    CAPTURE(is_lasting, earlier_loads, overwrite, failing);
    const TestTable table;
    for (int i = 0; i < earlier_loads; ++i) table.load({ids({i}), i});
    if (earlier_loads > 0)
      table.set_properties({{"delta.checkpointInterval", "3"}, {"delta.logRetentionDuration", "0s"}});
    const auto storage = std::make_shared<HookedStorage>(table.storage);
    operations = 0;
    storage->hook = [&](std::string_view, std::string_view) {
      const int number = operations++;
      if (number == failing || (is_lasting && number > failing)) fail_storage();
    };
    std::optional<CommitOutcome> outcome;
    try {
      outcome = PendingLoad(storage, spec).commit();
    } catch (const Error& error) {
      CHECK(error.message() == "injected fault");
    }

    const DestinationState state = table.inspect();
    const bool is_committed = state.position && state.position->state == spec.position;
    CHECK(state.gap.empty());
    CHECK((outcome == CommitOutcome::unknown || is_committed == (outcome == CommitOutcome::committed)));
    CHECK((state.exists ? table.read_ids() : Ids{}) == (is_committed ? after : before));
    table.load(is_committed ? LoadSpec{.position = "later"} : spec);
    CHECK(table.read_ids() == after);
    CHECK(table.count_data_files() == earlier_loads + 1U);
    CHECK(table.files("_inlet/rejected").size() == 1);
    CHECK(table.files("_inlet", "load-").empty());
  }
}

TEST_CASE("inspecting a Delta table takes few storage calls, however long its history") {
  const TestTable table;
  for (int i = 0; i <= 31; ++i) table.load({ids({i}), i});
  const auto storage = std::make_shared<HookedStorage>(table.storage);
  std::vector<std::string> calls;
  storage->hook = [&](std::string_view operation, std::string_view) { calls.emplace_back(operation); };
  CHECK(open_delta_sink(storage, {}, table.cancel)->inspect(digest("a")).position->state == Json(31));
  // The hint, the listing, the checkpoint, the commit after it and the position.
  CHECK(calls == std::vector<std::string>{"open", "list", "open", "open", "open", "open"});

  for (int i = 0; i < 300; ++i) table.commit(R"({"commitInfo":{"operation":"VACUUM END"}})");
  table.load({.task = "b"});
  calls.clear();
  CHECK(open_delta_sink(storage, {}, table.cancel)->inspect(digest("a")).gap.empty());
  CHECK(calls.size() == 6);
}

}  // namespace
}  // namespace inlet::test
