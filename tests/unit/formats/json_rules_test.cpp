#include <catch2/catch.hpp>

#include "base/json.h"
#include "records_support.h"
#include "support.h"

namespace inlet::test {
namespace {

using Catch::Contains;
using Leftovers = SchemaRules::Leftovers;

constexpr SchemaRules fixed = {.adds_columns = false};

/// The schema without the leftovers, and each row as "values leftovers".
struct Fitted : ReadResult {
  Fitted(const std::string& text, ReadSettings settings) {
    if (!settings.rules) settings.rules.emplace();
    ReadResult::operator=(read_json(text, settings));
    schema.erase(schema.rfind(','));
    for (std::string& row : rows) {
      Json values = Json::parse(row);
      const auto [name, leftovers] = values.members().back();
      values.erase(name);
      row = values.dump() + (leftovers.is_null() ? "" : " " + leftovers.as_string());
    }
  }
};

/// More lines than are sampled.
std::string many_records(const std::string& members) {
  return repeated(fmt::format(R"({{"p":"{}",{}}})", std::string(2000, 'x'), members) + "\n", 600);
}

Type point() { return Type::structure({{"x", TypeId::int32}}); }

}  // namespace

TEST_CASE("a JSON value fits a known type, or is rescued as it was written") {
  const auto [type, value, stored] = GENERATE(table<std::string, std::string, std::string>({
      {"byte", "-128", "-128"},
      {"byte", "128", ""},
      {"short", "32767", "32767"},
      {"int", "2147483648", ""},
      {"int", R"("5")", ""},
      {"long", "1.50", ""},
      {"long", "123456789012345678901234567890", ""},
      {"long", "true", ""},
      {"long", "[1]", ""},
      {"float", "0.5", "0.5"},
      {"double", R"("1.5")", ""},
      {"double", "9007199254740993", ""},
      {"decimal(5,2)", "1.5", "1.50"},
      {"decimal(5,2)", R"("1.5")", "1.50"},
      {"decimal(5,2)", "1.005", ""},
      {"boolean", "false", "false"},
      {"boolean", "1", ""},
      {"boolean", R"("true")", ""},
      {"binary", R"("aGk=")", R"("aGk=")"},
      {"binary", R"("?")", ""},
      {"binary", "1234", ""},
      {"date", R"("2024-02-29")", R"("2024-02-29")"},
      {"date", R"("")", ""},
      {"timestamp", "86400", R"("1970-01-02 00:00:00Z")"},
      {"timestamp", "1700000000000", ""},
      {"timestamp_ntz", R"("2024-01-01T10:00:00Z")", ""},
      {"string", "1.50", R"("1.50")"},
      {"string", R"({ "a" : [1, "b c"] })", R"("{\"a\":[1,\"b c\"]}")"},
  }));
  const std::string infers = GENERATE("true", "false");
  const Fitted result(fmt::format(R"({{"v": {} }})", value),
                      {.options = {{"inferSchema", infers}}, .known = {{"v", parse_type(type).value()}}});
  CHECK(result.rows == Rows{stored.empty() ? fmt::format(R"({{"v":null}} {{"v":{}}})", value)
                                           : fmt::format(R"({{"v":{}}})", stored)});
}

TEST_CASE("JSON leftovers are nested as the record is") {
  const Schema known = {{"a", Type::structure({{"b", point()}, {"c", TypeId::int32}})},
                        {"l", Type::list(point())},
                        {"m", Type::map(TypeId::int32, point())}};
  const auto [record, row] = GENERATE(table<std::string, std::string>({
      {R"({"z": 1.10, "a": {"b": {"x": "s", "y": [ 1 ]}, "c": 2, "d\n": {}}, "n": null, "w": "\u00e9"})",
       R"({"a":{"b":{"x":null},"c":2},"l":null,"m":null} )"
       R"({"z":1.10,"a":{"b":{"x":"s","y":[1]},"d\n":{}},"w":"\u00e9"})"},
      {R"({"l":[{"x":1,"y":2},7,{"x":3}],"a":5})",
       R"({"a":null,"l":[{"x":1},null,{"x":3}],"m":null} {"l":[{"x":1,"y":2},7,{"x":3}],"a":5})"},
      {R"({"m":{"1":{"x":1},"k":{"x":2},"1":{"x":3}}})",
       R"({"a":null,"l":null,"m":{"1":{"x":1}}} {"m":{"1":{"x":1},"k":{"x":2},"1":{"x":3}}})"},
      {R"({"l":[],"l":[{"x":1}]})", R"({"a":null,"l":[],"m":null} {"l":[{"x":1}]})"},
      {"{}", R"({"a":null,"l":null,"m":null})"},
  }));
  CHECK(Fitted(record, {.known = known, .rules = fixed}).rows == Rows{row});
}

TEST_CASE("JSON misfits may be recorded or rejected instead") {
  const std::string text = "{\"o\":{\"x\":1,\"y\":2}}\n{'o': {'x': '2'}}\n";
  ReadSettings settings{.known = {{"o", point()}}, .quarantine = true, .rules = fixed};
  settings.rules->leftovers = Leftovers::recorded;
  const Fitted recorded(text, settings);
  CHECK(recorded.rows == Rows{R"({"o":{"x":1}})", R"({"o":{"x":null}} {'o': {'x': '2'}})"});
  REQUIRE(recorded.warnings.size() == 2);
  CHECK_THAT(recorded.warnings[0], Contains("'o.y' has no column"));
  CHECK_THAT(recorded.warnings[1], Contains("'o.x'") && Contains(std::string(change::misfit)));

  settings.rules->leftovers = Leftovers::rejected;
  const Fitted rejected(text, settings);
  CHECK(rejected.rows == Rows{R"({"o":{"x":1}})"});
  CHECK(rejected.rejected == Rows{"'0' line 2: {'o': {'x': '2'}}"});
}

TEST_CASE("JSON keys that are data give few warnings") {
  std::string text;
  for (int key = 0; key < 300; ++key) text += fmt::format("{{\"k{}\":1}}\n", key);
  const Fitted result(text, {.known = {{"a", TypeId::int32}},
                             .split_bytes = 500,
                             .rules = {{.adds_columns = false, .leftovers = Leftovers::recorded}}});
  CHECK(result.warnings.size() == 21);
}

TEST_CASE("new JSON keys join structs, arrays and map values, after the known ones") {
  const Schema known = {{"absent", TypeId::date},
                        {"o", point()},
                        {"l", Type::list(point())},
                        {"m", Type::map(TypeId::string, point())}};
  std::string text = R"({"n":{"a":1},"m":{"k":{"y":1}},"l":[{"y":[1]}],"o":{"y":1.5,"x":1}})";
  // More keys than a struct may have.
  for (int key = 0; key <= 1000; ++key) text += fmt::format("\n{{\"m\":{{\"k{}\":{{\"x\":1}}}}}}", key);
  CHECK(Fitted(text, {.known = known}).schema ==
        "absent:date,o:struct<x:integer,y:double>,l:array<struct<x:integer,y:array<long>>>,"
        "m:map<string,struct<x:integer,y:long>>,n:struct<a:long>");
  CHECK(Fitted(text, {.options = {{"inferSchema", "false"}}, .known = known}).schema ==
        "absent:date,o:struct<x:integer,y:string>,l:array<struct<x:integer,y:string>>,"
        "m:map<string,struct<x:integer,y:string>>,n:string");
}

TEST_CASE("JSON keys that differ by case are leftovers, unless case is ignored") {
  const std::string text = "{\"Id\":1,\"id\":2}\n{\"ID\":3,\"o\":{\"X\":4}}";
  CHECK(Fitted(text, {.known = {{"o", point()}}}).rows ==
        Rows{R"({"o":null,"Id":1} {"id":2})", R"({"o":{"x":null},"Id":null} {"ID":3,"o":{"X":4}})"});
  CHECK(Fitted(text, {.known = {{"o", point()}}, .rules = {{.ignores_case = true}}}).rows ==
        Rows{R"({"o":null,"Id":1} {"id":2})", R"({"o":{"x":4},"Id":3})"});
}

TEST_CASE("a JSON value beyond the sample counts as much as one in it") {
  const auto [late, widens, type, replans] = GENERATE(table<std::string, bool, std::string, int>({
      {R"({"l":[{"x":3000000000}]})", true, "l:array<struct<x:long>>", 1},
      {R"({"l":[{"x":1.5},{"x":"n/a"}]})", true, "l:array<struct<x:double>>", 1},
      {R"({"l":[{"x":"n/a"}]})", true, "l:array<struct<x:integer>>", 0},
      {R"({"l":[{"x":3000000000}]})", false, "l:array<struct<x:integer>>", 0},
      {R"({"l":[{"y":1}]})", false, "l:array<struct<x:integer,y:long>>", 1},
      {R"({"l":[{"X":1}],"P":1})", false, "l:array<struct<x:integer>>", 0},
      {R"({"e":[]})", false, "l:array<struct<x:integer>>", 0},
      {R"({"e":1,)", false, "l:array<struct<x:integer>>", 0},
  }));
  const Fitted result(many_records(R"("l":[{"x":1}])") + late,
                      {.known = {{"l", Type::list(point())}},
                       .quarantine = true,
                       .rules = {{.widens = widens, .adds_later = true}}});
  CHECK(result.schema == type + ",p:string");
  CHECK(result.replans == replans);
  CHECK(result.rows.size() + result.rejected.size() == 601);
}

TEST_CASE("a JSON key waits for a value that shows its type, if it can") {
  const std::string text = R"({"a":1,"n":null,"e":[],"o":{"b":2,"h":{"i":null}}})";
  const std::string all = "a:long,n:string,e:array<string>,o:struct<b:long,h:struct<i:string>>";
  const SchemaRules evolving = {.adds_later = true};
  const Fitted waiting(text, {.rules = evolving});
  CHECK(waiting.rows == Rows{R"({"a":1,"o":{"b":2}} {"e":[],"o":{"h":{"i":null}}})"});
  CHECK_THAT(waiting.warnings.at(0), Contains("'n'") && Contains("'o.h'"));

  CHECK(Fitted(text, {}).schema == all);
  CHECK(Fitted(text, {.options = {{"dropFieldIfAllNull", "false"}}, .rules = evolving}).schema == all);
  CHECK(Fitted(R"({"n":null})", {.rules = evolving}).schema == "n:string");
  const Options drops = {{"dropFieldIfAllNull", "true"}};
  CHECK(Fitted(text, {.options = drops}).rows == Rows{R"({"a":1,"o":{"b":2}})"});
  CHECK(read_json(text, {.options = drops}).rows == Rows{R"({"a":1,"o":{"b":2}})"});
}

TEST_CASE("options steer the types that JSON gets") {
  const auto [option, schema] = GENERATE(table<std::string, std::string>({
      {"allowComments", "t:string,n:double,o:struct<i:long>"},
      {"inferTimestamp", "t:timestamp,n:double,o:struct<i:long>"},
      {"prefersDecimal", "t:string,n:decimal(18,2),o:struct<i:long>"},
      {"primitivesAsString", "t:string,n:string,o:struct<i:string>"},
  }));
  const Fitted result("{\"t\":\"2024-01-01T10:00:00Z\",\"n\":1.5,\"o\":{\"i\":1}}\n{\"n\":1.25}\n{\"n\":3}",
                      {.options = {{option, "true"}}});
  CHECK(result.schema == schema);
  CHECK(result.rows.size() == 3);
}

TEST_CASE("lenient JSON is read if its option allows, and else the hint names that option") {
  const auto [option, record, row] = GENERATE(table<std::string, std::string, std::string>({
      {"allowSingleQuotes", R"({'v':'it\'s "}"'})", R"({"v":"it's \"}\""})"},
      {"allowComments", R"({"v":/* } " */"a//b"} // it's)", R"({"v":"a//b"})"},
      {"allowUnquotedFieldNames", R"({v :"a"})", R"({"v":"a"})"},
      {"allowNumericLeadingZeros", R"({"v":-007.50})", R"({"v":"-7.50"})"},
      {"allowBackslashEscapingAnyCharacter", R"({"v":"\$\n"})", R"({"v":"$\n"})"},
      {"allowUnquotedControlChars", "{\"v\":\"a\tb\"}", R"({"v":"a\tb"})"},
      {"allowNonNumericNumbers", R"({"v":-INF})", R"({"v":"-Infinity"})"},
  }));
  const std::string clean = R"({"v":"z"})";
  const std::string text = fmt::format("{0}\n{0}\n{1}\n{0}\n", record, clean);
  for (const std::string multi_line : {"false", "true"}) {
    const Options options = {{option, "true"}, {"multiLine", multi_line}};
    CHECK(Fitted(text, {.options = options, .known = {{"v", TypeId::string}}}).rows ==
          Rows{row, row, clean, row});
  }
  const Error error = error_of([&, name = option] { Fitted(text, {.options = {{name, "false"}}}); });
  CHECK_THAT(error.hint(), Contains(option + "=true"));
}

TEST_CASE("comments may lie between JSON records") {
  const std::string text =
      GENERATE("{\"a\":1}\n// x\n /* y */\n{\"a\":2}\n//", "/* {\n */[{\"a\":1},// ]\n{\"a\":2}]//");
  CHECK(Fitted(text, {.options = {{"allowComments", "true"}}}).rows == Rows{R"({"a":1})", R"({"a":2})"});
  CHECK_THAT(error_of([] { Fitted("// x\n{\"a\":1}", {}); }).hint(), Contains("allowComments=true"));
}

TEST_CASE("JSON has limits on nesting and numbers") {
  const auto nested = [](size_t depth) { return repeated("{\"a\":", depth) + "1" + repeated("}", depth); };
  const auto message = [](const std::string& text, const Options& options = {}) {
    return error_of([&] { Fitted(text, {.options = options}); }).message();
  };
  CHECK_THAT(Fitted(nested(500), {}).schema, Contains("a:string" + repeated(">", 32)));
  CHECK_THAT(message(nested(501)), Contains("nested more than 500 deep"));
  CHECK_THAT(message(nested(2) + "\n" + nested(3), {{"maxNestingDepth", "2"}}), Contains("line 2"));
  CHECK_THAT(message("{\"a\":" + repeated("1", 1001) + "}"), Contains("more than 1000 characters"));
  CHECK_THAT(message("{\"a\":123}\n{\"a\":1234}", {{"maxNumLen", "3"}}), Contains("line 2"));
  CHECK_THAT(message("{}", {{"maxNestingDepth", "1001"}}), Contains("'maxNestingDepth' cannot be"));
}

TEST_CASE("under rules, what is left of a JSON file that is cut short is a bad row") {
  const std::string rest = GENERATE("", "{\"a\":");
  const Fitted result("[{\"a\":1},\n" + rest, {.quarantine = true});
  CHECK(result.rows == Rows{R"({"a":1})"});
  CHECK(result.rejected == Rows{"'0' line 2: " + rest});
}

}  // namespace inlet::test
