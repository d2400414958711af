#include "formats/parquet/shred.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace inlet::parquet {
namespace {

Annotation annotation_of(const Type& type) {
  if (type.is_integer()) return {Logical::integer, static_cast<int>(type.width() * 8)};
  if (type.is_timestamp()) return {.kind = Logical::timestamp, .is_utc = type.id == TypeId::timestamp};
  switch (type.id) {
    case TypeId::decimal: return {.kind = Logical::decimal, .precision = type.precision, .scale = type.scale};
    case TypeId::string: return {Logical::string};
    case TypeId::date: return {Logical::date};
    case TypeId::list: return {Logical::list};
    case TypeId::map: return {Logical::map};
    default: return {};
  }
}

[[noreturn]] void refuse(const Leaf& place, std::string_view why) {
  throw Error(ErrorKind::unsupported,
              fmt::format("cannot write column {} as Parquet: {}", quote(join(place.path, ".")), why),
              "leave the column out, or load it as text");
}

/// `place` describes the parent.
void add_field(Layout& layout, const Field& field, const std::string& stored_name, Leaf place) {
  const Type& type = field.type;
  place.path.push_back(field.name);
  place.stored_path.push_back(stored_name);
  if (place.stored_path.size() > nesting_max) refuse(place, "it is nested too deeply");
  place.definition_max += field.nullable ? 1 : 0;
  layout.elements.push_back({.name = stored_name,
                             .repetition = field.nullable ? Repetition::optional : Repetition::required,
                             .children = type.id == TypeId::structure ? type.children.size() : 1,
                             .annotation = annotation_of(type),
                             .id = field.id});
  if (!type.is_nested()) {
    layout.elements.back().physical = physical_of(type);
    layout.elements.back().fixed_length = sizeof(Int128);
    place.type = type;
    layout.leaves.push_back(std::move(place));
  } else if (type.id == TypeId::structure) {
    if (type.children.empty()) refuse(place, "it is a struct with no fields");
    for (const Field& child : type.children) add_field(layout, child, child.name, place);
  } else {
    const bool is_map = type.id == TypeId::map;
    place.stored_path.emplace_back(is_map ? "key_value" : "list");
    ++place.definition_max;
    ++place.repetition_max;
    layout.elements.push_back({.name = place.stored_path.back(),
                               .repetition = Repetition::repeated,
                               .children = type.children.size()});
    add_field(layout, type.children[0], is_map ? "key" : "element", place);
    if (is_map) add_field(layout, type.children[1], "value", place);
  }
}

/// Eight bytes of 0 or 1.
uint64_t bits_to_bytes(uint8_t bits) {
  constexpr uint64_t ones = 0x0101010101010101;
  return ((bits * ones & 0x8040201008040201) + 0x7F * ones) >> 7 & ones;
}

[[noreturn]] void refuse_null(const Field& field) {
  throw Error(ErrorKind::data, fmt::format("{} holds a NULL but is not nullable", quote(field.name)),
              "fill in the value, or let the destination's column take NULLs");
}

}  // namespace

Layout lay_out(const Schema& schema) {
  if (schema.empty()) throw Error(ErrorKind::unsupported, "cannot write Parquet with no columns");
  Layout layout;
  layout.elements.push_back({.name = "schema", .children = schema.size()});
  for (const Field& field : schema) add_field(layout, field, field.name, {});
  return layout;
}

/// A view with one slot for each level that the leaves below will get. Fields without NULLs share their
/// parent's.
struct Shredder::Slots {
  static constexpr uint8_t open = UINT8_MAX;
  static_assert(nesting_max < open);

  struct Store {
    std::vector<uint32_t> rows;
    std::vector<uint8_t> ends;
    std::vector<uint8_t> repetitions;
  };

  /// The row of each slot that is open, rising.
  std::span<const uint32_t> rows;
  /// For a slot that ended above, in a NULL or an empty list, its definition level.
  std::span<const uint8_t> ends;
  const uint8_t* repetitions = nullptr;
  /// That of the open slots.
  uint8_t definition = 0;
  uint8_t depth = 0;

  Slots without_nulls(const Column& column, Store& store) const {
    store.rows.resize(rows.size());
    store.ends.assign(ends.begin(), ends.end());
    const uint32_t* next = rows.data();
    uint32_t* kept = store.rows.data();
    for (uint8_t& end : store.ends) {
      if (end != open) continue;
      *kept = *next++;
      const bool is_present = !column.is_null(*kept);
      end = static_cast<uint8_t>(definition | -static_cast<int>(is_present));
      kept += static_cast<size_t>(is_present);
    }
    return {{store.rows.data(), kept}, store.ends, repetitions, definition, depth};
  }

