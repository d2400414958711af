#pragma once

#include <functional>
#include <string>

#include "connections/connections.h"
#include "definitions/pipeline/compile.h"

namespace inlet::capture {

struct GatewayHost {
  StateFile& state;
  const Connections& connections;
  const CancelToken& cancel;
  /// May be called from any thread.
  std::function<void(const std::string&)> warn;
};

/// Throws what can be told without connecting to the source.
void check_gateway(const pipeline::Pipeline& gateway, const Connections& connections);

/// Stages each stream that an ingestion pipeline demands, on a thread of its own. Ends only by throwing: when
/// it is cancelled, or at a fault that will not pass.
[[noreturn]] void run_gateway(const pipeline::Pipeline& gateway, const GatewayHost& host);

/// Removes all that a gateway which is not running has staged.
void remove_staging(const pipeline::Spec& gateway, const Connections& connections);

}  // namespace inlet::capture
