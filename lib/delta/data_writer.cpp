#include "delta/data_writer.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"
#include "delta/paths.h"

namespace inlet::delta {
namespace {

constexpr size_t open_files_max = 8;
/// For all the open files of one writer.
constexpr size_t memory_bytes_max = size_t{32} << 20;
constexpr int64_t target_bytes_default = int64_t{256} << 20;

Codec codec_of(const Metadata& metadata) {
  try {
    return parse_codec(metadata.property("delta.parquet.compression.codec").value_or("snappy"));
  } catch (const Error& error) {
    throw Error(ErrorKind::unsupported,
                "the table property 'delta.parquet.compression.codec': " + error.message(),
                "choose a codec with the option 'compression'");
  }
}

/// The property is a number of bytes, or one such as "128mb".
int64_t target_bytes_of(const Metadata& metadata) {
  const std::optional<std::string> property = metadata.property("delta.targetFileSize");
  if (!property) return target_bytes_default;
  std::string text = to_lower(trim(*property));
  if (text.ends_with('b')) text.pop_back();
  const size_t unit = text.empty() ? std::string_view::npos : std::string_view("kmg").find(text.back());
  const int shift = unit == std::string_view::npos ? 0 : 10 * static_cast<int>(unit + 1);
  if (shift > 0) text.pop_back();
  int64_t count = 0;
  if (!parse_integer(trim(text), count) || count < 1 || count > (INT64_MAX >> shift)) {
    throw Error(ErrorKind::config,
                fmt::format("the table property 'delta.targetFileSize' is {}, not a size", quote(*property)),
                "correct it, or give the option 'targetFileSize'");
  }
  return count << shift;
}

/// NULL and the empty string, which are one partition, append the same.
void append_key(std::string& key, const Column& column, size_t row) {
  const size_t width = column.type().width();
  std::string_view bytes;
  if (!column.is_null(row)) {
    bytes = width == 0 ? column.bytes(row) : column.data().view().substr(row * width, width);
  }
  const auto size = static_cast<uint32_t>(bytes.size());
  key.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

}  // namespace

FileLayout::FileLayout(const TableState& table, const FileOptions& options)
    : schema(table),
      indexed(indexed_columns(table, schema)),
      codec(options.codec ? *options.codec : codec_of(table.metadata)),
      target_bytes(options.target_bytes ? *options.target_bytes : target_bytes_of(table.metadata)) {}

struct DataWriter::OpenFile {
  OpenFile(Storage& storage, std::string file_path, const Schema& schema, Codec codec)
      : path(std::move(file_path)), file(storage.create(path)), writer(*file, schema, {.codec = codec}) {}

  std::string path;
  std::unique_ptr<WriteFile> file;
  parquet::Writer writer;
};

DataWriter::DataWriter(Storage& storage, const FileLayout& layout, std::function<std::string()> next_stem,
                       const LoadContext& context)
    : storage_(storage),
      layout_(layout),
      next_stem_(std::move(next_stem)),
      context_(context),
      stored_schema_(layout.schema.stored()),
      piece_(stored_schema_),
      spill_(stored_schema_) {
  if (layout.schema.partitions.empty()) partitions_.push_back({Json::object(), nullptr});
}

DataWriter::~DataWriter() {
  try {
    for (const FileAction& add : adds_) storage_.remove(percent_decode(add.path));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no commit names what is left
  }
}

void DataWriter::write(const Batch& batch) {
  if (batch.rows() == 0) return;
  std::vector<const Column*> columns;
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    if (!layout_.schema.is_partition(i)) columns.push_back(&batch.columns[i]);
  }
  if (layout_.schema.partitions.empty()) return write_to(partitions_[0], columns);

