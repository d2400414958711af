#pragma once

#include <string>

#include "definitions/node.h"
#include "definitions/schedule/timing.h"

// The parts of a Fabric item beside its content.
namespace inlet::copyjob {

struct ItemIdentity {
  std::string name = {};
  std::string id = {};
};

/// The `.platform` of an item of any type.
ItemIdentity read_platform(const Node& root);

/// An id that is always the same for one text.
std::string uuid_of(std::string_view text);

/// The times of the schedules that are enabled.
std::vector<schedule::Timing> read_schedules(const Node& root);

}  // namespace inlet::copyjob
