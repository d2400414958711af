#pragma once

#include <string_view>

namespace inlet {

/// For what cannot lie in an object store, whose URL would otherwise be taken for a relative path. `what` is
/// such as "the state file". The error shows no settings.
void refuse_store(std::string_view path, std::string_view what);

/// For a path that starts with the `~` of a shell which has not expanded it, as after `sqlite:` or in a
/// crontab's variable. A folder may really have that name.
void refuse_tilde(std::string_view path);

}  // namespace inlet
