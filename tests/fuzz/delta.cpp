// A Delta table's log, checkpoints and deletion vectors.
#include <map>

#include "base/text.h"
#include "delta/data_reader.h"
#include "delta/deletion_vector.h"
#include "delta/maintenance.h"
#include "delta/snapshot.h"
#include "delta/statistics.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

/// No path in a log leads out of it.
class MemoryStorage : public Storage {
 public:
  std::string location_of(std::string_view path) const override { return join_path("memory://table", path); }

  std::string with_settings(std::string_view /*location*/) const override {
    throw Error(ErrorKind::io, "the file lies outside the table");
  }

  std::optional<FileInfo> stat(std::string_view path) const override {
    const auto file = files_.find(path);
    return file == files_.end() ? std::nullopt : std::optional(FileInfo{file->first, file->second.size()});
  }

  std::vector<FileInfo> list(std::string_view folder, const ListOptions& options) const override {
    const std::string prefix = fmt::format("{}/", folder);
    std::vector<FileInfo> found;
    for (const auto& [path, bytes] : files_) {
      const bool is_inside =
          path.starts_with(prefix) && (options.recursive || path.find('/', prefix.size()) == npos);
      if (is_inside && path > options.start_after) found.push_back({path, bytes.size()});
    }
    return found;
  }

  std::shared_ptr<ReadFile> open_if_exists(std::string_view path) const override {
    const auto file = files_.find(path);
    return file == files_.end() ? nullptr : file_of(location_of(path), file->second);
  }

  std::unique_ptr<WriteFile> create(std::string_view path) override {
    return std::make_unique<NewFile>(files_, path);
  }

  void remove(std::string_view path) override { files_.erase(std::string(path)); }

 private:
  using Files = std::map<std::string, std::string, std::less<>>;

  class NewFile : public WriteFile {
   public:
    NewFile(Files& files, std::string_view path) : files_(files), path_(path) {}
    void write(std::string_view bytes) override { bytes_ += bytes; }
    bool publish(IfExists if_exists) override {
      if (if_exists == IfExists::replace) files_.erase(path_);
      return files_.emplace(path_, bytes_).second;
    }

   private:
    Files& files_;
    std::string path_;
    std::string bytes_;
  };

  Files files_;
};

/// Each part is a path on one line, and then that file. A file named "checkpoint" asks for one to be written.
void read_table(std::string_view input) {
  const auto storage = std::make_shared<MemoryStorage>();
  for (std::string_view file : parts_of(input)) {
    const std::string_view path = take_line(file);
    storage->put(path, file, IfExists::replace);
  }
  const Load load;
  const std::shared_ptr<const delta::Snapshot> snapshot = delta::Snapshot::load(storage, load.cancel);
  if (!snapshot) throw Error(ErrorKind::source, "there is no table");
  const delta::TableSchema schema(snapshot->state());
  delta::statistics_type(snapshot->state(), schema);
  snapshot->count_rows();
  if (storage->stat("checkpoint")) delta::write_checkpoint(*storage, *snapshot);
  snapshot->for_each_file(
      [&](const delta::FileAction& file) {
        if (!file.is_remove)
          check_rows(*delta::read_data_file(*storage, schema, file, {}, load.context), schema.logical);
        return true;
      },
      true);
}

/// The bitmaps' library is not built with sanitizers, so its answers are checked against each other.
void read_vector(std::string_view input) {
  constexpr size_t rows = size_t{3} << 16;
  const delta::DeletionVector vector = delta::DeletionVector::parse(input);
  const std::vector<uint32_t> listed = vector.list(0, rows);
  require(listed.size() <= vector.size(), "more rows are listed than counted");
  for (size_t i = 0; i < listed.size(); i += 1 + i / 16) {
    require(listed[i] < rows && (i == 0 || listed[i - 1] < listed[i]) && vector.contains(listed[i]),
            "a row is listed wrongly");
  }
  delta::DeletionVector merged;
  merged.add(vector);
  merged.add(delta::DeletionVector::parse(vector.serialize()));
  require(merged.size() == vector.size(), "a vector changes when it is written");
}

}  // namespace

void fuzz_delta(std::string_view input) { dispatch(input, {{"table", read_table}, {"vector", read_vector}}); }

}  // namespace inlet::fuzz
