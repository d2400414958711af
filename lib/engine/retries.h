#pragma once

#include <cstdint>
#include <functional>

#include "base/error.h"

namespace inlet {

/// Whether a task that repeats tries again. Once a load has worked, a disk or a server that fails is expected
/// back.
bool will_pass(const Error& error, bool has_worked);

/// How long to wait after a passing fault that follows so many others.
double back_off_seconds(int64_t earlier_faults);

/// Runs `work` as one borrower of connections, and again whenever the pool makes it give way.
void run_as_borrower(const std::function<void()>& work);

}  // namespace inlet
