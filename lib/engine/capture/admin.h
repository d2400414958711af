#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "connections/connections.h"
#include "definitions/job.h"
#include "engine/open_task.h"

// Looking at change streams, and ending them, outside a run.
namespace inlet {

/// What a task's source table was known as, if that is remembered.
using RecallSource = std::function<std::optional<SourceIdentity>(const Task&)>;

/// Takes the job's captured tasks off their streams, so that no source keeps its log for them. A stream that
/// feeds none of Job::left_out is removed from its source. The destinations keep their rows. Throws if a run
/// on this machine is reading a stream, or none of its tasks can be opened. Returns warnings.
/// With `recall`, a table that the source has dropped can go too.
std::vector<std::string> release_streams(const Job& job, StateFile& state, const Connections& connections,
                                         const CancelToken& cancel, const RecallSource& recall = {});

/// Adds to a description of the task's position what its stream can tell, if it has one.
void describe_stream(Json& description, const OpenTask& open, const DestinationState& destination,
                     const StateFile& state, const Connections& connections, const CancelToken& cancel);

/// Lets a task that is to start again stay on its stream.
void carry_stream(const DestinationState& destination, Position& next);

}  // namespace inlet
