#pragma once

#include <cstdint>

#include "base/time.h"
#include "state/state_file.h"

// How long runs, reports, updates and events are kept. The setting is in the state file, so that every
// process agrees.
namespace inlet {

constexpr int64_t default_retention_micros = 90 * micros_per_day;
constexpr int64_t kept_forever = 0;

int64_t fetch_retention(StateFile& state);
/// Applies it at once.
void set_retention(StateFile& state, int64_t micros);

/// Mostly one look-up: it removes a bounded batch, and only once an hour unless more is left. It keeps live
/// runs, those with a load to resume, updates that have not ended, and each pipeline's newest. Never throws.
void prune_history(StateFile& state);

}  // namespace inlet
