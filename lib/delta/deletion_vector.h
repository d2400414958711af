#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "storage/storage.h"

struct roaring_bitmap_s;  // NOLINT(readability-identifier-naming): CRoaring's

namespace inlet::delta {

/// The URI reference of the file that a descriptor names; none if it is null or holds its rows itself.
std::optional<std::string> deletion_vector_uri(const Json& descriptor);

/// The positions of the deleted rows of one data file.
class DeletionVector {
 public:
  /// Reads what an add's descriptor names, or throws.
  static DeletionVector fetch(const Storage& table, const Json& descriptor);
  /// Takes the bitmap data in either of its forms, or throws a data error.
  static DeletionVector parse(std::string_view data);

  bool contains(uint64_t row) const;
  uint64_t size() const;
  /// The rows among the `count` from `first` on, rising, and counted from `first`.
  std::vector<uint32_t> list(uint64_t first, size_t count) const;

  void add(uint64_t row);
  void add(const DeletionVector& other);
  /// The bitmap data.
  std::string serialize() const;

 private:
  struct Free {
    void operator()(roaring_bitmap_s* bitmap) const;
  };

  roaring_bitmap_s* bitmap_for(uint32_t high_bits);

  std::map<uint32_t, std::unique_ptr<roaring_bitmap_s, Free>> bitmaps_;
};

/// The path of a file of deletion vectors, in the table's folder.
std::string vector_file_name(std::string_view uuid);

/// Writes deletion vectors into one file, which appears only if there is any. Not thread-safe.
class DeletionVectorWriter {
 public:
  /// `table` must outlive it.
  DeletionVectorWriter(Storage& table, std::string uuid) : table_(table), uuid_(std::move(uuid)) {}

  /// Returns the descriptor, which holds once the writer has finished.
  Json write(const DeletionVector& vector);
  void finish();

 private:
  Storage& table_;
  std::string uuid_;
  std::unique_ptr<WriteFile> file_;
  uint64_t offset_ = 0;
};

}  // namespace inlet::delta
