#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/salesforce/query.h"

namespace inlet::salesforce {
namespace {

/// A request's line and headers may have 16,384 bytes together.
constexpr size_t path_bytes_max = 12'000;
/// A page is parsed as a whole, so one of many fields has fewer records.
constexpr size_t page_values_target = 100'000;

/// Sends a path that is too long for a request's line in the body of a composite request.
ServiceResponse send_enclosed(const Client& client, const std::string& path, std::string_view action,
                              const CancelToken& cancel) {
  const Json part = Json::object({{"method", "GET"}, {"url", path}, {"referenceId", "query"}});
  const std::string body = Json::object({{"compositeRequest", Json::array({part})}}).dump();
  ServiceResponse response = client.send(
      {.kind = "query", .method = "POST", .url = client.path_of("composite"), .body = body}, cancel);
  const Json document = document_of(response, action);
  const std::vector<Json>& replies = document["compositeResponse"].items();
  if (replies.size() != 1) throw odd_reply(action, "it lacks the query's");
  response.status = static_cast<int>(replies[0]["httpStatusCode"].as_int());
  (response.is_success() ? response.body : response.error_body) = replies[0]["body"].dump();
  return response;
}

Answer fetch_page(const Client& client, const Query& query, const std::string& path,
                  const CancelToken& cancel) {
  const size_t records = std::clamp<size_t>(page_values_target / query.soql.fields.size(), 200, 2000);
  const ServiceResponse response =
      path.size() > path_bytes_max
          ? send_enclosed(client, path, query.action(), cancel)
          : client.send({.kind = "query",
                         .url = path,
                         .headers = {fmt::format("Sforce-Query-Options: batchSize={}", records)}},
                        cancel);
  Answer answer{document_of(response, query.action()),
                parse_http_date(response.header("date")).value_or(now_micros())};
  if (!answer.page["records"].is_array() || !answer.page["done"].is_boolean())
    throw odd_reply(query.action(), "it is no page of records");
  return answer;
}

/// Finds a field's value in record after record. Members come in the same order each time, and in
/// Salesforce's spelling rather than the query's.
class FieldFinder {
 public:
  explicit FieldFinder(std::string_view path) {
    for (const std::string_view name : split(path, '.')) steps_.push_back({std::string(name)});
  }

  /// Null if the record lacks it.
  const Json* find(const Json& record) {
    const Json* value = &record;
    for (Step& step : steps_) {
      if (value->is_null()) break;
      const std::vector<Json::Member>& members = value->members();
      const auto is_it = [&](const Json::Member& member) {
        return equals_ignoring_case(member.first, step.name);
      };
      if (step.place >= members.size() || !is_it(members[step.place]))
        step.place = std::ranges::find_if(members, is_it) - members.begin();
      // Which fields a parent has depends on its kind, where a reference may lead to several.
      if (step.place == members.size()) return value == &record ? nullptr : &absent_;
      value = &members[step.place].second;
    }
    return value;
  }

 private:
  struct Step {
    std::string name;
    size_t place = 0;
  };

  std::vector<Step> steps_;
  Json absent_;
};

class RestRecords : public Records {
 public:
  RestRecords(const Client& client, Query query, bool may_replan, const CancelToken& cancel)
      : client_(client),
        query_(std::move(query)),
        may_replan_(may_replan),
        cancel_(cancel),
        finders_(query_.soql.fields.begin(), query_.soql.fields.end()),
        page_(ask(client, query_, query_.soql.text(), cancel).page) {}

  bool next(Record& record) override {
    while (used_ == page_["records"].items().size()) {
      if (page_["done"].as_bool()) return false;
      turn_page();
    }
    const Json& given = page_["records"].items()[used_++];
    for (size_t i = 0; i < record.size(); ++i) {
      const Json* value = finders_[i].find(given);
      if (value == nullptr)
        throw odd_reply(query_.action(), "a record lacks " + quote(query_.soql.fields[i]));
      record[i] = value->is_object() || value->is_array() ? value->dump()
                  : value->is_null()                      ? ""
                                                          : value->text();
    }
    return true;
  }

 private:
  void turn_page() {
    const std::string path = page_["nextRecordsUrl"].text();
    if (!path.starts_with("/services/data/") || percent_encode(path, "/") != path)
      throw odd_reply(query_.action(), "its next page is not on the same instance");
    page_ = {};
    used_ = 0;
    try {
      page_ = fetch_page(client_, query_, path, cancel_).page;
    } catch (const Error& error) {
      // A cursor ends with its session, or when the user has opened too many others.
      if (error.code() != "INVALID_QUERY_LOCATOR" && error.code() != "INVALID_SESSION_ID") throw;
      if (may_replan_) throw Replan();
      throw Error(ErrorKind::connection, error.message(), "run again").with_code(error.code()).as_retryable();
    }
  }

  const Client& client_;
  Query query_;
  bool may_replan_;
  const CancelToken& cancel_;
  std::vector<FieldFinder> finders_;
  Json page_;
  size_t used_ = 0;
};

}  // namespace

std::string Query::action() const { return "query " + quote(soql.object); }

Answer ask(const Client& client, const Query& query, const std::string& text, const CancelToken& cancel) {
  const std::string resource = query.takes_deleted ? "queryAll" : "query";
  return fetch_page(client, query, client.path_of(resource + "?q=" + percent_encode(text, ",")), cancel);
}

std::unique_ptr<Records> open_rest_query(const Client& client, Query query, bool may_replan,
                                         const CancelToken& cancel) {
  return std::make_unique<RestRecords>(client, std::move(query), may_replan, cancel);
}

}  // namespace inlet::salesforce
