#include <catch2/catch.hpp>

#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"
#include "support.h"

using namespace inlet;

TEST_CASE("a query loses only what follows its last token") {
  CHECK(sql::as_subquery("select 1 ; -- done\n;", sql::postgres_syntax) == "(select 1)");
  CHECK(sql::as_subquery("select -- a;\n';--' /* ; /* ; */ ; */", sql::postgres_syntax) ==
        "(select -- a;\n';--')");
  CHECK(sql::as_subquery(R"(select a$b$, $x$;$$;$x$, e'\';', ";";)", sql::postgres_syntax) ==
        R"((select a$b$, $x$;$$;$x$, e'\';', ";"))");
  CHECK(sql::as_subquery("select [;], `'` /* /* */;", sql::sqlite_syntax) == "(select [;], `'`)");
}

TEST_CASE("a doubled bracket is part of a name of SQL Server's") {
  CHECK(sql::bare_query("select [a]]'b], [c]];]]];", sql::sqlserver_syntax) == "select [a]]'b], [c]];]]]");
  CHECK(test::error_of([] { sql::bare_query("select [a]]", sql::sqlserver_syntax); }).kind() ==
        ErrorKind::config);
}

TEST_CASE("values take the place of marks outside quotes") {
  const auto quote_text = [](std::string_view text) { return fmt::format("<{}>", text); };
  CHECK(sql::with_values("[a]]?] '?''?' ?, ? ?", {int64_t{-1}, "?"}, sql::sqlserver_syntax, quote_text) ==
        "[a]]?] '?''?' -1, <?> ?");
  CHECK(sql::with_values("`a``?'` = ?", {"b"}, sql::mysql_syntax(true), quote_text) == "`a``?'` = <b>");
}

TEST_CASE("a query must be one whole statement") {
  for (const char* query :
       {"", "-- nothing", "select 1; select 2", "select 'a", "select /* 1", "select $$"}) {
    CHECK(test::error_of([&] { sql::as_subquery(query, sql::postgres_syntax); }).kind() == ErrorKind::config);
  }
}

TEST_CASE("different objects never share an identity") {
  const auto object = [](const TableName& name, const std::string& query = "") {
    return sql::identity_of("postgres", "shop", name, query).object;
  };
  CHECK(object({"public", "orders"}) == "postgres:shop/public.orders");
  CHECK(object({"a.b", "c"}) != object({"a", "b.c"}));
  CHECK(object({"", "public.orders"}, "select 1") == "postgres:shop/public%2Eorders");
  CHECK(object({}, "select 1") == "postgres:shop/query");
}
