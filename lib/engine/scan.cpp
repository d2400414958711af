#include "engine/scan.h"

#include <algorithm>
#include <atomic>

#include "base/parallel.h"

namespace inlet {

void scan_in_order(Source& source, const Schema& schema, const LoadContext& context,
                   const std::function<bool(Batch&)>& take) {
  Batch batch(schema);
  for (const Json& split : source.plan({}).splits) {
    for (const auto reader = source.open(split, context); reader->read(batch); batch.clear()) {
      context.cancel.check();
      if (!take(batch)) return;
    }
  }
  source.end_scan();
}

void share_splits(size_t splits, size_t workers_max, Cores& cores, const CancelToken& cancel,
                  const std::function<void(const NextSplit&, const CancelToken&)>& work) {
  CancelToken stop(&cancel);
  std::atomic<size_t> taken = 0;
  const auto has_work = [&] { return taken < splits && !stop.is_cancelled(); };
  const NextSplit next = [&]() -> std::optional<size_t> {
    const size_t split = taken++;
    if (split >= splits) return std::nullopt;
    if (!has_work()) cores.wake();
    return split;
  };
  run_in_parallel(
      std::min(workers_max, splits),
      [&](size_t worker) {
        Cores::Share extra(cores);
        if (worker == 0 || extra.take_when_idle(has_work)) work(next, stop);
      },
      [&] {
        stop.cancel();
        cores.wake();
      });
  // A worker that was cancelled before it began has not thrown.
  stop.check();
}

Findings::Policy overlook_faults() {
  return {.set_aside = [](const BadRow&) { return false; }};
}

}  // namespace inlet
