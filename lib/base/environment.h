#pragma once

#include <cstdlib>

namespace inlet {

/// An environment variable's value. Null if it is not set, or empty.
inline const char* filled_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace inlet
