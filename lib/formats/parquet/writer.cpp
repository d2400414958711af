#include "formats/parquet/writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/parquet/chunk_writer.h"

namespace inlet::parquet {
namespace {

constexpr size_t kib = 1024;
/// Columns that shrink to almost nothing would otherwise never end a row group.
constexpr uint64_t row_group_rows_max = uint64_t{1} << 22;
/// Smaller pieces are joined before they are written.
constexpr size_t write_bytes_min = 256 * kib;

PageOptions page_options(const WriterOptions& options, size_t leaves) {
  // Snappy looks back only 64 KiB, so its pages may as well stay in cache. The others gain from long pages.
  const bool looks_far = options.codec == Codec::zstd || options.codec == Codec::gzip;
  const size_t share = options.row_group_bytes / leaves;
  return {options.codec, std::clamp(share / 2, 4 * kib, looks_far ? 1024 * kib : 224 * kib),
          std::clamp(share * 2, 16 * kib, 2048 * kib), options.level};
}

bool has_layout(const Column& column, const Type& type) {
  const Type& own = column.type();
  if (own.width() != type.width() || own.is_bytes() != type.is_bytes()) return false;
  if (type.is_nested() && own.id != type.id) return false;
  return std::ranges::equal(column.children(), type.children, has_layout, {}, &Field::type);
}

/// The bytes that the rows from `first` to `end` hold.
size_t bytes_between(const Column& column, size_t first, size_t end) {
  const Type& type = column.type();
  size_t total = (end - first) * std::max<size_t>(type.width(), 1);
  if (type.width() == 0 && type.id != TypeId::structure) {
    first = column.offsets()[first];
    end = column.offsets()[end];
  }
  if (type.is_bytes()) total += end - first;
  for (const Column& child : column.children()) total += bytes_between(child, first, end);
  return total;
}

/// How many rows from `first` to encode in one go, so that no page or row group overshoots by much.
size_t slice_rows(std::span<const Column* const> columns, size_t first) {
  size_t rows = std::min(columns[0]->size() - first, 2 * Batch::rows_target);
  for (; rows > 1; rows /= 2) {
    size_t bytes = 0;
    for (const Column* column : columns) bytes += bytes_between(*column, first, first + rows);
    if (bytes <= 2 * Batch::bytes_target) break;
  }
  return rows;
}

}  // namespace

class Writer::Impl {
 public:
  Impl(WriteFile& file, const Schema& schema, const WriterOptions& options)
      : file_(file), schema_(schema), row_group_bytes_(options.row_group_bytes) {
    Layout layout = lay_out(schema);
    elements_ = std::move(layout.elements);
    const PageOptions pages = page_options(options, layout.leaves.size());
    chunks_.reserve(layout.leaves.size());
    for (Leaf& leaf : layout.leaves) chunks_.emplace_back(std::move(leaf), pages, scratch_);
    emit(magic);
  }

  void write(std::span<const Column* const> columns) {
    INLET_CHECK(columns.size() == schema_.size());
    const size_t rows = columns[0]->size();
    for (size_t i = 0; i < columns.size(); ++i) {
      INLET_CHECK(columns[i]->size() == rows && has_layout(*columns[i], schema_[i].type));
    }
    for (size_t first = 0; first < rows;) {
      const size_t count = slice_rows(columns, first);
      write_slice(columns, first, count);
      first += count;
      // Memory is kept for the next row group, which saves faulting it in again, unless there is too much.
      if (memory_bytes() > memory_bytes_max()) {
        end_row_group();
        release();
      } else if (open_bytes() >= row_group_bytes_ || open_rows_ >= row_group_rows_max) {
        end_row_group();
      }
    }
  }

  uint64_t file_bytes() const { return offset_ + open_bytes() + footer_.size(); }

  size_t memory_bytes() const {
    size_t total = shredder_.memory_bytes() + scratch_.expanded.capacity() + scratch_.stored.capacity();
    for (const ChunkWriter& chunk : chunks_) total += chunk.memory_bytes();
    return total;
  }

  void end_row_group() {
    if (open_rows_ == 0) return;
    std::vector<WrittenChunk> written;
    written.reserve(chunks_.size());
    for (ChunkWriter& chunk : chunks_) {
      written.push_back(chunk.finish(offset_, [this](std::string_view bytes) { emit(bytes); }));
    }
    footer_.add_row_group(open_rows_, written);
    rows_ += std::exchange(open_rows_, 0);
  }

  void release() {
    flush();
    unwritten_ = Buffer();
    scratch_ = {};
    shredder_ = {};
    for (ChunkWriter& chunk : chunks_) chunk.release();
  }

  FileSummary finish() {
    end_row_group();
    const size_t before = unwritten_.size();
    footer_.finish(elements_, unwritten_);
    offset_ += unwritten_.size() - before;
    release();
    FileSummary summary{rows_, offset_};
    for (const ChunkWriter& chunk : chunks_) summary.leaves.push_back(chunk.summary());
    return summary;
  }

 private:
  void write_slice(std::span<const Column* const> columns, size_t first, size_t count) {
    ChunkWriter* next = chunks_.data();
    const Shredder::OnLeaf on_leaf = [&next](const Shreds& shreds) { next++->add(shreds); };
    for (size_t i = 0; i < columns.size(); ++i) {
      try {
        shredder_.shred(schema_[i], *columns[i], first, count, on_leaf);
      } catch (const Error& error) {
        throw error.within(fmt::format("cannot write column {}", quote(schema_[i].name)));
      }
    }
    open_rows_ += count;
  }

  size_t open_bytes() const {
    size_t total = 0;
    for (const ChunkWriter& chunk : chunks_) total += chunk.chunk_bytes();
    return total;
  }

  /// Counts capacity, of which up to a third is never touched.
  size_t memory_bytes_max() const { return 2 * row_group_bytes_ + 8 * Batch::bytes_target; }

  void emit(std::string_view bytes) {
    offset_ += bytes.size();
    if (unwritten_.size() + bytes.size() > write_bytes_min) flush();
    bytes.size() > write_bytes_min ? file_.write(bytes) : unwritten_.append(bytes);
  }

  void flush() {
    if (!unwritten_.empty()) file_.write(unwritten_.view());
    unwritten_.clear();
  }

  WriteFile& file_;
  Schema schema_;
  size_t row_group_bytes_;
  std::vector<SchemaElement> elements_;
  Shredder shredder_;
  PageScratch scratch_;
  std::vector<ChunkWriter> chunks_;
  FooterBuilder footer_;
  Buffer unwritten_;
  uint64_t offset_ = 0;
  uint64_t rows_ = 0;
  uint64_t open_rows_ = 0;
};

Writer::Writer(WriteFile& file, const Schema& schema, const WriterOptions& options)
    : impl_(std::make_unique<Impl>(file, schema, options)) {}

Writer::~Writer() = default;

void Writer::write(std::span<const Column* const> columns) { impl_->write(columns); }

void Writer::write(const Batch& batch) { impl_->write(batch.views()); }

uint64_t Writer::file_bytes() const { return impl_->file_bytes(); }
size_t Writer::memory_bytes() const { return impl_->memory_bytes(); }

void Writer::end_row_group() {
  impl_->end_row_group();
  impl_->release();
}

FileSummary Writer::finish() { return impl_->finish(); }

}  // namespace inlet::parquet
