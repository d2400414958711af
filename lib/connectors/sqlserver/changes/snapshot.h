#pragma once

#include <functional>
#include <memory>

#include "task/change_stream.h"

namespace inlet::sqlserver {

/// Its mark lies before its rows, so the first changes may be in them already. `on_end` is called when they
/// have been read.
std::unique_ptr<TableSnapshot> open_table_snapshot(const Endpoint& table, std::function<void()> on_end,
                                                   const CancelToken& cancel);

}  // namespace inlet::sqlserver
