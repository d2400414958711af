#pragma once

#include <string>
#include <string_view>

// Secrets that no location's shape gives away: keys from files, and what was fetched. Thread-safe.
namespace inlet {

/// From now on every Error hides it. One of a few characters is not kept, since hiding
/// it in other words would show what it is.
void remember_secret(std::string_view secret);

/// The text with `***` for each remembered secret, also where it is escaped for a URL.
std::string hide_secrets(std::string text);

}  // namespace inlet
