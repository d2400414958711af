#include "connectors/salesforce/report.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/salesforce/connector.h"
#include "connectors/salesforce/describe.h"
#include "connectors/salesforce/records.h"
#include "connectors/sql/naming.h"

namespace inlet::salesforce {
namespace {

/// An id has these, and perhaps three more that only spell their case.
constexpr size_t id_length = 15;

class ListedRecords : public Records {
 public:
  explicit ListedRecords(const std::vector<Record>& records) : records_(records) {}

  bool next(Record& record) override {
    if (used_ == records_.size()) return false;
    record = records_[used_++];
    return true;
  }

 private:
  const std::vector<Record>& records_;
  size_t used_ = 0;
};

/// A report's result as rows. It has 2,000 at most.
class ReportTable {
 public:
  ReportTable(const Json& result, std::string action) : action_(std::move(action)) {
    const Json& layout = result["reportMetadata"];
    const Json& about = result["reportExtendedMetadata"];
    has_currencies_ = !layout["currency"].is_null();
    for (const char* axis : {"groupingsDown", "groupingsAcross"}) {
      for (const Json& grouping : layout[axis].items())
        add_column(about["groupingColumnInfo"][grouping["name"].text()], false);
    }
    for (const Json& name : layout["detailColumns"].items())
      add_column(about["detailColumnInfo"][name.text()], true);
    const std::vector<std::string> names = distinct_names(names_of(schema));
    for (size_t i = 0; i < names.size(); ++i) schema[i].name = names[i];

    const std::vector<Group> across = innermost(result, "groupingsAcross");
    for (const Group& down : innermost(result, "groupingsDown")) {
      for (const Group& other : across) {
        std::vector<const Json*> cells = down.cells;
        cells.insert(cells.end(), other.cells.begin(), other.cells.end());
        for (const Json& row : result["factMap"][down.key + "!" + other.key]["rows"].items())
          add_row(cells, row);
      }
    }
  }

  Schema schema;
  std::vector<Record> records;

 private:
  struct Group {
    std::string key;
    /// Its own, after those of the groups around it.
    std::vector<const Json*> cells;
  };

  struct Reading {
    /// A text's value is the id of the record that it links to.
    bool takes_label = false;
    bool adds_currency = false;
  };

  static std::vector<Group> innermost(const Json& result, const char* axis) {
    std::vector<Group> groups = {{"T", {}}};
    for (size_t level = 0; level < result["reportMetadata"][axis].items().size(); ++level) {
      std::vector<Group> inner;
      for (const Group& outer : groups) {
        for (const Json& cell : (level == 0 ? result[axis] : *outer.cells.back())["groupings"].items())
          inner.emplace_back(Group{cell["key"].text(), outer.cells}).cells.push_back(&cell);
      }
      groups = std::move(inner);
    }
    return groups;
  }

  void add_column(const Json& info, bool is_detail) {
    if (!info.is_object()) throw odd_reply(action_, "a column is not described");
    const std::string type = to_lower(info["dataType"].text());
    schema.push_back({info["label"].text(), type_of(type)});
    readings_.push_back({schema.back().type.id == TypeId::string && type != "id" && type != "time",
                         is_detail && has_currencies_ && type == "currency"});
    if (readings_.back().adds_currency)
      schema.push_back({info["label"].text() + " Currency", TypeId::string});
  }

  void add_row(std::vector<const Json*> cells, const Json& row) {
    for (const Json& cell : row["dataCells"].items()) cells.push_back(&cell);
    if (cells.size() != readings_.size()) throw odd_reply(action_, "a row does not fit its columns");
    Record& record = records.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) {
      const Json& value = (*cells[i])["value"];
      const Json& shown = value.is_null()            ? value
                          : readings_[i].takes_label ? (*cells[i])["label"]
                          : value.is_object()        ? value["amount"]
                                                     : value;
      record.push_back(shown.text());
      if (readings_[i].adds_currency) record.push_back(value["currency"].text());
    }
  }

  std::string action_;
  bool has_currencies_ = false;
  std::vector<Reading> readings_;
};

class ReportSource : public Source {
 public:
  ReportSource(const Endpoint& endpoint, const CancelToken& cancel)
      : client_(endpoint.location), id_(endpoint.table), cancel_(cancel) {
    OptionReader(endpoint.options).finish("a Salesforce report");
    if ((id_.size() != id_length && id_.size() != id_length + 3) ||
        !std::ranges::all_of(id_, [](char c) { return is_letter(c) || is_digit(c); })) {
      throw Error(ErrorKind::config, fmt::format("{} is not the id of a report", quote(id_)),
                  "take the 15 or 18 characters from 00O on in the report's address");
    }
    identity_ = sql::identity_of(scheme, reports_schema, {"", id_.substr(0, id_length)}, "");
    identity_.name = fmt::format("{}/{}.{}", scheme, reports_schema, id_);
    identity_.server = client_.fetch_org_id(cancel);
  }

  SourceIdentity identity() const override { return identity_; }

  Schema fetch_schema(const Schema& /*known*/) override {
    const std::string action = "run the report " + quote(id_);
    const Json result =
        client_.get(fmt::format("analytics/reports/{}?includeDetails=true", id_), action, cancel_);
    if (!result["factMap"].is_object()) throw odd_reply(action, "it is no report");
    if (result["reportMetadata"]["reportFormat"].text() == "MULTI_BLOCK") {
      throw Error(ErrorKind::unsupported,
                  fmt::format("{} is a joined report, which is no one table", quote(id_)),
                  "save each block as a report of its own");
    }
    if (!result["hasDetailRows"].bool_or(false) ||
        result["reportMetadata"]["detailColumns"].items().empty()) {
      throw Error(ErrorKind::unsupported, fmt::format("the report {} has only totals", quote(id_)),
                  "turn on its detail rows, and give it a column");
    }
    is_whole_ = result["allData"].bool_or(false);
    return table_.emplace(result, action).schema;
  }

  ScanPlan plan(const ScanRequest& /*request*/) override {
    if (is_whole_) return {{Json::object()}, table_->records.size()};
    throw Error(ErrorKind::source,
                fmt::format("the report {} has more rows than the {} that Salesforce's API gives", quote(id_),
                            table_->records.size()),
                "narrow the report's filters, or load its objects or a query instead");
  }

  std::unique_ptr<BatchReader> open(const Json& /*split*/, const LoadContext& context) override {
    return read_records(std::make_unique<ListedRecords>(table_->records), table_->schema, std::nullopt,
                        context);
  }

 private:
  Client client_;
  std::string id_;
  const CancelToken& cancel_;
  SourceIdentity identity_;
  std::optional<ReportTable> table_;
  bool is_whole_ = false;
};

}  // namespace

std::unique_ptr<Source> open_report(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<ReportSource>(source, cancel);
}

}  // namespace inlet::salesforce
