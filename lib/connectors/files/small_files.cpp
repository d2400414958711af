#include "connectors/files/small_files.h"

#include <algorithm>
#include <atomic>

#include "base/parallel.h"

namespace inlet {
namespace {

/// Fewer files are not worth a thread.
constexpr size_t run_files = 64;
/// Opening a larger file again costs little beside reading it.
constexpr uint64_t held_file_bytes_max = uint64_t{32} << 10;
constexpr uint64_t held_bytes_max = uint64_t{48} << 20;

class HeldFile : public ReadFile {
 public:
  explicit HeldFile(const ReadFile& file) : name_(file.name()), bytes_(file.read_all()) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return bytes_.size(); }

  void read(uint64_t offset, size_t count, char* out) const override {
    require_range(offset, count);
    bytes_.copy(out, count, offset);
  }

 private:
  std::string name_;
  std::string bytes_;
};

void hold(InputFile& file) {
  try {
    file.open = [held = std::make_shared<const HeldFile>(*file.open())] { return held; };
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its reader knows what to do about it
  }
}

class FilesAhead {
 public:
  explicit FilesAhead(const std::vector<InputFile>& inputs) {
    files_.reserve(inputs.size());
    for (const InputFile& input : inputs) {
      const std::string extension = data_extension(input.name);
      files_.push_back({input.open(), extension == "parquet" || extension == "orc"});
    }
  }

  std::shared_ptr<const ReadFile> open(size_t index) {
    constexpr size_t files_max = 96;
    constexpr uint64_t bytes_max = uint64_t{16} << 20;
    constexpr uint64_t whole_bytes_max = uint64_t{1} << 20;
    constexpr uint64_t end_bytes = uint64_t{256} << 10;
    // A format opens a file several times in a row.
    if (last_opened_.exchange(index) == index) return files_[index].bytes;
    uint64_t bytes = 0;
    for (size_t i = index; i < std::min(index + files_max, files_.size()) && bytes < bytes_max; ++i) {
      const ReadFile& file = *files_[i].bytes;
      const bool is_small = file.size() <= whole_bytes_max;
      file.expect(0, is_small ? file.size() : end_bytes);
      if (!is_small && files_[i].has_footer) file.expect(file.size() - end_bytes / 4, end_bytes);
      bytes += is_small ? file.size() : 2 * end_bytes;
    }
    return files_[index].bytes;
  }

 private:
  struct Opened {
    std::shared_ptr<const ReadFile> bytes;
    bool has_footer;
  };

  std::vector<Opened> files_;
  std::atomic<size_t> last_opened_ = SIZE_MAX;
};

}  // namespace

void fetch_files_ahead(std::vector<InputFile>& files) {
  const auto ahead = std::make_shared<FilesAhead>(files);
  for (size_t i = 0; i < files.size(); ++i) files[i].open = [ahead, i] { return ahead->open(i); };
}

void for_each_of_many(size_t count, const std::function<void(size_t)>& visit, const CancelToken& cancel) {
  CancelToken own(&cancel);
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t /*worker*/) {
    for (size_t first = 0; (first = next.fetch_add(run_files)) < count;) {
      own.check();
      for (size_t i = first; i < std::min(first + run_files, count); ++i) visit(i);
    }
  };
  run_in_parallel(count <= run_files ? 1 : std::min(available_cores(), count / run_files), work,
                  [&] { own.cancel(); });
}

void hold_small_files(std::vector<InputFile>& files, const CancelToken& cancel) {
  if (files.size() < run_files) return;
  std::vector<InputFile*> small;
  uint64_t bytes = 0;
  for (InputFile& file : files) {
    if (file.size > held_file_bytes_max) continue;
    bytes += file.size + file.name.size();
    if (bytes > held_bytes_max) break;
    small.push_back(&file);
  }
  for_each_of_many(small.size(), [&](size_t i) { hold(*small[i]); }, cancel);
}

}  // namespace inlet
