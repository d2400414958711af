#include "engine/retries.h"

#include <algorithm>
#include <cmath>

#include "connectors/sql/pool.h"

namespace inlet {
namespace {

constexpr double fault_seconds_max = 30;

}  // namespace

bool will_pass(const Error& error, bool has_worked) {
  const ErrorKind kind = error.kind();
  return error.retryable() || (has_worked && (kind == ErrorKind::io || kind == ErrorKind::connection ||
                                              kind == ErrorKind::timeout));
}

double back_off_seconds(int64_t earlier_faults) {
  return std::min(std::exp2(earlier_faults) / 2, fault_seconds_max);
}

void run_as_borrower(const std::function<void()>& work) {
  for (const sql::Borrower borrower(true);;) {
    try {
      return work();
    } catch (const sql::GiveWay&) {
      continue;
    }
  }
}

}  // namespace inlet
