#include "connectors/salesforce/selection.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace inlet::salesforce {
namespace {

const FieldInfo* find_relationship(const ObjectInfo& object, std::string_view name) {
  const auto found = std::ranges::find_if(object.fields, [&](const FieldInfo& field) {
    return !field.targets.empty() && equals_ignoring_case(field.relationship, name);
  });
  return found == object.fields.end() ? nullptr : &*found;
}

Error missing_field(const ObjectInfo& object, std::string_view name, bool is_relationship) {
  std::vector<std::string> names;
  names.reserve(object.fields.size());
  for (const FieldInfo& field : object.fields)
    names.push_back(is_relationship ? field.relationship : field.name);
  const std::optional<std::string> meant = nearest(name, names);
  return {
      ErrorKind::source,
      fmt::format("{} has no {} {}", quote(object.name), is_relationship ? "parent" : "field", quote(name)),
      meant ? fmt::format("did you mean {}?", quote(*meant))
            : "check its API name, and that the app's user may see it"};
}

/// Follows paths from an object through its parents, and describes each of those once.
class PathResolver {
 public:
  PathResolver(const Client& client, const Soql& query, const CancelToken& cancel)
      : client_(client), query_(query), cancel_(cancel) {}

  const std::shared_ptr<const ObjectInfo>& object(const std::string& name) {
    std::shared_ptr<const ObjectInfo>& info = objects_[to_lower(name)];
    if (!info) info = describe(client_, name, cancel_);
    return info;
  }

  FieldInfo resolve(const std::string& path) {
    const ObjectInfo* at = object(query_.object).get();
    std::vector<std::string_view> steps = split(path, '.');
    const bool is_qualified =
        equals_ignoring_case(steps[0], query_.alias) ||
        (equals_ignoring_case(steps[0], at->name) && find_relationship(*at, steps[0]) == nullptr);
    std::string prefix;
    for (size_t i = is_qualified ? 1 : 0; i + 1 < steps.size(); ++i) {
      const FieldInfo* reference = find_relationship(*at, steps[i]);
      if (reference == nullptr) throw missing_field(*at, steps[i], true);
      prefix += reference->relationship + ".";
      // The object Name has the fields that parents of several kinds share.
      at = object(reference->targets.size() == 1 ? reference->targets[0] : "Name").get();
    }
    const FieldInfo* found = at->find(steps.back());
    if (found == nullptr) throw missing_field(*at, steps.back(), false);
    FieldInfo field = *found;
    field.name = prefix + field.name;
    field.is_ordered = field.is_ordered && prefix.empty();
    return field;
  }

 private:
  const Client& client_;
  const Soql& query_;
  const CancelToken& cancel_;
  std::map<std::string, std::shared_ptr<const ObjectInfo>> objects_;
};

}  // namespace

Selection select_object(const Client& client, const std::string& object, bool takes_formulas,
                        const CancelToken& cancel) {
  const std::shared_ptr<const ObjectInfo> info = describe(client, object, cancel);
  Selection selection{info, {{}, info->name}};
  for (const FieldInfo& field : info->fields) {
    if (field.shape == FieldInfo::Shape::opaque) selection.unread.push_back(field.name);
    if (field.is_formula) selection.formulas.push_back(field.name);
    if (field.shape != FieldInfo::Shape::plain || (field.is_formula && !takes_formulas)) continue;
    selection.fields.push_back(field);
    selection.soql.fields.push_back(field.name);
  }
  if (selection.fields.empty()) {
    throw Error(ErrorKind::source, fmt::format("{} has no field that can be read", quote(info->name)),
                "check what the app's user may see");
  }
  return selection;
}

Selection select_query(const Client& client, Soql query, const CancelToken& cancel) {
  PathResolver resolver(client, query, cancel);
  Selection selection{resolver.object(query.object), {}};
  for (std::string& path : query.fields) {
    const FieldInfo& field = selection.fields.emplace_back(resolver.resolve(path));
    if (field.shape == FieldInfo::Shape::opaque) {
      throw Error(
          ErrorKind::unsupported,
          fmt::format("{} is a base64 or complex field, which inlet does not read", quote(field.name)),
          "leave it out of the query");
    }
    if (std::ranges::count(selection.fields, field.name, &FieldInfo::name) > 1)
      throw Error(ErrorKind::config, fmt::format("the query selects {} twice", quote(field.name)),
                  "keep one");
    if (field.is_formula) selection.formulas.push_back(field.name);
    path = field.name;
  }
  selection.soql = std::move(query);
  return selection;
}

}  // namespace inlet::salesforce
