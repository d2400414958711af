#include "connectors/files/schemas/origin.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace inlet {
namespace {

class ConstantsReader : public BatchReader {
 public:
  ConstantsReader(std::unique_ptr<BatchReader> reader, const Batch& values, size_t row, size_t columns_after)
      : reader_(std::move(reader)), values_(values), row_(row), columns_after_(columns_after) {}

  bool read(Batch& batch) override {
    // The inner reader gets the caller's own columns, so that a small file costs no new batch.
    const auto last = batch.columns.end() - static_cast<ptrdiff_t>(columns_after_);
    const auto first = last - std::ssize(values_.columns);
    own_.assign(std::move_iterator(first), std::move_iterator(last));
    batch.columns.erase(first, last);
    const bool has_more = reader_->read(batch);
    rows_.resize(batch.rows(), static_cast<uint32_t>(row_));
    for (size_t i = 0; i < own_.size(); ++i) own_[i].append_rows(values_.columns[i], rows_);
    batch.columns.insert(batch.columns.end() - static_cast<ptrdiff_t>(columns_after_),
                         std::move_iterator(own_.begin()), std::move_iterator(own_.end()));
    return has_more;
  }

  std::string where(size_t row) override { return reader_->where(row); }

 private:
  std::unique_ptr<BatchReader> reader_;
  const Batch& values_;
  size_t row_;
  size_t columns_after_;
  std::vector<Column> own_;
  std::vector<uint32_t> rows_;
};

Field metadata_field() {
  return {metadata_column, Type::structure({{"file_path", TypeId::string},
                                            {"file_name", TypeId::string},
                                            {"file_size", TypeId::int64},
                                            {"file_modification_time", TypeId::timestamp},
                                            {"file_block_start", TypeId::int64},
                                            {"file_block_length", TypeId::int64}})};
}

class MetadataTable : public FileTable {
 public:
  MetadataTable(std::unique_ptr<FileTable> table, const std::vector<Origin>& origins)
      : table_(std::move(table)), values_({metadata_field()}) {
    std::vector<Column>& fields = values_.columns[0].children();
    for (const Origin& origin : origins) {
      fields[0].append_bytes(origin.location);
      fields[1].append_bytes(base_name(origin.location));
      fields[2].append(origin.size);
      fields[3].append(origin.modified_micros);
      // The block is the whole file, since rows must not depend on how many cores read it.
      fields[4].append(int64_t{0});
      fields[5].append(origin.size);
    }
    values_.columns[0].end_struct(origins.size());
  }

  Schema fetch_schema(const Schema& known) override {
    Schema others = known;
    if (const std::optional<size_t> place = find_field(others, metadata_column))
      others.erase(others.begin() + static_cast<ptrdiff_t>(*place));
    Schema schema = table_->fetch_schema(others);
    if (find_field(schema, metadata_column)) {
      throw Error(ErrorKind::source,
                  fmt::format("the files have a column {} of their own", quote(metadata_column)),
                  "load them without the metadata option");
    }
    schema.push_back(metadata_field());
    return schema;
  }

  void rule_out_replan() override { table_->rule_out_replan(); }
  FilePlan plan(size_t workers, uint64_t split_bytes) override { return table_->plan(workers, split_bytes); }
  void end_scan() override { table_->end_scan(); }

  std::unique_ptr<BatchReader> open(const FileSplit& split, const LoadContext& context) override {
    return with_constants(table_->open(split, context), values_, split.file, 0);
  }

 private:
  std::unique_ptr<FileTable> table_;
  Batch values_;
};

}  // namespace

Origins origins_of(const std::vector<InputFile>& files) {
  auto origins = std::make_shared<std::vector<Origin>>();
  origins->reserve(files.size());
  for (const InputFile& file : files)
    origins->push_back({full_name_of(file), file.size, file.modified_micros});
  return origins;
}

std::unique_ptr<FileTable> with_metadata(std::unique_ptr<FileTable> table, const Origins& origins) {
  return std::make_unique<MetadataTable>(std::move(table), *origins);
}

std::unique_ptr<BatchReader> with_constants(std::unique_ptr<BatchReader> reader, const Batch& values,
                                            size_t row, size_t columns_after) {
  if (values.columns.empty()) return reader;
  return std::make_unique<ConstantsReader>(std::move(reader), values, row, columns_after);
}

void append_leftovers(Column& column, std::string_view leftovers, std::string_view members) {
  Buffer& text = column.data();
  text.append(leftovers.empty() ? "{" : leftovers.substr(0, leftovers.size() - 1));
  if (!leftovers.empty()) text.push(',');
  text.append(members);
  text.push('}');
  column.end_bytes();
}

std::string json_member(std::string_view name, std::string_view text) {
  std::string member;
  append_json_string(member, name);
  member += ':';
  append_json_string(member, text);
  return member;
}

}  // namespace inlet
