#include "formats/typed/table.h"

#include <algorithm>
#include <mutex>

#include "formats/typed/fit.h"
#include "formats/typed/merge.h"

namespace inlet::typed {
namespace {

bool is_same_field(const Field& a, const Field& b) {
  return a.name == b.name && a.declared == b.declared && a.type.id == b.type.id &&
         a.type.precision == b.type.precision && a.type.scale == b.type.scale &&
         std::ranges::equal(a.type.children, b.type.children, is_same_field);
}

class Table : public FileTable {
 public:
  Table(std::vector<InputFile> files, OpenFile open_file, const CancelToken& cancel)
      : files_(std::move(files)), open_file_(std::move(open_file)), cancel_(cancel) {}

  void follow(const SchemaRules& rules) override { rules_ = rules; }

  Schema fetch_schema(const Schema& known) override {
    while (outlines_.size() < files_.size()) outline_next_file();
    SchemaMerger merger(known, rules_);
    for (const Variant& variant : variants_) {
      try {
        merger.add(variant.schema);
      } catch (const Error& error) {
        throw error.within(fmt::format("'{}'", files_[variant.first_file].name));
      }
    }
    Schema schema = columns_ = std::move(merger).finish();
    if (rules_) schema.push_back({"", TypeId::string});
    return schema.empty() ? schema_of_empty_files(known) : schema;
  }

  FilePlan plan(size_t /*workers*/, uint64_t /*split_bytes*/) override {
    FilePlan plan;
    for (size_t file = 0; file < outlines_.size(); ++file) {
      for (const Part& part : outlines_[file].parts) {
        plan.splits.push_back({file, part.begin, part.end});
        plan.rows_estimate += part.rows;
      }
    }
    return plan;
  }

  std::unique_ptr<BatchReader> open(const FileSplit& split, const LoadContext& context) override {
    const std::shared_ptr<const File> file = fetch_file(split.file);
    const Outline& outline = outlines_.at(split.file);
    const auto part = std::ranges::lower_bound(outline.parts, split.begin, {}, &Part::begin);
    if (part == outline.parts.end() ||
        !std::ranges::equal(file->schema(), variants_[outline.variant].schema, is_same_field))
      throw file_changed(files_[split.file].name);
    const bool counts_rows = file->counts_rows();
    const auto where = [counts_rows, part, &outline, &name = files_[split.file].name](uint64_t row) {
      if (!counts_rows && part->begin > 0)
        return fmt::format("'{}' row {} after byte {}", name, row + 1, part->begin);
      for (auto earlier = outline.parts.begin(); earlier != part; ++earlier) row += earlier->rows;
      return fmt::format("'{}' row {}", name, row + 1);
    };
    return read_fitted({file, *part, columns_, rules_, where}, context);
  }

 private:
  /// One of the schemas that the files have, of which there are usually few.
  struct Variant {
    Schema schema;
    size_t first_file;
  };
  struct Outline {
    size_t variant;
    std::vector<Part> parts;
  };

  void outline_next_file() {
    constexpr size_t variants_compared_max = 16;
    cancel_.check();
    const std::shared_ptr<const File> file = fetch_file(outlines_.size());
    std::vector<Part> parts = file->fetch_parts(cancel_);
    size_t variant = variants_.size() - std::min(variants_.size(), variants_compared_max);
    while (variant < variants_.size() &&
           !std::ranges::equal(variants_[variant].schema, file->schema(), is_same_field))
      ++variant;
    if (variant == variants_.size()) variants_.push_back({file->schema(), outlines_.size()});
    outlines_.push_back({variant, std::move(parts)});
  }

  /// Files with no column add nothing to a table that exists.
  Schema schema_of_empty_files(const Schema& known) const {
    if (!known.empty()) return known;
    throw Error(ErrorKind::data,
                files_.size() == 1 ? fmt::format("'{}' is empty", files_[0].name) : "all the files are empty",
                "a new table needs at least one column");
  }

  /// Splits are opened in about their order, so one file is enough to keep.
  std::shared_ptr<const File> fetch_file(size_t index) {
    const std::scoped_lock lock(mutex_);
    if (!last_ || last_index_ != index) last_ = open_file_(files_.at(index));
    last_index_ = index;
    return last_;
  }

  std::vector<InputFile> files_;
  OpenFile open_file_;
  const CancelToken& cancel_;
  std::optional<SchemaRules> rules_;
  std::vector<Variant> variants_;
  std::vector<Outline> outlines_;
  /// Without the leftovers.
  Schema columns_;
  std::mutex mutex_;
  std::shared_ptr<const File> last_;
  size_t last_index_ = 0;
};

}  // namespace

std::vector<Part> numbered_parts(const std::vector<uint64_t>& rows) {
  std::vector<Part> parts;
  for (uint64_t i = 0; i < rows.size(); ++i) {
    if (rows[i] > 0) parts.push_back({i, i + 1, rows[i]});
  }
  return parts;
}

uint64_t part_bytes_for(uint64_t file_bytes) {
  return std::clamp(file_bytes / 256, uint64_t{256} << 10, uint64_t{64} << 20);
}

size_t batch_rows_for(size_t columns) {
  return std::clamp<size_t>(Batch::bytes_target / columns / 2, 64, Batch::rows_target);
}

size_t step_bytes_for(size_t columns) { return 16 * Batch::bytes_target / std::max<size_t>(columns, 16); }

std::unique_ptr<FileTable> open_table(std::vector<InputFile> files, OpenFile open_file,
                                      const CancelToken& cancel) {
  return std::make_unique<Table>(std::move(files), std::move(open_file), cancel);
}

}  // namespace inlet::typed
