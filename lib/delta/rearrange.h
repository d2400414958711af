#pragma once

#include <vector>

#include "delta/merge/output.h"

// Writing a table's files again with the same rows.
namespace inlet::delta {

/// Files of one partition that become one.
using Bin = std::vector<FileAction>;

/// Files stay in the order of their age, which keeps the ranges of rising columns narrow.
std::vector<Bin> pack_bins(std::vector<FileAction> files, uint64_t target_bytes);

/// Writes a bin's live rows in their order, on this thread, and gives the adds.
std::vector<FileAction> rewrite_bin(const FileDestination& destination, const Bin& bin,
                                    const CancelToken& cancel);
/// The same for each, on all cores.
std::vector<std::vector<FileAction>> rewrite_bins(const FileDestination& destination,
                                                  const std::vector<Bin>& bins, const CancelToken& cancel);

/// Writes the bins' live rows in the destination's layout, on all cores. Gives the removes and then the adds,
/// none of which is a change of data.
std::vector<FileAction> rearrange(const FileDestination& destination, const std::vector<Bin>& bins,
                                  const CancelToken& cancel);

}  // namespace inlet::delta
