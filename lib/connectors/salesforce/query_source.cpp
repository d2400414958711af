#include "connectors/salesforce/query_source.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/salesforce/connector.h"
#include "connectors/salesforce/selection.h"
#include "connectors/salesforce/stamps.h"
#include "connectors/sql/naming.h"

namespace inlet::salesforce {
namespace {

/// Up to one page of the REST API, which answers sooner than a job starts and takes fewer requests.
constexpr int64_t rest_records_max = 2000;

class QuerySource : public Source {
 public:
  QuerySource(const Endpoint& endpoint, const CancelToken& cancel)
      : client_(endpoint.location), object_(endpoint.table), cancel_(cancel) {
    OptionReader options(endpoint.options);
    takes_deleted_ = options.take_bool(deleted_option).value_or(false);
    api_ = to_lower(options.take("api").value_or("auto"));
    if (api_ != "auto" && api_ != "bulk" && api_ != "rest")
      throw wrong_option("api", api_, "give auto, bulk or rest");
    if (endpoint.query.empty()) {
      takes_formulas_ = options.take_bool(formulas_option).value_or(true);
    } else {
      given_ = Soql::parse(endpoint.query);
    }
    options.finish(given_ ? "a Salesforce query" : "a Salesforce object");

    // Salesforce's names ignore case.
    identity_ = sql::identity_of(scheme, given_ ? "queries" : objects_schema,
                                 {"", given_ ? object_ : to_lower(object_)}, endpoint.query);
    identity_.name = fmt::format("{}/{}", scheme, object_.empty() ? "query" : object_);
    identity_.server = client_.fetch_org_id(cancel);
  }

  SourceIdentity identity() const override { return identity_; }
  void rule_out_replan() override { replans_left_ = 0; }

  Schema fetch_schema(const Schema& /*known*/) override {
    selection_ = given_ ? select_query(client_, *given_, cancel_)
                        : select_object(client_, object_, takes_formulas_, cancel_);
    schema_.clear();
    for (const FieldInfo& field : selection_.fields) schema_.push_back({field.name, field.type});
    return schema_;
  }

  std::vector<std::string> fetch_key() override {
    return find_field(schema_, "Id") ? std::vector<std::string>{"Id"} : std::vector<std::string>();
  }

  std::unique_ptr<Watermarks> watermarks(const std::string& column) override {
    const FieldInfo& field = field_named(column);
    if (field.type.id != TypeId::timestamp || !field.is_ordered || !selection_.soql.is_refinable())
      return nullptr;
    return std::make_unique<Stamps>(client_, query(), field, selection_.object->logs_deletes, loaded_);
  }

  ScanPlan plan(const ScanRequest& request) override {
    range_ = request.range;
    return {{Json::object()}};
  }

  std::unique_ptr<BatchReader> open(const Json& /*split*/, const LoadContext& context) override {
    if (!loaded_) warn_of_fields(context.findings);
    Query scan = query();
    if (range_) scan.soql = scan.soql.where(condition_for(field_named(range_->column), *range_));
    std::unique_ptr<Records> records = suits_bulk(scan, context.cancel) ? try_bulk(scan, context) : nullptr;
    if (!records) records = open_rest_query(client_, scan, replans_left_-- > 0, context.cancel);
    return read_records(std::move(records), schema_, range_, context);
  }

 private:
  Query query() const { return {selection_.soql, takes_deleted_}; }

  const FieldInfo& field_named(const std::string& column) const {
    return selection_.fields[require_field(schema_, column, "watermark column")];
  }

  void warn_of_fields(Findings& findings) const {
    if (!selection_.unread.empty())
      findings.warn("base64 and complex fields are not read: " + quote_all(selection_.unread));
    if (selection_.formulas.empty() || (takes_formulas_ && !range_)) return;
    findings.warn(fmt::format("formula fields are {}: {}",
                              takes_formulas_ ? "read again only when their record changes" : "left out",
                              quote_all(selection_.formulas)));
  }

  bool suits_bulk(const Query& scan, const CancelToken& cancel) const {
    if (api_ != "auto") return api_ == "bulk";
    // A job cannot divide a query that sorts or limits, and gives no compound values.
    if (!scan.soql.is_refinable() ||
        std::ranges::count(selection_.fields, FieldInfo::Shape::compound, &FieldInfo::shape) > 0)
      return false;
    // Only what is new counts, so that a run which finds nothing starts no job.
    if (range_ && loaded_) {
      const FieldInfo& field = field_named(range_->column);
      if (!range_->high || parse_stamp(field, *range_->high) <= *loaded_) return false;
    }
    try {
      const std::string text = fmt::format("{} LIMIT {}", scan.soql.text("COUNT()"), rest_records_max + 1);
      return ask(client_, scan, text, cancel).page["totalSize"].as_int() > rest_records_max;
    } catch (const Error& error) {
      // Some objects cannot be counted. A count that takes too long is of many records.
      if (error.kind() != ErrorKind::source || is_spent(error)) throw;
      return error.code() == "QUERY_TIMEOUT";
    }
  }

  /// Null if the REST API is to be asked instead.
  std::unique_ptr<Records> try_bulk(const Query& scan, const LoadContext& context) const {
    try {
      return open_bulk_query(client_, scan, context.cancel);
    } catch (const Error& error) {
      if (api_ == "bulk" || error.kind() != ErrorKind::source || is_spent(error)) throw;
      context.findings.warn(error.message() + " (so the REST API is asked, which takes more requests)");
      return nullptr;
    }
  }

  Client client_;
  std::string object_;
  std::optional<Soql> given_;
  const CancelToken& cancel_;
  bool takes_deleted_ = false;
  bool takes_formulas_ = true;
  std::string api_;
  SourceIdentity identity_;

  Selection selection_;
  Schema schema_;
  std::optional<WatermarkRange> range_;
  /// The watermark before this scan. None for a first or a full load.
  std::optional<int64_t> loaded_;
  int replans_left_ = 3;
};

}  // namespace

std::unique_ptr<Source> open_query_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<QuerySource>(source, cancel);
}

}  // namespace inlet::salesforce
