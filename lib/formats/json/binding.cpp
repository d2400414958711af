#include "formats/json/binding.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "formats/records/syntax.h"

namespace inlet::json {
namespace {

/// Values below this are kept as text, since some readers of Delta refuse types that are not much deeper.
constexpr int inferred_depth_max = 32;

/// Whether distinct_names could have made `name` of `stem`.
bool is_numbered(std::string_view name, const std::string& stem) {
  return name.size() > stem.size() + 1 && name.starts_with(stem) && name[stem.size()] == '_' &&
         std::ranges::all_of(name.substr(stem.size() + 1), is_digit);
}

/// Names for an object's keys that are distinct ignoring case. A key keeps the field that it has in `known`,
/// and the order in which keys appear has no say, so that every load uses the same names.
std::vector<std::string> field_names(std::vector<std::string> keys, const Schema& known) {
  std::vector<size_t> waiting(keys.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  // Lower case sorts last, and is the likeliest to be the main spelling.
  std::ranges::sort(waiting, std::greater(), [&](size_t i) -> const std::string& { return keys[i]; });
  std::ranges::replace(keys, "", empty_key_name);

  std::vector<std::string> names(keys.size());
  std::vector<std::string> unclaimed = names_of(known);
  const auto claim = [&](const auto& fits) {
    std::erase_if(waiting, [&](size_t i) {
      const auto name =
          std::ranges::find_if(unclaimed, [&](const std::string& n) { return fits(n, keys[i]); });
      if (name == unclaimed.end()) return false;
      names[i] = std::move(*name);
      unclaimed.erase(name);
      return true;
    });
  };
  claim([](const std::string& name, const std::string& key) { return name == key; });
  claim([&](const std::string& name, const std::string& key) {
    return is_numbered(name, key) && find_field(known, key);
  });
  claim([](const std::string& name, const std::string& key) { return equals_ignoring_case(name, key); });

  std::vector<std::string> all = names_of(known);
  for (const size_t i : waiting) all.push_back(keys[i]);
  all = distinct_names(std::move(all));
  for (size_t n = 0; n < waiting.size(); ++n) names[waiting[n]] = std::move(all[known.size() + n]);
  return names;
}

/// A field of a struct, and the keys that fill it.
struct Slot {
  std::string name;
  const Type* known = nullptr;
  /// Places among the shape's keys.
  std::vector<size_t> keys = {};
};

struct Place {
  std::string path;
  int depth = 0;

  Place member(const std::string& name) const { return {depth > 0 ? path + "." + name : name, depth + 1}; }
  Place element() const { return {path, depth + 1}; }
};

class Binder {
 public:
  Binder(bool is_final, bool adds_fields, bool skips_hollow_keys, const Dialect& dialect,
         const Spelling& spelling)
      : is_final_(is_final), dialect_(dialect), spelling_(spelling) {
    binding_.adds_fields = adds_fields;
    binding_.skips_hollow_keys = skips_hollow_keys;
  }

  Binding run(const Shape& records, const Schema& known) && {
    binding_.root = bind_struct(records, known, {});
    binding_.has_leftovers = dialect_.rules() && !binding_.root.children.empty();
    return std::move(binding_);
  }

 private:
  Node bind(const Shape& shape, const Type* known, const Place& place) {
    if (!spelling_.keeps_known_types()) known = nullptr;
    const TypeId form = known != nullptr        ? known->id
                        : is_text(shape, place) ? TypeId::string
                                                : form_of(shape);
    Node node = form == TypeId::structure
                    ? bind_struct(shape, known != nullptr ? known->children : Schema(), place)
                : form == TypeId::list ? bind_list(shape, known, place)
                : form == TypeId::map  ? bind_map(shape, *known, place)
                                       : bind_scalar(shape, known, place);
    node.is_provisional = node.parser ? node.parser->is_provisional() : known == nullptr && !is_final_;
    return node;
  }

  /// Whether a new field is a string whatever else is seen.
  bool is_text(const Shape& shape, const Place& place) const {
    const bool has_scalars = shape.has_literals || shape.has_strings;
    const bool has_arrays = !shape.elements.empty();
    if (!spelling_.infers_types() || shape.has_too_many_keys()) return true;
    if (shape.has_objects || has_arrays)
      return has_scalars || (shape.has_objects && has_arrays) || place.depth > inferred_depth_max;
    return (has_scalars && dialect_.keeps_scalars_as_text()) ||
           (shape.has_strings && !dialect_.infers_times());
  }

  /// A struct, a list, or string for anything else.
  static TypeId form_of(const Shape& shape) {
    if (!shape.elements.empty()) return TypeId::list;
    return shape.keys.empty() ? TypeId::string : TypeId::structure;
  }

  bool is_skipped(const Shape& shape) const { return binding_.skips_hollow_keys && shape.is_hollow(); }

  Node bind_struct(const Shape& shape, const Schema& known, const Place& place) {
    Node node{.path = place.path, .type = TypeId::structure, .may_grow = binding_.adds_fields && !is_final_};
    for (const Slot& slot :
         dialect_.rules() ? slots_by_rules(shape, known, place, node) : slots_by_name(shape, known, place)) {
      Shape merged;
      for (const size_t key : slot.keys) {
        node.places.emplace(shape.keys[key], node.children.size());
        if (slot.keys.size() > 1) merged.merge(shape.members[key]);
      }
      if (slot.keys.empty()) node.places.emplace(slot.name, node.children.size());
      node.keys.emplace_back(slot.keys.empty() ? slot.name : shape.keys[slot.keys[0]]);
      node.children.push_back(bind(slot.keys.size() == 1 ? shape.members[slot.keys[0]] : merged, slot.known,
                                   place.member(slot.name)));
      node.type.children.push_back({slot.name, node.children.back().type});
    }
    return node;
  }

  /// Every key gets a field. A nested struct keeps the known fields that were not seen, so that it needs no
  /// cast.
  std::vector<Slot> slots_by_name(const Shape& shape, const Schema& known, const Place& place) const {
    const bool is_nested = place.depth > 0;
    std::vector<Slot> slots;
    for (size_t i = 0; is_nested && i < known.size(); ++i) slots.push_back({known[i].name, &known[i].type});
    const std::vector<std::string> names = field_names(shape.keys, known);
    for (size_t i = 0; i < names.size(); ++i) {
      const std::optional<size_t> match = find_field(known, names[i]);
      if (match && is_nested) {
        slots[*match].keys = {i};
      } else if (match || !is_skipped(shape.members[i])) {
        slots.push_back({names[i], match ? &known[*match].type : nullptr, {i}});
      }
    }
    // Empty objects are rows too, and rows need a column.
    if (slots.empty() && shape.has_objects && !known.empty())
      slots.push_back({known[0].name, &known[0].type});
    return slots;
  }

  /// The known fields, and then those that the rules add.
  std::vector<Slot> slots_by_rules(const Shape& shape, const Schema& known, const Place& place, Node& node) {
    const size_t slots_max = place.depth > 0 ? Shape::keys_max : columns_max;
    std::vector<Slot> slots;
    const auto add = [&](Slot slot) {
      node.folded_places.emplace(to_lower(slot.name), slots.size());
      slots.push_back(std::move(slot));
    };
    for (const Field& field : known) add({field.name, &field.type});
    for (size_t i = 0; i < shape.keys.size(); ++i) {
      const std::string name(shape.keys[i].empty() ? empty_key_name : shape.keys[i]);
      if (const auto found = node.folded_places.find(to_lower(name)); found != node.folded_places.end()) {
        Slot& slot = slots[found->second];
        if (slot.name == name || dialect_.rules()->ignores_case) slot.keys.push_back(i);
      } else if (binding_.adds_fields && is_skipped(shape.members[i])) {
        binding_.hollow_keys.push_back(place.member(name).path);
      } else if (binding_.adds_fields && slots.size() < slots_max) {
        add({name, nullptr, {i}});
      }
    }
    if (slots.size() >= slots_max || shape.has_too_many_keys()) node.may_grow = false;
    return slots;
  }

  Node bind_list(const Shape& shape, const Type* known, const Place& place) {
    Node element = bind(shape.elements.empty() ? nothing_ : shape.elements[0],
                        known != nullptr ? &known->children[0].type : nullptr, place.element());
    Node node{place.path, Type::list(element.type)};
    node.children.push_back(std::move(element));
    return node;
  }

  Node bind_map(const Shape& shape, const Type& known, const Place& place) {
    // Keys are always strings, whatever they spell, and their type never changes.
    Node key{place.path, known.children[0].type};
    if (!key.type.is_nested()) key.parser.emplace(Guess(), &key.type, true, spelling_);
    Node value = bind(shape.any_member(), &known.children[1].type, place.element());
    Node node{place.path, Type::map(key.type, value.type)};
    node.children.push_back(std::move(key));
    node.children.push_back(std::move(value));
    return node;
  }

  Node bind_scalar(const Shape& shape, const Type* known, const Place& place) const {
    const bool is_settled = known == nullptr && is_text(shape, place);
    const ValueParser parser(is_settled ? Guess::text() : shape.scalars, known, is_final_, spelling_);
    const bool is_string = parser.type().id == TypeId::string;
    const bool is_strict = known != nullptr && dialect_.rules() && !is_string;
    const bool takes_anything = parser.takes_any_text() && !is_strict;
    return {.path = place.path,
            .type = parser.type(),
            .takes_strings = takes_anything || (is_string && !dialect_.infers_times()),
            .takes_anything = takes_anything,
            .is_strict = is_strict,
            .parser = parser};
  }

  bool is_final_;
  const Dialect& dialect_;
  const Spelling& spelling_;
  Shape nothing_;
  Binding binding_;
};

}  // namespace

Binding bind_columns(const Shape& records, const Schema& known, bool is_final, const Dialect& dialect,
                     const Spelling& spelling) {
  const std::optional<SchemaRules>& rules = dialect.rules();
  const bool adds_fields = !rules || rules->adds_columns || known.empty();
  if (adds_fields && records.has_too_many_keys()) {
    throw Error(ErrorKind::data, fmt::format("the records have more than {} different keys", columns_max),
                "each key is a column; move keys that are data into a nested object");
  }
  // A type that no value has shown would be a guess, and a table keeps it for good.
  const bool can_wait = rules && rules->adds_later && spelling.infers_types();
  const bool leaves_no_column = is_final && (known.empty() || !rules) && records.is_hollow();
  const bool skips_hollow_keys = dialect.drops_hollow_keys().value_or(can_wait) && !leaves_no_column;
  return Binder(is_final, adds_fields, skips_hollow_keys, dialect, spelling).run(records, known);
}

}  // namespace inlet::json
