#pragma once

#include <string_view>

namespace inlet {

/// For what cannot lie in an object store, whose URL would otherwise be taken for a relative path. `what` is
/// such as "the state file". The error shows no settings.
void refuse_store(std::string_view path, std::string_view what);

}  // namespace inlet
