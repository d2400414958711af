#include "engine/compactor.h"

#include "connectors/connector.h"

namespace inlet {

Compactor::Compactor(const Connections& connections, const CancelToken& cancel)
    : connections_(connections),
      cancel_(&cancel),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

Compactor::~Compactor() { cancel_.cancel(); }

void Compactor::note(const Task& task, TaskReport& report) {
  // A database sees to its own files, and opening it would take a connection.
  if (!connections_.database_kind(task.destination).empty()) return;
  const std::scoped_lock lock(mutex_);
  if (auto found = warnings_.extract(report.destination))
    report.warnings.insert(report.warnings.end(), found.mapped().begin(), found.mapped().end());
  if (waiting_.emplace(report.destination, task.destination).second) queue_.push_back(report.destination);
  changed_.notify_one();
}

void Compactor::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !cancel_.is_cancelled()) {
    const auto table = waiting_.extract(queue_.front());
    queue_.pop_front();
    lock.unlock();
    Findings findings;
    try {
      open_sink(connections_.resolve(table.mapped()), cancel_)->compact({findings, cancel_});
    } catch (...) {
      if (cancel_.is_cancelled()) return;
      findings.warn("could not compact the table: " + current_error().message());
    }
    lock.lock();
    warnings_[table.key()] = findings.warnings();
  }
}

}  // namespace inlet
