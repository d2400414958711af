#include <catch2/catch.hpp>
#include <cstdlib>

#include "connections/attributes.h"
#include "connections/url.h"

namespace inlet {

TEST_CASE("only the secrets of a connection string are hidden") {
  CHECK(redact("odbc:Pwd=a b;Uid=me") == "odbc:Pwd=***;Uid=me");
  CHECK(redact("odbc:PWD = {a;b}};c};Server=h") == "odbc:PWD = {***};Server=h");
  CHECK(redact("odbc:PRIV_KEY_FILE=/k;PRIV_KEY_FILE_PWD=a") == "odbc:PRIV_KEY_FILE=/k;PRIV_KEY_FILE_PWD=***");
  CHECK(redact("odbc:UID=scott/tiger;DBQ=h/s") == "odbc:UID=scott/***;DBQ=h/s");
  CHECK(redact("odbc:pqopt={password=a};Uid=me") == "odbc:pqopt={password=***};Uid=me");
  CHECK(redact("odbc:proxy=http://u:a@h;Uid=me") == "odbc:proxy=http://u:***@h;Uid=me");
  CHECK_FALSE(has_literal_secret("odbc:Pwd={${env:P}};Uid=me"));
}

TEST_CASE("a malformed connection string hides more") {
  CHECK(redact("odbc:Pwd=a;b;Uid=me") == "odbc:Pwd=***;***;Uid=me");
  CHECK(redact("odbc:Pwd={a}b;Uid=me") == "odbc:Pwd=***");
  CHECK(redact("odbc:Driver={x;Pwd=a;Uid=me") == "odbc:Driver={x;Pwd=***");
}

TEST_CASE("each kind of connection string has its own quotes and spaces") {
  const auto values = [](const std::vector<Attribute>& attributes) {
    std::string text;
    for (const Attribute& attribute : attributes)
      text += attribute.is_malformed ? "!" : "<" + attribute.value() + ">";
    return text;
  };
  constexpr std::string_view mixed = "a= x ;b= {;}}} ;c= ';''' ;d=";
  CHECK(values(parse_odbc_string(mixed)) == "< x ><;}>< '>!<>");
  CHECK(values(parse_ado_string(mixed)) == "<x><{>!<;'><>");
  CHECK(values(parse_ado_string("a='x' y;b=1")) == "!");
}

TEST_CASE("a reference stays inside its value") {
  setenv("INLET_TEST_VALUE", "a;b=}", 1);
  setenv("INLET_TEST_PLAIN", "DSN=x", 1);
  CHECK(expand_references("odbc:A=${env:INLET_TEST_VALUE};B=1") == "odbc:A={a;b=}}};B=1");
  CHECK(expand_references("odbc:A={<${env:INLET_TEST_VALUE}>}") == "odbc:A={<a;b=}}>}");
  CHECK(expand_references("odbc:${env:INLET_TEST_PLAIN};A=<${env:INLET_TEST_VALUE}") ==
        "odbc:DSN=x;A={<a;b=}}}");
  CHECK(expand_references("sqlserver:A=${env:INLET_TEST_VALUE};B='${env:INLET_TEST_VALUE}'") ==
        "sqlserver:A=\"a;b=}\";B='a;b=}'");
  CHECK(with_database("odbc:proxy=http://h", "shop") == "odbc:proxy=http://h");
}

}  // namespace inlet
