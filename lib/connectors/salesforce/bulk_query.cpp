#include <algorithm>

#include "base/text.h"
#include "connectors/salesforce/query.h"
#include "formats/csv/splitter.h"
#include "storage/scratch.h"

namespace inlet::salesforce {
namespace {

/// Salesforce times out on larger pages of wide records.
constexpr int page_records_max = 50'000;
/// Each look at a job counts against the org's daily requests.
constexpr double first_look_seconds = 0.05;
constexpr double look_seconds_max = 30;
constexpr double removal_seconds_max = 10;

/// A query job, which lasts as long as this.
class BulkJob {
 public:
  BulkJob(const Client& client, const Query& query, const CancelToken& cancel)
      : client_(client), action_(query.action() + " in bulk") {
    const std::string body = Json::object({{"operation", query.takes_deleted ? "queryAll" : "query"},
                                           {"query", query.soql.text()},
                                           {"contentType", "CSV"},
                                           {"columnDelimiter", "COMMA"},
                                           {"lineEnding", "LF"}})
                                 .dump();
    // If a reply is lost, a second job does no harm: the first only reads, and expires.
    const Json job = document_of(
        client.send({.kind = "job", .method = "POST", .url = client.path_of("jobs/query"), .body = body},
                    cancel),
        action_);
    if (job["id"].text().empty()) throw odd_reply(action_, "it names no job");
    resource_ = "jobs/query/" + percent_encode(job["id"].text());
  }
  BulkJob(const BulkJob&) = delete;
  BulkJob& operator=(const BulkJob&) = delete;

  ~BulkJob() {
    // The load's own token may be what ended it.
    const CancelToken brief(nullptr, removal_seconds_max);
    try {
      const std::string path = client_.path_of(resource_);
      if (!has_ended_)
        client_.send({.kind = "job", .method = "PATCH", .url = path, .body = R"({"state":"Aborted"})"},
                     brief);
      client_.send({.kind = "job", .method = "DELETE", .url = path}, brief);
    } catch (...) {  // NOLINT(bugprone-empty-catch): Salesforce removes it after seven days
    }
  }

  const std::string& action() const { return action_; }

  void await(const CancelToken& cancel) {
    for (double pause = first_look_seconds;; pause = std::min(2 * pause, look_seconds_max)) {
      cancel.sleep(pause);
      const Json job = client_.get(resource_, action_, cancel);
      const std::string& state = job["state"].text();
      if (state.empty()) throw odd_reply(action_, "the job has no state");
      has_ended_ = state == "JobComplete" || state == "Failed" || state == "Aborted";
      if (state == "JobComplete") return;
      if (state == "Aborted")
        throw Error(ErrorKind::connection, fmt::format("cannot {}: someone aborted the job", action_),
                    "run again");
      if (state == "Failed") {
        throw Error(ErrorKind::source, fmt::format("cannot {}: {}", action_, job["errorMessage"].text()),
                    "run again, or give the option api=rest");
      }
    }
  }

  /// Replaces `body` by a page's CSV, perhaps in gzip. An empty locator is that of the first.
  ServiceResponse download(const std::string& locator, std::shared_ptr<ScratchFile>& body,
                           const CancelToken& cancel) const {
    std::string path = fmt::format("{}/results?maxRecords={}", client_.path_of(resource_), page_records_max);
    if (!locator.empty()) path += "&locator=" + percent_encode(locator);
    const auto start = [&] { body = std::make_shared<ScratchFile>("a bulk job's results"); };
    start();
    ServiceResponse response = client_.send({.kind = "results",
                                             .url = path,
                                             .headers = {"Accept: text/csv", "Accept-Encoding: gzip"},
                                             .on_body = [&](std::string_view bytes) { body->write(bytes); },
                                             .restart = start},
                                            cancel);
    if (!response.is_success()) throw failure(response, action_);
    return response;
  }

 private:
  const Client& client_;
  std::string action_;
  std::string resource_;
  bool has_ended_ = false;
};

/// One page of a job's results. It is fetched whole before it is read, so that a request can be repeated.
class BulkPage {
 public:
  BulkPage(const BulkJob& job, const std::string& locator, const std::vector<std::string>& fields,
           const CancelToken& cancel)
      : job_(job),
        response_(job.download(locator, body_, cancel)),
        file_({body_->name(), body_->size(), [body = body_] { return body; }}, "UTF-8"),
        window_(file_, 0, cancel) {
    Record header(fields.size());
    if (scan(header) && !std::ranges::equal(header, fields, equals_ignoring_case))
      throw odd_reply(job_.action(), "its columns are not those that were asked for");
  }

  bool next(Record& record) {
    if (scan(record)) return ++records_ > 0;
    const std::string promised = response_.header("sforce-numberofrecords");
    if (!promised.empty() && promised != std::to_string(records_))
      throw odd_reply(job_.action(), fmt::format("a page has {} of {} records", records_, quote(promised)));
    return false;
  }

  /// None after the last page.
  std::optional<std::string> next_locator() const {
    const std::string locator = response_.header("sforce-locator");
    if (locator.empty()) throw odd_reply(job_.action(), "it does not say whether more pages follow");
    return locator == "null" ? std::nullopt : std::optional(locator);
  }

 private:
  bool scan(Record& record) {
    if (window_.at_end()) return false;
    const csv::Record line = csv::peek_record(scanner_, window_, ends_);
    const bool is_whole = line.kind == csv::Record::Kind::fields || line.kind == csv::Record::Kind::blank;
    if (!is_whole || ends_.size() != record.size()) throw odd_reply(job_.action(), "its CSV is malformed");
    for (size_t i = 0, start = 0; i < record.size(); start = ends_[i++] + 1)
      record[i] = scanner_.decode(window_.text().substr(start, ends_[i] - start), scratch_).value_or("");
    window_.consume(line.size);
    return true;
  }

  const BulkJob& job_;
  std::shared_ptr<ScratchFile> body_;
  ServiceResponse response_;
  TextFile file_;
  Window window_;
  csv::Scanner scanner_{csv::Dialect{.separator = ","}};
  std::vector<uint32_t> ends_;
  std::string scratch_;
  uint64_t records_ = 0;
};

class BulkRecords : public Records {
 public:
  BulkRecords(const Client& client, const Query& query, const CancelToken& cancel)
      : fields_(query.soql.fields), cancel_(cancel), job_(client, query, cancel) {
    job_.await(cancel);
    page_.emplace(job_, "", fields_, cancel_);
  }

  bool next(Record& record) override {
    while (!page_->next(record)) {
      const std::optional<std::string> locator = page_->next_locator();
      if (!locator) return false;
      page_.emplace(job_, *locator, fields_, cancel_);
    }
    return true;
  }

 private:
  std::vector<std::string> fields_;
  const CancelToken& cancel_;
  BulkJob job_;
  std::optional<BulkPage> page_;
};

}  // namespace

std::unique_ptr<Records> open_bulk_query(const Client& client, const Query& query,
                                         const CancelToken& cancel) {
  return std::make_unique<BulkRecords>(client, query, cancel);
}

}  // namespace inlet::salesforce
