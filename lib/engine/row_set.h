#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "storage/scratch.h"

// A multiset of rows, kept as a sorted file of their hashes, that may be far larger than memory.
namespace inlet {

struct RowHash {
  uint64_t high;
  uint64_t low;

  auto operator<=>(const RowHash&) const = default;
};

/// Thread-safe until finish.
class RowSetBuilder {
 public:
  explicit RowSetBuilder(size_t hashes_in_memory_max = size_t{1} << 19) : memory_max_(hashes_in_memory_max) {}

  void add(std::span<const RowHash> hashes);
  /// The set's file, or null if it is empty.
  std::shared_ptr<const ReadFile> finish();

 private:
  void spill();

  size_t memory_max_;
  std::mutex mutex_;
  std::vector<RowHash> pending_;
  std::shared_ptr<ScratchFile> runs_ = std::make_shared<ScratchFile>("remembered rows");
  /// In hashes.
  std::vector<uint64_t> run_ends_;
};

/// How many of a set's rows equal an earlier one. `file` is a builder's, or null.
uint64_t count_repeats(const ReadFile* file);

/// Thread-safe. It holds under half a byte a row in memory.
class RowSet {
 public:
  /// `file` is a builder's, or null.
  explicit RowSet(const ReadFile* file);

  bool empty() const { return taken_.empty(); }
  /// How many rows have not been taken. Call it once nobody takes any.
  size_t left() const { return taken_.size() - taken_count_; }
  /// Takes one copy of the row out of the set; false if none is left.
  bool take(RowHash hash);
  /// Whether a copy is left. Call it while nobody takes any.
  bool contains(RowHash hash) const { return find(hash).has_value(); }

 private:
  static constexpr size_t block_size = 64;

  std::optional<size_t> find(RowHash hash) const;

  std::mutex mutex_;
  ScratchFile hashes_{"remembered rows"};
  /// The first hash of each block.
  std::vector<RowHash> fences_;
  std::vector<bool> taken_;
  size_t taken_count_ = 0;
};

}  // namespace inlet
