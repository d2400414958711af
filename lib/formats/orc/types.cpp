#include "formats/orc/types.h"

#include "base/text.h"
#include "formats/typed/values.h"

namespace inlet::orc {
namespace {

using typed::damaged;

constexpr int nesting_max = 100;

Type scalar_type(const StoredType& type) {
  switch (type.kind) {
    case Kind::boolean: return TypeId::boolean;
    case Kind::int8: return TypeId::int8;
    case Kind::int16: return TypeId::int16;
    case Kind::int32: return TypeId::int32;
    case Kind::int64: return type.spark_type == "timestamp_ntz" ? TypeId::timestamp_ntz : TypeId::int64;
    case Kind::float32: return TypeId::float32;
    case Kind::float64: return TypeId::float64;
    case Kind::string:
    case Kind::varchar:
    case Kind::character: return TypeId::string;
    case Kind::binary: return TypeId::binary;
    case Kind::timestamp: return type.spark_type == "timestamp" ? TypeId::timestamp : TypeId::timestamp_ntz;
    case Kind::instant: return TypeId::timestamp;
    case Kind::date: return TypeId::date;
    case Kind::decimal:
      if (type.precision > Type::precision_max) damaged("a decimal has too many digits");
      return type.precision == 0 ? Type(TypeId::string) : typed::decimal_type(type.precision, type.scale);
    default:
      throw Error(ErrorKind::unsupported,
                  fmt::format("the ORC type {} is not supported", static_cast<uint32_t>(type.kind)),
                  "write the file again without that column");
  }
}

bool is_nested(Kind kind) { return kind >= Kind::list && kind <= Kind::choice; }

/// Types are listed depth first, and `next` is the one to take.
Type take_type(const std::vector<StoredType>& types, uint32_t& next, int depth) {
  if (depth > nesting_max) throw Error(ErrorKind::unsupported, "its schema is nested too deeply");
  const StoredType& type = types[next++];
  const size_t count = type.children.size();
  const bool is_sound = type.kind == Kind::structure ? count == type.names.size()
                        : type.kind == Kind::choice  ? count > 0
                        : type.kind == Kind::map     ? count == 2
                                                     : count == (type.kind == Kind::list ? 1 : 0);
  if (!is_sound) damaged("a type has the wrong number of parts");
  if (!is_nested(type.kind)) return scalar_type(type);
  Schema fields;
  for (size_t i = 0; i < count; ++i) {
    if (type.children[i] != next || next == types.size()) damaged("its types are no tree");
    fields.push_back({child_name(type, i), take_type(types, next, depth + 1)});
    if (!is_utf8(fields.back().name)) damaged("a column's name is not valid UTF-8");
  }
  if (type.kind == Kind::list) return Type::list(std::move(fields[0].type));
  if (type.kind == Kind::map) return Type::map(std::move(fields[0].type), std::move(fields[1].type));
  return fields.empty() ? Type(TypeId::string) : Type::structure(std::move(fields));
}

}  // namespace

std::string child_name(const StoredType& type, size_t index) {
  return type.kind == Kind::structure ? type.names[index] : fmt::format("member{}", index);
}

Type root_type(const std::vector<StoredType>& types) {
  uint32_t next = 0;
  Type type = take_type(types, next, 0);
  if (next != types.size()) damaged("its types are no tree");
  return type;
}

}  // namespace inlet::orc
