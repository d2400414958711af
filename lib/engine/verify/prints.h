#pragma once

#include <mutex>

#include "delta/spill.h"
#include "engine/verify/shape.h"

namespace inlet::verify {

/// What a row says about the destination.
enum class Role : int8_t {
  /// It is there. The others are the source's.
  stored,
  /// It should be there.
  due,
  /// It may be there.
  optional,
  /// Its key should not be there, unless a later row has it.
  deleted,
  /// A later load will bring it, so nothing can be said of its key.
  pending,
  /// No load takes it, so nothing can be said of its key either.
  excused,
};

/// Of some rows, whatever their order.
struct Total {
  uint64_t rows = 0;
  uint64_t checksum = 0;

  /// A negative count takes rows out.
  void add(uint64_t hash, int64_t count) {
    rows += count;
    checksum += hash * count;
  }
};

/// Whether the versions in a spilled batch rise as stamps of this type do. Otherwise they only differ.
bool has_ordered_versions(const Type& stamp);

/// Where the columns of a spilled batch are. Those that the shape has no use for are absent.
struct PrintLayout {
  explicit PrintLayout(const Shape& shape);

  static constexpr size_t key = 0;
  static constexpr size_t role = 1;
  size_t value = key;
  std::optional<size_t> version;
  std::optional<size_t> sequence;
  std::optional<size_t> order;
  /// The first of Shape::shown.
  size_t shown;
  Schema schema;
};

/// The hashes of both sides' rows, with what names them. They are summed by key into buckets, and spill, so
/// that only the buckets whose sums differ need a closer look and neither side is read twice.
class Prints {
 public:
  /// One thread's part. What it adds counts once it has finished.
  class Collector {
   public:
    explicit Collector(Prints& prints)
        : prints_(prints),
          hasher_(prints.shape_),
          own_(prints.layout_.schema),
          spill_(std::make_unique<delta::GroupSpill>(prints.layout_.schema)) {}

    /// `sequences` give the order in which rows were read, and may be empty for stored ones.
    void add(ColumnViews columns, std::span<const Role> roles, std::span<const int64_t> sequences);
    void finish();

   private:
    void count(std::span<const Role> roles);
    void fill_own(const ColumnViews& columns, std::span<const Role> roles,
                  std::span<const int64_t> sequences);

    Prints& prints_;
    Fingerprinter hasher_;
    Batch own_;
    std::unique_ptr<delta::GroupSpill> spill_;
    std::vector<uint64_t> balances_ = std::vector<uint64_t>(buckets);
    Total source_;
    Total stored_;
    uint64_t pending_ = 0;
  };

  /// `shape` outlives it.
  explicit Prints(const Shape& shape) : shape_(shape), layout_(shape) {}

  const Shape& shape() const { return shape_; }
  const PrintLayout& layout() const { return layout_; }
  /// Of the rows that are due or optional, and of those that are stored.
  const Total& source() const { return source_; }
  const Total& stored() const { return stored_; }
  uint64_t pending() const { return pending_; }

  /// Whether the two sides have the same rows.
  bool agree() const;
  /// Gives the rows of the buckets that differ.
  void read_suspects(const std::function<void(Batch&)>& visit) const;

 private:
  static constexpr size_t buckets = size_t{1} << 16;
  static size_t bucket_of(uint64_t key) { return key % buckets; }

  const Shape& shape_;
  PrintLayout layout_;
  std::mutex mutex_;
  delta::SpillSet spills_;
  /// The source's hashes less the destination's.
  std::vector<uint64_t> balances_ = std::vector<uint64_t>(buckets);
  Total source_;
  Total stored_;
  uint64_t pending_ = 0;
};

}  // namespace inlet::verify
