#include "connectors/delta/table_turn.h"

#include <chrono>
#include <map>

#include "connectors/delta/source.h"

namespace inlet::delta {
namespace {

std::shared_ptr<std::recursive_timed_mutex> mutex_of_table(const std::string& location) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<std::recursive_timed_mutex>> in_use;
  const std::scoped_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<std::recursive_timed_mutex> found = in_use[location].lock();
  if (!found) in_use[location] = found = std::make_shared<std::recursive_timed_mutex>();
  return found;
}

}  // namespace

TableTurn::TableTurn(const Storage& table, const CancelToken& cancel)
    : mutex_(mutex_of_table(table.canonical_root())), lock_(*mutex_, std::defer_lock) {
  // ThreadSanitizer does not see a lock that is taken by the steady clock.
  while (!lock_.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(100)))
    cancel.check();
}

}  // namespace inlet::delta
