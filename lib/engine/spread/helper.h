#pragma once

#include "connections/connections.h"

namespace inlet::spread {

struct HelperSetting {
  StateFile& state;
  const Connections& connections;
  const CancelToken& cancel;
  /// As RunOptions has it.
  size_t threads = 0;
};

struct Answer {
  Json line;
  /// Another run had one of the line's tasks, and that may be another attempt at the line.
  bool is_busy = false;
};

/// Does one work line. A fault that any attempt would meet is in the answer; one that another time or another
/// machine may be spared is thrown.
Answer do_work(std::string_view text, const HelperSetting& setting);

}  // namespace inlet::spread
