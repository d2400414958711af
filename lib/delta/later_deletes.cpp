#include "delta/later_deletes.h"

#include <algorithm>
#include <numeric>

#include "delta/merge/table_files.h"

namespace inlet::delta {
namespace {

/// Takes rising positions among all the rows that were written, and sorts them into the files.
class WrittenRows {
 public:
  explicit WrittenRows(const std::vector<FileAction>& files) : files_(files), deleted_(files.size()) {}

  void remove(uint64_t position) {
    while (position - first_ >= rows_of_file()) {
      first_ += rows_of_file();
      ++file_;
    }
    deleted_[file_].add(position - first_);
  }
  std::vector<DeletionVector> finish() { return std::move(deleted_); }

 private:
  uint64_t rows_of_file() {
    if (file_ == counts_.size()) counts_.push_back(files_.at(file_).stored_rows().value());
    return counts_[file_];
  }

  const std::vector<FileAction>& files_;
  std::vector<DeletionVector> deleted_;
  std::vector<uint64_t> counts_;
  size_t file_ = 0;
  uint64_t first_ = 0;
};

/// `position` is that of the file's first live row among those written, and is moved past its last.
bool carry_over(const Storage& storage, const FileAction& read, const FileAction* now, uint64_t& position,
                WrittenRows& written) {
  TableFile file{read};
  file.fetch_row_groups(storage);
  const DeletionVector before = file.fetch_deleted(storage);
  if (now != nullptr && now->identity() == read.identity()) {
    position += file.rows() - before.size();
    return true;
  }
  const DeletionVector after = now != nullptr ? TableFile{*now}.fetch_deleted(storage) : DeletionVector();
  constexpr uint64_t step = uint64_t{1} << 16;
  for (uint64_t first = 0; first < file.rows(); first += step) {
    const size_t count = std::min(step, file.rows() - first);
    const std::vector<uint32_t> skipped = before.list(first, count);
    std::vector<uint32_t> gone = now != nullptr ? after.list(first, count) : std::vector<uint32_t>(count);
    if (now == nullptr) std::iota(gone.begin(), gone.end(), 0);
    size_t passed = 0;
    for (const uint32_t row : gone) {
      if (passed < skipped.size() && skipped[passed] < row) return false;
      if (passed < skipped.size() && skipped[passed] == row) {
        ++passed;
      } else {
        written.remove(position + row - passed);
      }
    }
    if (passed < skipped.size()) return false;
    position += count - passed;
  }
  return true;
}

}  // namespace

std::optional<std::vector<DeletionVector>> find_later_deletes(const Storage& storage, const Bin& bin,
                                                              std::span<const FileAction* const> now,
                                                              const std::vector<FileAction>& written) {
  WrittenRows rows(written);
  uint64_t position = 0;
  for (size_t i = 0; i < bin.size(); ++i) {
    if (!carry_over(storage, bin[i], now[i], position, rows)) return std::nullopt;
  }
  return rows.finish();
}

}  // namespace inlet::delta
