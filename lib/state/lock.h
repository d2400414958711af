#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/descriptor.h"

namespace inlet {

/// Holds a name against every other holder on this machine, threads of this process included, until it is
/// destroyed or the process dies. All names share one empty file.
class Lock {
 public:
  /// None if the name is held.
  static std::optional<Lock> try_acquire(const std::string& file, std::string_view name);
  /// Holds it together with others who share it. None if it is held alone.
  static std::optional<Lock> try_share(const std::string& file, std::string_view name);
  static bool is_held(const std::string& file, std::string_view name);

 private:
  explicit Lock(Descriptor file) : file_(std::move(file)) {}

  static std::optional<Lock> try_lock(const std::string& file, std::string_view name, short type);

  Descriptor file_;
};

}  // namespace inlet
