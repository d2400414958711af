#pragma once

#include "columns/column.h"

// Columns as bytes, for scratch files. The form may change, so nothing that outlives the process holds it.
namespace inlet {

void pack(const Column& column, Buffer& out);
/// Fills an empty column of the same type, and moves `in` past what it took.
void unpack(const char*& in, Column& column);

}  // namespace inlet
