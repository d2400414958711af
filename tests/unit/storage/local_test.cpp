#include <catch2/catch.hpp>

#include "storage/scratch.h"
#include "storage/storage.h"
#include "support.h"

using namespace inlet;

namespace {

std::vector<std::string> paths(const std::vector<FileInfo>& files) {
  std::vector<std::string> result;
  result.reserve(files.size());
  for (const FileInfo& file : files) result.push_back(file.path);
  return result;
}

}  // namespace

TEST_CASE("local storage") {
  const test::TempFolder folder;
  const auto storage = open_storage(folder.path() + "/root");

  SECTION("a file appears only when it is published") {
    auto file = storage->create("a/b");
    file->write("x");
    CHECK_FALSE(storage->stat("a/b"));
    file.reset();
    CHECK(storage->list("", {.recursive = true}).empty());
  }
  SECTION("only one of two creators wins") {
    CHECK(storage->put("f", "1", IfExists::keep));
    CHECK_FALSE(storage->put("f", "2", IfExists::keep));
    CHECK(storage->read_if_exists("f") == "1");
    CHECK(storage->put("f", "", IfExists::replace));
    CHECK(storage->stat("f")->size == 0);
  }
  SECTION("only the chosen hidden files are removed as unpublished") {
    for (const char* path : {"a/.inlet-1.f.tmp", "a/.inlet-2.g.tmp", "a/.inlet-f", "a/f"})
      storage->put(path, "", IfExists::keep);
    storage->remove_unpublished("", [](const FileInfo& file) { return file.path == "a/f"; });
    CHECK(paths(storage->list("a")) == std::vector<std::string>{"a/.inlet-2.g.tmp", "a/.inlet-f", "a/f"});
  }
  SECTION("the longest name can be replaced") {
    CHECK(storage->put(std::string(255, 'n'), "", IfExists::replace));
    CHECK(storage->list("").size() == 1);
  }
  SECTION("listings are in byte order") {
    for (const char* path : {"a/b", "a-b", "a/a/c"}) storage->put(path, "", IfExists::keep);
    CHECK(paths(storage->list("", {.recursive = true})) == std::vector<std::string>{"a-b", "a/a/c", "a/b"});
    CHECK(paths(storage->list("a", {.start_after = "a/a"})) == std::vector<std::string>{"a/b"});
    CHECK(storage->list("missing").empty());
  }
  SECTION("reading past the end is an error") {
    storage->put("f", "abc", IfExists::keep);
    char bytes[4];
    CHECK(test::error_of([&] { storage->open("f")->read(1, 3, bytes); }).kind() == ErrorKind::io);
  }
}

TEST_CASE("a scratch file reads the same after it spills") {
  ScratchFile file("scratch", 4);
  file.write("abc");
  CHECK(file.read_all() == "abc");
  file.write("def");
  CHECK(file.read_all() == "abcdef");
}
