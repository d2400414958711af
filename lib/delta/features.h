#pragma once

#include <string_view>

#include "delta/actions.h"

// Table features: which ones a protocol has, and which ones inlet honours.
namespace inlet::delta {

/// Whether the protocol lists the feature, or implies it by an old-style version.
bool has_feature(const Protocol& protocol, std::string_view name);

/// The lowest protocol that has the feature and all that `protocol` has.
Protocol with_feature(const Protocol& protocol, std::string_view name);

/// These throw an `unsupported` error that names what inlet cannot honour.
void check_readable(const Protocol& protocol);
void check_writable(const Protocol& protocol);

/// Whether a writer may make new ones.
bool takes_deletion_vectors(const TableState& table);

}  // namespace inlet::delta
