#include "cloud/settings.h"

#include <catch2/catch.hpp>

#include "cloud/aws.h"
#include "cloud/aws_profiles.h"
#include "cloud/azure.h"
#include "cloud/google.h"
#include "support.h"

namespace inlet {
namespace {

CloudSettings settings_in(Cloud cloud, std::string_view query) {
  return CloudSettings(cloud, parse_settings(query));
}

TEST_CASE("a query is told from a wildcard", "[settings]") {
  CHECK(split_query("s3://b/a?.csv").query.empty());
  CHECK(split_query("s3://b/?/day=1").query.empty());
  CHECK(split_query("s3://b/a?c?region=x&a=?").bare == "s3://b/a?c");
  CHECK(parse_settings("sv=1&account=a%26b+c&sig=x%2By") ==
        Options{{"account", "a&b+c"}, {"sas_token", "sv=1&sig=x%2By"}});
  CHECK(parse_settings("sasToken=sv=1&sig=x") == Options{{"sas_token", "sv=1&sig=x"}});
}

TEST_CASE("a setting is understood in any spelling, or refused", "[settings]") {
  CHECK(settings_in(Cloud::aws, "AccessKey-Id=x").get("access_key_id") == "x");
  const auto refusal = [](std::string_view query) {
    const Error error = test::error_of([&] { aws_endpoint(settings_in(Cloud::aws, query), "s3", "r"); });
    return error.message() + "; " + error.hint();
  };
  using Catch::Contains;
  CHECK_THAT(refusal("regoin=x"), Contains("did you mean 'region'"));
  CHECK_THAT(refusal("account_key=x"), Contains("not a setting of an AWS location"));
  CHECK_THAT(refusal("region=a&REGION=b"), Contains("twice"));
  CHECK_THAT(refusal("secret_access_key="), Contains("is empty"));
  CHECK_THAT(refusal("secret_access_key=a&rest"), Contains("without '='") && !Contains("rest"));
  CHECK_THAT(refusal("endpoint=host:9000"), Contains("the setting 'endpoint' is not an endpoint's URL"));
  CHECK_THROWS_AS(aws_region(settings_in(Cloud::aws, "region=x.example/")), Error);
}

TEST_CASE("endpoints follow from regions, accounts and connection strings", "[settings]") {
  CHECK(aws_endpoint(CloudSettings(Cloud::aws), "sqs", "cn-north-1") ==
        "https://sqs.cn-north-1.amazonaws.com.cn");
  CHECK(aws_endpoint(settings_in(Cloud::aws, "endpoint=http://a&sts_endpoint=http://b/"), "sts", "r") ==
        "http://b");
  CHECK(google_endpoint(settings_in(Cloud::google, "endpoint=http://a"), "pubsub") ==
        "https://pubsub.googleapis.com");

  const auto queue_of = [](const std::string& text) {
    const CloudSettings settings(Cloud::azure, {{"connection_string", text}});
    return azure_endpoint(settings, azure_account(settings).value(), "queue");
  };
  CHECK(queue_of("UseDevelopmentStorage=true") == "http://127.0.0.1:10001/devstoreaccount1");
  CHECK(queue_of("AccountName=a;AccountKey=QQ==;") == "https://a.queue.core.windows.net");
  CHECK(queue_of("accountname=a; EndpointSuffix=core.chinacloudapi.cn") ==
        "https://a.queue.core.chinacloudapi.cn");
  CHECK(queue_of("BlobEndpoint=https://a.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=x") ==
        "https://a.queue.core.windows.net");
  CHECK_THROWS_AS(azure_storage_signer(settings_in(Cloud::azure, "connection_string=AccountName=a"), "b"),
                  Error);
}

TEST_CASE("AWS's files are read as its own tools read them", "[settings]") {
  const AwsProfiles profiles(
      "# note\r\n[default]\r\nRegion = a\r\ns3 =\r\n  region = inner\r\n[other]\nregion = lost\n"
      "[profile \"my dev\"] ; note\n  region=b\n  services = local\n  aws_access_key_id = old\n"
      "endpoint_url = http://all\n[services local]\nsqs =\n\tendpoint_url = http://queues\n",
      "[my dev]\naws_access_key_id = new#1\n");
  CHECK(profiles.named("default").get("region") == "a");
  CHECK_THROWS_AS(profiles.named("other"), Error);
  const AwsProfile& dev = profiles.named("my dev");
  CHECK(dev.get("aws_access_key_id") == "new#1");
  CHECK(profiles.endpoint(dev, "sqs") == "http://queues");
  CHECK(profiles.endpoint(dev, "s3") == "http://all");
  CHECK(test::error_of([] { AwsProfiles("", "[a]\nhunter2\n"); }).message() ==
        "line 2 of AWS's credentials file is neither a [section] nor a setting");
}

}  // namespace
}  // namespace inlet
