#pragma once

#include <functional>
#include <vector>

#include "formats/format.h"

// What keeps a source of very many small files from waiting for one system call or request after another.
namespace inlet {

/// Calls `visit` with each number below `count`, on all cores if there are many.
void for_each_of_many(size_t count, const std::function<void(size_t)>& visit, const CancelToken& cancel);

/// Reads the small ones among many files into memory, as far as a fixed budget goes, since a format opens
/// each file several times. One that cannot be read stays as it is, and so fails where it is used.
void hold_small_files(std::vector<InputFile>& files, const CancelToken& cancel);

/// Makes the opening of a file send for the next ones, or for the ends of those that are large. For files
/// that cost nothing to keep open, as objects do.
void fetch_files_ahead(std::vector<InputFile>& files);

}  // namespace inlet
