#pragma once

#include "columns/type.h"
#include "formats/orc/metadata.h"

namespace inlet::orc {

/// The type of the footer's root. Throws if the types are no tree, or inlet has no form for one.
Type root_type(const std::vector<StoredType>& types);

/// Of a struct's field or a union's member.
std::string child_name(const StoredType& type, size_t index);

}  // namespace inlet::orc
