#include "cloud/signatures.h"

#include <catch2/catch.hpp>

#include "base/text.h"
#include "base/time.h"
#include "cloud/crypto.h"

namespace inlet {
namespace {

int64_t instant_at(std::string_view text) {
  ParsedTimestamp time;
  REQUIRE(parse_timestamp(text, time));
  return time.micros;
}

std::string v4_authorization(HttpRequest request, const AccessKey& key, const SigningScope& scope,
                             std::string_view time) {
  sign_v4(request, key, scope, instant_at(time));
  return request.credentials.back();
}

TEST_CASE("Signature Version 4 gives the signatures of AWS's test suite", "[signatures]") {
  const auto sign = [](const std::string& target, const std::string& method = "GET") {
    return v4_authorization({.url = "https://example.amazonaws.com" + target, .method = method},
                            {"AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"},
                            {"service", "us-east-1"}, "2015-08-30 12:36:00.5");
  };
  CHECK(sign("/") ==
        "Authorization: AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, "
        "SignedHeaders=host;x-amz-date, "
        "Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31");
  CHECK(sign("") == sign("/"));
  CHECK(sign(":443/") == sign("/"));
  CHECK(sign("/?Param2=value2&Param1=value1")
            .ends_with("b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"));
  CHECK(sign("/", "POST").ends_with("5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"));
}

TEST_CASE("Signature Version 4 gives the signatures of S3's reference", "[signatures]") {
  const auto sign = [](HttpRequest request) {
    request.url.insert(0, "https://examplebucket.s3.amazonaws.com");
    return v4_authorization(request, {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
                            {"s3", "us-east-1"}, "2013-05-24");
  };
  CHECK(sign({"/test.txt", {"Range: bytes=0-9"}})
            .ends_with("f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
  CHECK(sign({"/?lifecycle"}).ends_with("fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
  CHECK(sign({"/?prefix=J&max-keys=2"})
            .ends_with("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
  const std::string_view body = "Welcome to Amazon S3.";
  CHECK(sign({.url = "/test%24file.text",
              .headers = {"Date: Fri, 24 May 2013 00:00:00 GMT", "x-amz-storage-class: REDUCED_REDUNDANCY",
                          "x-amz-content-sha256: " + to_hex(sha256(body))},
              .method = "PUT",
              .body = body})
            .ends_with("98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
}

TEST_CASE("a store's body is hashed only where TLS does not protect it", "[signatures]") {
  for (const std::string scheme : {"http", "https"}) {
    HttpRequest request{.url = scheme + "://host/key", .method = "PUT", .body = "abc"};
    sign_v4(request, {"id", "secret"}, {"storage", "auto", true}, 0);
    CHECK(request.credentials[1] ==
          "x-goog-content-sha256: " + (scheme == "https" ? "UNSIGNED-PAYLOAD" : to_hex(sha256("abc"))));
    CHECK(request.credentials[2].starts_with(
        "Authorization: GOOG4-HMAC-SHA256 Credential=id/19700101/auto/storage/goog4_request, "
        "SignedHeaders=host;x-goog-content-sha256;x-goog-date, "));
  }
}

TEST_CASE("Shared Key signs the text that Azure's reference describes", "[signatures]") {
  HttpRequest request{
      .url =
          "https://acct.blob.core.windows.net/box/a%20b?include=snapshots&Comp=list&include=metadata&p=x%2Fy",
      .headers = {"x-ms-version: 2021-12-02", "If-None-Match: *", "X-Ms-Meta-a1: 2", "x-ms-meta-a_1: 1",
                  "Content-Type: text/csv", "Range: bytes=0-1"},
      .method = "PUT",
      .body = "abc"};
  sign_shared_key(request, "acct", "key", instant_at("2015-06-26 23:39:12"));
  const std::string text =
      "PUT\n\n\n3\n\ntext/csv\n\n\n\n*\n\nbytes=0-1\nx-ms-date:Fri, 26 Jun 2015 23:39:12 "
      "GMT\nx-ms-meta-a_1:1\n"
      "x-ms-meta-a1:2\nx-ms-version:2021-12-02\n/acct/box/a%20b\ncomp:list\ninclude:metadata,snapshots\np:x/"
      "y";
  CHECK(request.credentials ==
        std::vector<std::string>{"x-ms-date: Fri, 26 Jun 2015 23:39:12 GMT",
                                 "Authorization: SharedKey acct:" + to_base64(hmac_sha256("key", text))});
}

}  // namespace
}  // namespace inlet