  Slots entries_of(const Column& list, Store& store) const {
    const uint32_t* const offsets = list.offsets().data();
    const uint32_t first = rows.empty() ? 0 : offsets[rows.front()];
    const uint32_t reach = rows.empty() ? 0 : offsets[rows.back() + 1] - first;
    const auto inner = static_cast<uint8_t>(depth + 1);
    // Only a list's first slot differs from these, so no loop depends on its length.
    store.ends.assign(ends.size() + reach, open);
    store.repetitions.assign(store.ends.size(), inner);
    const uint32_t* row = rows.data();
    size_t slots = 0;
    size_t entries = 0;
    for (size_t i = 0; i < ends.size(); ++i) {
      uint32_t length = 0;
      if (ends[i] == open) {
        length = offsets[*row + 1] - offsets[*row];
        ++row;
      }
      const bool has_entries = length > 0;
      store.ends[slots] =
          static_cast<uint8_t>(std::min(ends[i], definition) | -static_cast<int>(has_entries));
      store.repetitions[slots] = repetitions != nullptr ? repetitions[i] : 0;
      slots += length + static_cast<size_t>(!has_entries);
      entries += length;
    }
    if (entries == reach) {
      store.rows.resize(entries);
      std::iota(store.rows.begin(), store.rows.end(), first);
    } else {
      for (const uint32_t one : rows) {
        for (uint32_t entry = offsets[one]; entry < offsets[one + 1]; ++entry) store.rows.push_back(entry);
      }
    }
    return {store.rows,
            {store.ends.data(), slots},
            store.repetitions.data(),
            static_cast<uint8_t>(definition + 1),
            inner};
  }
};

void Shredder::shred(const Field& field, const Column& column, size_t first, size_t count,
                     const OnLeaf& on_leaf) {
  if (!field.type.is_nested()) return shred_flat(field, column, first, count, on_leaf);
  Slots::Store store{std::vector<uint32_t>(count), std::vector<uint8_t>(count, Slots::open)};
  std::iota(store.rows.begin(), store.rows.end(), static_cast<uint32_t>(first));
  descend(field, column, {store.rows, store.ends}, on_leaf);
}

void Shredder::shred_flat(const Field& field, const Column& column, size_t first, size_t count,
                          const OnLeaf& on_leaf) {
  if (column.null_count() == 0)
    return on_leaf({.levels = count, .values = gatherer_.range(column, first, count)});
  if (!field.nullable) refuse_null(field);
  definitions_.resize(count);
  rows_.resize(count * sizeof(uint32_t));
  auto* const definitions = definitions_.as<uint8_t>();
  auto* const rows = rows_.as<uint32_t>();
  size_t present = 0;
  for (size_t at = 0; at < count; at += 64) {
    const uint64_t valid =
        column.validity_from(first + at) & ~uint64_t{0} >> (64 - std::min<size_t>(count - at, 64));
    // A whole word is written, into the buffer's slack if need be.
    for (size_t i = 0; i < 64; i += 8) {
      const uint64_t flags = bits_to_bytes(static_cast<uint8_t>(valid >> i));
      std::memcpy(definitions + at + i, &flags, sizeof flags);
    }
    for (uint64_t rest = valid; rest != 0; rest &= rest - 1)
      rows[present++] = static_cast<uint32_t>(first + at + std::countr_zero(rest));
  }
  on_leaf({count, definitions, nullptr, gatherer_.rows(column, {rows, present})});
}

void Shredder::descend(const Field& field, const Column& column, Slots slots, const OnLeaf& on_leaf) {
  Slots::Store present;
  const size_t rows = slots.rows.size();
  if (column.null_count() > 0) slots = slots.without_nulls(column, present);
  if (field.nullable) {
    ++slots.definition;
  } else if (slots.rows.size() < rows) {
    refuse_null(field);
  }
  if (!field.type.is_nested()) {
    Shreds shreds{slots.ends.size(), nullptr, slots.repetitions, gatherer_.rows(column, slots.rows)};
    if (slots.rows.size() < shreds.levels) {
      definitions_.resize(shreds.levels);
      shreds.definitions = definitions_.as<uint8_t>();
      std::ranges::transform(slots.ends, definitions_.as<uint8_t>(),
                             [most = slots.definition](uint8_t end) { return std::min(end, most); });
    }
    return on_leaf(shreds);
  }
  Slots::Store entries;
  if (field.type.id != TypeId::structure) slots = slots.entries_of(column, entries);
  for (size_t i = 0; i < field.type.children.size(); ++i) {
    descend(field.type.children[i], column.children()[i], slots, on_leaf);
  }
}

size_t Shredder::memory_bytes() const {
  return gatherer_.memory_bytes() + definitions_.capacity() + rows_.capacity();
}

}  // namespace inlet::parquet
