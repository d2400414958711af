#pragma once

#include <string_view>

#include "columns/batch.h"

// Columns as bytes, for scratch files and staged changes. Another form needs a new version of the latter.
namespace inlet {

void pack(const Column& column, Buffer& out);

/// Fills empty columns of the same types. Bytes that are not such columns are a data error.
void unpack(std::string_view bytes, Column& column);
void unpack(std::string_view bytes, Batch& batch);

}  // namespace inlet
