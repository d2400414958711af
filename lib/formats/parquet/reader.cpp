#include "formats/parquet/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/parquet/chunk_reader.h"
#include "formats/typed/bytes.h"
#include "formats/typed/table.h"
#include "formats/typed/values.h"

namespace inlet::parquet {

struct File::Footer {
  std::shared_ptr<const ReadFile> file;
  Tree tree;
  std::vector<RowGroup> row_groups;
  std::vector<uint64_t> row_counts;
  Options spark_notes;
};

namespace {

constexpr size_t tail_bytes = sizeof(uint32_t) + magic.size();

FileMetadata fetch_metadata(const ReadFile& file) {
  char tail[tail_bytes] = {};
  if (file.size() >= magic.size() + tail_bytes) file.read(file.size() - tail_bytes, tail_bytes, tail);
  const std::string_view ending(tail + sizeof(uint32_t), magic.size());
  if (ending == "PARE") refuse_encryption();
  if (ending != magic) typed::not_whole("a Parquet");
  const size_t length = load<uint32_t>(tail);
  if (length > file.size() - tail_bytes - magic.size()) damaged("its footer is longer than the file");
  Buffer bytes;
  file.read(file.size() - tail_bytes - length, length, bytes.extend(length));
  return parse_footer(bytes.view());
}

/// Whether a row of the field starts at this level.
bool starts_row(const Levels& field, uint8_t repetition, uint8_t definition) {
  return repetition <= field.repetition && definition >= field.slot;
}

/// Adds the structs that the levels last read from `leaf` describe.
void end_structs(const Levels& field, const ChunkReader& leaf, Column& column) {
  const std::span<const uint8_t> definitions = leaf.definitions();
  const std::span<const uint8_t> repetitions = leaf.repetitions();
  for (size_t i = 0; i < definitions.size(); ++i) {
    if (!starts_row(field, repetitions.empty() ? 0 : repetitions[i], definitions[i])) continue;
    column.end_struct();
    if (definitions[i] < field.present) column.set_null(column.size() - 1);
  }
}

/// The same for lists and maps. Returns the number of entries in the whole column.
size_t end_lists(const Node& node, const ChunkReader& leaf, Column& column) {
  const std::span<const uint8_t> definitions = leaf.definitions();
  const std::span<const uint8_t> repetitions = leaf.repetitions();
  uint32_t entries = column.offsets().back();
  uint32_t* end = nullptr;
  for (size_t i = 0; i < definitions.size(); ++i) {
    const bool is_entry = starts_row(node.children[0].levels, repetitions[i], definitions[i]);
    if (starts_row(node.levels, repetitions[i], definitions[i])) {
      end = column.extend_offsets(1);
      *end = entries;
      if (definitions[i] < node.levels.present) column.set_null(column.size() - 1);
      if (!is_entry) end = nullptr;
    } else if (is_entry && end == nullptr) {
      damaged("an element belongs to no list");
    }
    if (is_entry) *end = ++entries;
  }
  return entries;
}

class RowGroupReader final : public BatchReader {
 public:
  /// `owner` keeps the file, the tree and the group alive.
  RowGroupReader(std::shared_ptr<const void> owner, const ReadFile& file, const Tree& tree,
                 const RowGroup& group, std::vector<size_t> columns, const LoadContext& context)
      : owner_(std::move(owner)),
        file_(file),
        tree_(tree),
        columns_(std::move(columns)),
        context_(context),
        rows_left_(group.rows) {
    std::vector<size_t> leaves;
    for (const size_t column : columns_) {
      const size_t end =
          column + 1 < tree.nodes.size() ? tree.nodes[column + 1].first_leaf : tree.leaves.size();
      for (size_t leaf = tree.nodes[column].first_leaf; leaf < end; ++leaf) leaves.push_back(leaf);
    }
    if (rows_left_ == 0) return;
    const size_t read_ahead_bytes = std::clamp<size_t>(Batch::bytes_target / leaves.size(), 1024, 65536);
    const uint64_t start_bytes = std::min<uint64_t>((size_t{32} << 20) / leaves.size(), size_t{4} << 20);
    for (const size_t leaf : leaves) {
      file.expect(group.chunks[leaf].offset,
                  std::min<uint64_t>(group.chunks[leaf].stored_bytes, start_bytes));
      chunks_.push_back(std::make_unique<ChunkReader>(file, tree.leaves[leaf], group.chunks[leaf],
                                                      read_ahead_bytes, context));
    }
  }

