#pragma once

#include "engine/file_backlog.h"
#include "engine/file_queue.h"
#include "engine/reading.h"

namespace inlet {

struct NewFilesSettings {
  Takeover takeover = Takeover::refuse;
  /// About how many rows a commit should have; 0 for no limit.
  uint64_t commit_rows = 0;
  bool is_dry = false;
  /// That of a task that repeats, whose loads make one commit each. Without it the files are listed once, so
  /// the load ends although files keep arriving.
  FileBacklog* backlog = nullptr;
  /// For a task that has a queue. Without it the files are listed, and the queue is left alone.
  std::optional<FileQueue::Setting> queue = {};
};

/// Throws unless the source is files.
FileSet& require_files(const OpenTask& open);

/// Loads each file once. Throws unless the source is files. The references and the backlog outlive the
/// result.
std::unique_ptr<Reading> read_new_files(OpenTask& open, StateFile& state, const NewFilesSettings& settings,
                                        const CancelToken& cancel);

}  // namespace inlet
