#include "base/text.h"

#include <catch2/catch.hpp>

#include "base/glob.h"
#include "base/ids.h"
#include "base/options.h"
#include "support.h"

using namespace inlet;

TEST_CASE("quoting shows control and invalid bytes and cuts long values") {
  CHECK(quote("é\n\xff") == "'é\\n\\xff'");
  CHECK(quote(std::string(1000, 'a')).ends_with("a...'"));
  CHECK(enclose(R"(a"b)", '"') == R"("a""b")");
}

TEST_CASE("encodings") {
  CHECK(percent_encode("a b/é", "/") == "a%20b/%C3%A9");
  CHECK(percent_decode("a%20b+%2%41") == "a b+%2A");
  CHECK(to_base64("a") == "YQ==");
  CHECK(to_base64("abcde") == "YWJjZGU=");
  CHECK(valid_utf8_prefix("aé\xc3") == 3);
}

TEST_CASE("the digest of a text never changes") { CHECK(digest("") == "99aa06d3014798d86001c324468d497f"); }

TEST_CASE("braces that nest too deep for the stack are only braces") {
  const auto nested = [](size_t depth) { return std::string(depth, '{') + 'a' + std::string(depth, '}'); };
  CHECK(glob_match(nested(100), "a"));
  CHECK(glob_match(nested(101), "{a}"));
}

TEST_CASE("a whole number is all of its text, and fits its type") {
  CHECK(whole_number<int8_t>("-128") == -128);
  CHECK(whole_number<uint8_t>("fF", 16) == 255);
  for (const char* text : {"", "256", "-1", "+1", " 1", "1 ", "1.0", "0x1"})
    CHECK(!whole_number<uint8_t>(text));
}

TEST_CASE("globs") {
  CHECK(glob_match("*.csv", "a.csv"));
  CHECK_FALSE(glob_match("*.csv", "d/a.csv"));
  CHECK(glob_match("**/*.csv", "a.csv"));
  CHECK(glob_match("**/*.csv", "d/e/a.csv"));
  CHECK(glob_match("?[a-c][!x]{1,2{3,4}}", "ébé24"));
  CHECK_FALSE(glob_match("a\\*", "ab"));
  CHECK(glob_match("a[{", "a[{"));
  CHECK(glob_match("*/c", "a/b/cookie", {.star_crosses_folders = true, .is_prefix = true}));
  CHECK(glob_match("{a/b,c}/*.csv", "a/", {.text_is_cut = true}));
  CHECK_FALSE(glob_match("*/b/*.csv", "a/c/", {.text_is_cut = true}));
  CHECK_FALSE(glob_match("*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(200, 'a')));
}

TEST_CASE("an option that nobody reads is refused, with a suggestion") {
  OptionReader options(Options{{"HEADER", "False"}, {"encodng", "x"}});
  CHECK(options.take_bool("header") == false);
  CHECK_FALSE(options.take("encoding"));
  CHECK(test::error_of([&] { options.finish("CSV"); }).hint() == "did you mean 'encoding'?");
}
