#include "connections/url.h"

#include <catch2/catch.hpp>
#include <cstdlib>

using namespace inlet;

TEST_CASE("literal passwords are hidden and references are not") {
  CHECK(redact("postgres://me:p@ss@h:5432/db?sslpassword=x&a=b") ==
        "postgres://me:***@h:5432/db?sslpassword=***&a=b");
  for (const char* plain : {"postgres://${env:U}:${file:/a/b}@h:1/db", "postgres://h:1/db?user=a@b",
                            "odbc:Pwd=${env:P};Uid=a", "lake/a:b/@c", "sqlite:a@b.db"}) {
    CHECK(redact(plain) == plain);
  }
}

TEST_CASE("a store's secret settings are hidden and the others are not") {
  CHECK(redact("s3://b/a?.csv?access_key_id=I&SecretAccessKey=a/b+c&rest&session_token=t&region=r") ==
        "s3://b/a?.csv?access_key_id=I&SecretAccessKey=***&***&session_token=***&region=r");
  CHECK(redact("abfss://c@a.dfs.core.windows.net/p?sv=1&sig=x&account_key=k&connection_string=A=b;C=d") ==
        "abfss://c@a.dfs.core.windows.net/p?sv=1&sig=***&account_key=***&connection_string=***");
  CHECK(redact("gs://id:secret@b?private_key=k&credentials_json={}&hmac_secrte_key=x") ==
        "gs://id:***@b?private_key=***&credentials_json=***&hmac_secrte_key=***");
  for (const char* plain :
       {"gs://b?endpoint=http://h:1&client_email=a@b&credentials_file=k.json",
        "s3://b?web_identity_token_file=t&sse_kms_key_id=k", "az://c?account_key=${keyvault:v/s}"}) {
    CHECK(!has_literal_secret(plain));
  }
}

TEST_CASE("a reference is escaped only where it is a part of a URL") {
  setenv("INLET_TEST_VALUE", "a/b@c", 1);
  CHECK(expand_references("postgres://u:${env:INLET_TEST_VALUE}@h") == "postgres://u:a%2Fb%40c@h");
  CHECK(expand_references("${env:INLET_TEST_VALUE}/t") == "a/b@c/t");
}

TEST_CASE("a definition's database fills a URL that names none") {
  CHECK(with_database("postgres://h?sslmode=require", "a b") == "postgres://h/a%20b?sslmode=require");
  CHECK(with_database("postgres://h/own", "other") == "postgres://h/own");
}