  bool read(Batch& batch) override {
    if (rows_left_ == 0) return false;
    context_.cancel.check();
    try {
      fill(batch);
    } catch (const Error& error) {
      typed::rethrow_naming(file_.name(),
                            error.within(fmt::format("column {}", quote(current_->leaf().name))));
    }
    return true;
  }

 private:
  void fill(Batch& batch) {
    const size_t rows_max = typed::batch_rows_for(chunks_.size());
    do {
      const size_t rows = next_step(std::min<uint64_t>(rows_left_, rows_max - batch.rows()));
      size_t next_chunk = 0;
      for (size_t i = 0; i < columns_.size(); ++i)
        read_field(tree_.nodes[columns_[i]], rows, batch.columns[i], next_chunk);
      rows_left_ -= rows;
    } while (rows_left_ > 0 && batch.rows() < rows_max && batch.byte_size() < Batch::bytes_target);
    if (rows_left_ > 0) return;
    for (const auto& chunk : chunks_) (current_ = chunk.get())->check_end();
  }

  /// How many rows every leaf can give without swelling the batch.
  size_t next_step(size_t rows) {
    const size_t bytes = typed::step_bytes_for(chunks_.size());
    for (const auto& chunk : chunks_) rows = (current_ = chunk.get())->rows_within(rows, bytes);
    return rows;
  }

  void read_field(const Node& node, size_t rows, Column& column, size_t& next_chunk) {
    ChunkReader& first_leaf = *chunks_[next_chunk];
    if (node.children.empty()) {
      ++next_chunk;
      return (current_ = &first_leaf)->read(rows, column);
    }
    std::vector<Column>& children = column.children();
    for (size_t i = 0; i < children.size(); ++i) read_field(node.children[i], rows, children[i], next_chunk);
    const bool is_struct = column.type().id == TypeId::structure;
    if (is_struct) end_structs(node.levels, first_leaf, column);
    const size_t child_rows = is_struct ? column.size() : end_lists(node, first_leaf, column);
    for (const Column& child : children) {
      if (child.size() != child_rows) damaged("the parts of a nested column disagree");
    }
    typed::check_keys(column);
  }

  std::shared_ptr<const void> owner_;
  const ReadFile& file_;
  const Tree& tree_;
  std::vector<size_t> columns_;
  LoadContext context_;
  uint64_t rows_left_;
  std::vector<std::unique_ptr<ChunkReader>> chunks_;
  /// The one to name in an error.
  ChunkReader* current_ = nullptr;
};

}  // namespace

File::File(std::shared_ptr<const ReadFile> file) {
  auto footer = std::make_shared<Footer>(Footer{std::move(file)});
  try {
    FileMetadata metadata = fetch_metadata(*footer->file);
    footer->tree = build_tree(metadata.schema);
    footer->spark_notes = std::move(metadata.spark_notes);
    footer->row_groups = std::move(metadata.row_groups);
    for (const RowGroup& group : footer->row_groups) {
      if (group.chunks.size() != footer->tree.leaves.size()) damaged("a row group does not match the schema");
      footer->row_counts.push_back(group.rows);
    }
  } catch (const Error& error) {
    typed::rethrow_naming(footer->file->name(), error);
  }
  footer_ = std::move(footer);
}

File::~File() = default;

const std::string& File::name() const { return footer_->file->name(); }

const Schema& File::schema() const { return footer_->tree.schema; }
const std::vector<uint64_t>& File::row_groups() const { return footer_->row_counts; }
const Options& File::spark_notes() const { return footer_->spark_notes; }

std::unique_ptr<BatchReader> File::read(size_t row_group, const std::vector<size_t>& columns,
                                        const LoadContext& context) const {
  INLET_CHECK(row_group < footer_->row_groups.size() && !columns.empty());
  INLET_CHECK(std::ranges::max(columns) < schema().size());
  try {
    return std::make_unique<RowGroupReader>(footer_, *footer_->file, footer_->tree,
                                            footer_->row_groups[row_group], columns, context);
  } catch (const Error& error) {
    typed::rethrow_naming(footer_->file->name(), error);
  }
}

}  // namespace inlet::parquet
