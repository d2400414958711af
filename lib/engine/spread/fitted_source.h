#pragma once

#include <memory>

#include "task/source.h"

namespace inlet::spread {

/// One scan of a source whose fetch_schema has given `own`, in the columns of `whole`. Those hold all of its
/// values; the ones that it lacks are NULL. `source` outlives the result.
std::unique_ptr<Source> fit_source(Source& source, Schema own, Schema whole);

}  // namespace inlet::spread