  check_empty_partition_values(batch);
  assign_partitions(batch);
  // The last list is of the rows to spill.
  std::array<std::vector<uint32_t>, open_files_max + 1> rows;
  for (uint32_t row = 0; row < batch.rows(); ++row) {
    rows[std::min<size_t>(partition_of_row_[row], open_files_max)].push_back(row);
  }
  for (size_t number = 0; number < open_files_max; ++number) {
    if (rows[number].size() == batch.rows()) {
      write_to(partitions_[number], columns);
    } else if (!rows[number].empty()) {
      piece_.clear();
      for (size_t i = 0; i < columns.size(); ++i) piece_.columns[i].append_rows(*columns[i], rows[number]);
      write_to(partitions_[number], piece_.views());
    }
  }
  spill_.add(columns, rows.back(), partition_of_row_);
  limit_memory();
}

void DataWriter::check_empty_partition_values(const Batch& batch) {
  for (const size_t index : layout_.schema.partitions) {
    const Column& column = batch.columns[index];
    if (!column.type().is_bytes()) continue;
    uint64_t count = 0;
    for (size_t row = 0; row < column.size(); ++row)
      count += !column.is_null(row) && column.bytes(row).empty();
    if (count == 0) continue;
    const Field& field = layout_.schema.logical[index];
    if (!field.nullable) {
      throw Error(
          ErrorKind::data,
          fmt::format("the partition column {} allows no NULL, which is how Delta stores its empty string",
                      quote(field.name)));
    }
    context_.findings.changed(field.name, change::empty_partition, count);
  }
}

void DataWriter::assign_partitions(const Batch& batch) {
  const TableSchema& schema = layout_.schema;
  partition_of_row_.resize(batch.rows());
  std::string key;
  std::string previous;
  for (size_t row = 0; row < batch.rows(); ++row, key.swap(previous)) {
    key.clear();
    for (const size_t index : schema.partitions) append_key(key, batch.columns[index], row);
    if (key == previous) {
      partition_of_row_[row] = partition_of_row_[row - 1];
      continue;
    }
    const auto [entry, is_new] = partition_numbers_.try_emplace(key, partitions_.size());
    partition_of_row_[row] = entry->second;
    if (!is_new) continue;
    Json& values = partitions_.emplace_back().values;
    for (const size_t index : schema.partitions) {
      values.set(schema.physical[index].name, partition_value(batch.columns[index], row));
    }
  }
}

void DataWriter::write_to(Partition& partition, std::span<const Column* const> columns) {
  if (!partition.file) {
    const std::string codec = layout_.codec == Codec::none ? "" : fmt::format(".{}", name_of(layout_.codec));
    const std::string path = join_path(join_path(layout_.folder, partition_folder(partition.values)),
                                       next_stem_() + codec + ".parquet");
    partition.file = std::make_unique<OpenFile>(storage_, path, stored_schema_, layout_.codec);
  }
  partition.file->writer.write(columns);
  if (partition.file->writer.file_bytes() >= layout_.target_bytes) close(partition);
}

void DataWriter::close(Partition& partition) {
  const std::unique_ptr<OpenFile> open = std::move(partition.file);
  if (!open) return;
  const parquet::FileSummary summary = open->writer.finish();
  FileAction& add = adds_.emplace_back();
  add.path = uri_of(open->path);
  add.partition_values = partition.values;
  add.size = summary.bytes;
  add.time = now_millis();
  add.stats = format_statistics(summary, layout_.indexed);
  // The name is unique, so a file that has it came from the storage's own retry of this request.
  open->file->publish(IfExists::keep);
}

void DataWriter::limit_memory() {
  size_t total = 0;
  parquet::Writer* largest = nullptr;
  for (size_t number = 0; number < std::min(open_files_max, partitions_.size()); ++number) {
    if (!partitions_[number].file) continue;
    parquet::Writer& writer = partitions_[number].file->writer;
    total += writer.memory_bytes();
    if (largest == nullptr || writer.memory_bytes() > largest->memory_bytes()) largest = &writer;
  }
  if (largest != nullptr && total > memory_bytes_max) largest->end_row_group();
}

std::vector<FileAction> DataWriter::finish() {
  spill_.seal();
  for (uint32_t number = 0; number < partitions_.size(); ++number) {
    context_.cancel.check();
    if (number >= open_files_max) {
      spill_.read(number, [&](const Batch& stored) {
        context_.cancel.check();
        write_to(partitions_[number], stored.views());
      });
    }
    close(partitions_[number]);
  }
  return std::exchange(adds_, {});
}

}  // namespace inlet::delta
