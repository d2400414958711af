#include <unicode/ures.h>

#include <memory>
#include <string>

#include "definitions/schedule/timing.h"

namespace inlet::schedule {
namespace {

/// From ICU's copy of Unicode's table. ICU's function for this lies in a library that would slow every start.
std::string zone_of_windows_name(const std::string& name) {
  using Table = std::unique_ptr<UResourceBundle, void (*)(UResourceBundle*)>;
  UErrorCode status = U_ZERO_ERROR;
  const Table all(ures_openDirect(nullptr, "windowsZones", &status), ures_close);
  const Table names(ures_getByKey(all.get(), "mapTimezones", nullptr, &status), ures_close);
  const Table regions(ures_getByKey(names.get(), name.c_str(), nullptr, &status), ures_close);
  int32_t size = 0;
  // Region 001 is the world.
  const UChar* zone = ures_getStringByKey(regions.get(), "001", &size, &status);
  return U_FAILURE(status) ? "" : std::string(zone, zone + size);
}

}  // namespace

const TimeZone* find_zone(std::string_view name) {
  if (const TimeZone* zone = TimeZone::find(name)) return zone;
  const std::string known = zone_of_windows_name(std::string(name));
  return known.empty() ? nullptr : TimeZone::find(known);
}

}  // namespace inlet::schedule
