#pragma once

#include "columns/column.h"

// Columns as bytes, for scratch files and staged changes. Another form needs a new version of the latter.
namespace inlet {

void pack(const Column& column, Buffer& out);
/// Fills an empty column of the same type, and moves `in` past what it took.
void unpack(const char*& in, Column& column);

}  // namespace inlet
