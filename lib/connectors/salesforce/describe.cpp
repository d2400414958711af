#include "connectors/salesforce/describe.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/text.h"
#include "base/time.h"
#include "connectors/salesforce/connector.h"
#include "connectors/sql/naming.h"

namespace inlet::salesforce {
namespace {

/// Salesforce answers queries of these only if they name a parent, a user or the like.
constexpr std::string_view objects_that_need_filters =
    " Announcement ApexTypeImplementor AppTabMember CollaborationGroupRecord ColorDefinition"
    " ContentDocumentLink ContentFolderItem ContentFolderMember DataStatistics DataType DatacloudAddress"
    " DatacloudDandBCompany EntityParticle FieldDefinition FieldHistoryArchive FlexQueueItem FlowTestView"
    " FlowVariableView FlowVersionView IconDefinition IdeaComment ListViewChartInstance"
    " NetworkUserHistoryRecent OutgoingEmail OutgoingEmailRelation OwnerChangeOptionInfo PicklistValueInfo"
    " PlatformAction RelatedListColumnDefinition RelatedListDefinition RelationshipDomain RelationshipInfo"
    " SearchLayout SiteDetail UserEntityAccess UserFieldAccess UserRecordAccess Vote ";

/// Described as integers, and sent with fractions.
constexpr std::string_view false_integers =
    " Site.DailyBandwidthUsed Site.DailyRequestTimeUsed Knowledge__kav.Attachment__Length__s ";

bool is_among(std::string_view words, std::string_view word) {
  return words.find(fmt::format(" {} ", word)) != npos;
}

/// Big objects, external objects and the histories of trending have rules of their own for queries.
bool is_readable_whole(const Json& object) {
  const std::string& name = object["name"].text();
  return object["retrieveable"].bool_or(true) && !object["deprecatedAndHidden"].bool_or(false) &&
         !is_among(objects_that_need_filters, name) && !name.ends_with("__b") && !name.ends_with("__x") &&
         !name.ends_with("__hd");
}

FieldInfo parse_field(const std::string& object, const Json& field) {
  const std::string& name = field["name"].as_string();
  const std::string type = to_lower(field["type"].as_string());
  if (!is_api_name(name)) throw odd_reply("describe " + quote(object), "a field is called " + quote(name));
  return {.name = name,
          .type = type_of(is_among(false_integers, object + "." + name) ? "double" : type),
          .shape = is_among(" address location ", type)      ? FieldInfo::Shape::compound
                   : is_among(" base64 complexvalue ", type) ? FieldInfo::Shape::opaque
                                                             : FieldInfo::Shape::plain,
          .is_nullable = field["nillable"].bool_or(true),
          // Roll-up summaries are calculated too, but they are stored, and move the record's stamp.
          .is_formula = !field["calculatedFormula"].text().empty(),
          .is_ordered = field["filterable"].bool_or(false) && field["sortable"].bool_or(false),
          .relationship = field["relationshipName"].text(),
          .targets = field["referenceTo"].as_strings()};
}

ObjectInfo fetch_description(const Client& client, const std::string& object, const CancelToken& cancel) {
  const auto missing = [&] {
    return sql::missing_table({"", object}, "Salesforce", fetch_objects(client, cancel));
  };
  if (!is_api_name(object)) throw missing();
  const std::string action = "describe " + quote(object);
  const ServiceResponse response =
      client.send({.kind = "describe", .url = client.path_of("sobjects/" + object + "/describe")}, cancel);
  if (response.status == 404) throw missing();
  const Json document = document_of(response, action);
  ObjectInfo info{document["name"].text(), {}, document["replicateable"].bool_or(false)};
  if (!equals_ignoring_case(info.name, object)) throw odd_reply(action, "it is of another object");
  for (const Json& field : document["fields"].items()) info.fields.push_back(parse_field(info.name, field));
  return info;
}

}  // namespace

const FieldInfo* ObjectInfo::find(std::string_view field) const {
  const auto found = std::ranges::find_if(
      fields, [&](const FieldInfo& one) { return equals_ignoring_case(one.name, field); });
  return found == fields.end() ? nullptr : &*found;
}

bool is_api_name(std::string_view text) {
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
}

Type type_of(std::string_view salesforce_type) {
  // A field's precision and scale bind only what is typed into a form: the API stores and gives more digits.
  if (is_among(" currency double percent ", salesforce_type)) return Type::decimal(Type::precision_max, 18);
  if (is_among(" int long ", salesforce_type)) return TypeId::int64;
  if (salesforce_type == "boolean") return TypeId::boolean;
  if (salesforce_type == "date") return TypeId::date;
  return salesforce_type == "datetime" ? TypeId::timestamp : TypeId::string;
}

std::shared_ptr<const ObjectInfo> describe(const Client& client, const std::string& object,
                                           const CancelToken& cancel, double age_max) {
  struct Answer {
    std::shared_ptr<const ObjectInfo> info;
    double time = 0;
  };
  static std::mutex mutex;
  static std::map<std::string, Answer> answers;
  const std::string key = client.key() + to_lower(object);
  if (const std::scoped_lock lock(mutex); answers.contains(key)) {
    if (steady_seconds() - answers[key].time < age_max) return answers[key].info;
  }
  auto info = std::make_shared<const ObjectInfo>(fetch_description(client, object, cancel));
  const std::scoped_lock lock(mutex);
  answers[key] = {info, steady_seconds()};
  return info;
}

std::vector<TableName> fetch_objects(const Client& client, const CancelToken& cancel) {
  const Json document = client.get("sobjects", "list the objects", cancel);
  if (!document["sobjects"].is_array()) throw odd_reply("list the objects", "it holds no list");
  std::vector<TableName> names;
  for (const Json& object : document["sobjects"].items()) {
    if (object["queryable"].bool_or(false))
      names.push_back({std::string(objects_schema), object["name"].as_string(), !is_readable_whole(object)});
  }
  return names;
}

}  // namespace inlet::salesforce
