#include "delta/data_reader.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "columns/cast.h"
#include "delta/deletion_vector.h"
#include "delta/paths.h"
#include "formats/parquet/reader.h"
#include "formats/typed/values.h"

namespace inlet::delta {
namespace {

std::optional<size_t> find_stored(const Schema& stored, const Field& wanted, ColumnMapping mapping) {
  if (mapping != ColumnMapping::id) return find_field(stored, wanted.name);
  for (size_t i = 0; i < stored.size(); ++i) {
    if (stored[i].id == wanted.id) return i;
  }
  if (std::none_of(stored.begin(), stored.end(), [](const Field& field) { return field.id.has_value(); })) {
    throw Error(ErrorKind::data, "the table maps columns by id, and the file has no field ids");
  }
  return std::nullopt;
}

[[noreturn]] void throw_mismatch(const Type& stored, const Type& wanted) {
  throw Error(ErrorKind::data,
              fmt::format("the file's {} does not fit the table's {}", to_string(stored), to_string(wanted)));
}

/// Moves the values of `from` into the empty `to`, whose type is `physical` under its logical names.
void conform(Column& from, const Type& physical, ColumnMapping mapping, Column& to) {
  const Type& stored = from.type();
  if (!physical.is_nested()) {
    if (stored == physical) {
      std::swap(from, to);
    } else if (stored.is_nested() || !can_cast(stored, physical) || !cast(from, to).misfits.empty()) {
      throw_mismatch(stored, physical);
    }
    return;
  }
  if (stored.id != physical.id) throw_mismatch(stored, to.type());
  const size_t rows = from.size();
  const bool is_struct = physical.id == TypeId::structure;
  for (size_t i = 0; i < physical.children.size(); ++i) {
    const std::optional<size_t> match =
        is_struct ? find_stored(stored.children, physical.children[i], mapping) : i;
    if (!match) {
      to.children()[i].append_nulls(rows);
      continue;
    }
    conform(from.children()[*match], physical.children[i].type, mapping, to.children()[i]);
    if (is_struct && to.children()[i].size() != rows) throw_mismatch(stored, to.type());
  }
  if (is_struct) {
    to.end_struct(rows);
  } else {
    std::copy_n(from.offsets().begin() + 1, rows, to.extend_offsets(rows));
  }
  typed::copy_nulls(from, to);
}

class DataReader : public BatchReader {
 public:
  DataReader(const Storage& storage, const TableSchema& schema, const FileAction& action,
             std::optional<size_t> row_group, const LoadContext& context)
      : schema_(schema), context_(context), source_(open_uri(storage, action.path)), file_(source_) {
    try {
      const std::vector<uint64_t>& groups = file_.row_groups();
      if (row_group >= groups.size()) throw Error(ErrorKind::data, "it has lost a row group");
      next_group_ = row_group.value_or(0);
      end_group_ = row_group ? *row_group + 1 : groups.size();
      position_ = std::accumulate(groups.begin(), groups.begin() + next_group_, uint64_t{0});
      if (!action.deletion_vector.is_null())
        deleted_ = DeletionVector::fetch(storage, action.deletion_vector);
      plan_columns(action.partition_values);
    } catch (const Error& error) {
      throw in_file(error);
    }
  }

  bool read(Batch& batch) override {
    context_.cancel.check();
    const std::optional<size_t> rows = read_stored();
    if (!rows) return false;
    for (size_t i = 0; i < sources_.size(); ++i) fill(i, *rows, batch.columns[i]);
    if (deleted_) drop_deleted(batch);
    position_ += *rows;
    return true;
  }

 private:
  /// A column of the stored batch, or else one value for every row.
  struct ColumnSource {
    std::optional<size_t> stored;
    Column constant;
  };

  Error in_file(const Error& error) const { return error.within(fmt::format("'{}'", source_->name())); }

  void plan_columns(const Json& partition_values) {
    Schema stored;
    for (size_t i = 0; i < schema_.physical.size(); ++i) {
      const Field& field = schema_.physical[i];
      sources_.push_back({std::nullopt, Column(schema_.logical[i].type)});
      ColumnSource& source = sources_.back();
      if (schema_.is_partition(i)) {
        append_partition_value(source.constant, value_named(partition_values, field.name));
      } else if (const std::optional<size_t> match = find_stored(file_.schema(), field, schema_.mapping)) {
        if (std::find(columns_.begin(), columns_.end(), *match) != columns_.end()) {
          throw Error(ErrorKind::data,
                      fmt::format("two of the table's columns stand for {}", quote(field.name)));
        }
        source.stored = columns_.size();
        columns_.push_back(*match);
        stored.push_back(file_.schema()[*match]);
      } else {
        source.constant.append_null();
      }
    }
    stored_ = Batch(stored);
  }

  static Json value_named(const Json& values, std::string_view name) {
    for (const auto& [key, value] : values.members()) {
      if (equals_ignoring_case(key, name)) return value;
    }
    return {};
  }

  /// The number of rows read, or none at the end.
  std::optional<size_t> read_stored() {
    stored_.clear();
    while (rows_left_ == 0) {
      if (next_group_ == end_group_) return std::nullopt;
      rows_left_ = file_.row_groups()[next_group_];
      if (!columns_.empty()) reader_ = file_.read(next_group_, columns_, context_);
      ++next_group_;
    }
    if (reader_ && (!reader_->read(stored_) || stored_.rows() > rows_left_)) {
      throw in_file(Error(ErrorKind::data, "a row group does not hold the rows that it declares"));
    }
    const size_t rows = reader_ ? stored_.rows() : std::min<uint64_t>(rows_left_, Batch::rows_target);
    rows_left_ -= rows;
    return rows;
  }

  void fill(size_t column, size_t rows, Column& to) {
    const ColumnSource& source = sources_[column];
    if (!source.stored) {
      picked_.assign(rows, 0);
      to.append_rows(source.constant, picked_);
      return;
    }
    try {
      conform(stored_.columns[*source.stored], schema_.physical[column].type, schema_.mapping, to);
    } catch (const Error& error) {
      throw in_file(error.within(fmt::format("column {}", quote(schema_.logical[column].name))));
    }
  }

  void drop_deleted(Batch& batch) {
    picked_.clear();
    for (uint32_t row = 0; row < batch.rows(); ++row) {
      if (!deleted_->contains(position_ + row)) picked_.push_back(row);
    }
    if (picked_.size() < batch.rows()) batch.keep(picked_);
  }

  const TableSchema& schema_;
  LoadContext context_;
  std::shared_ptr<const ReadFile> source_;
  parquet::File file_;
  std::optional<DeletionVector> deleted_;
  std::vector<ColumnSource> sources_;
  std::vector<size_t> columns_;
  Batch stored_;
  std::unique_ptr<BatchReader> reader_;
  size_t next_group_ = 0;
  size_t end_group_ = 0;
  uint64_t rows_left_ = 0;
  /// Of the next row, in the whole file.
  uint64_t position_ = 0;
  std::vector<uint32_t> picked_;
};

}  // namespace

std::unique_ptr<BatchReader> read_data_file(const Storage& storage, const TableSchema& schema,
                                            const FileAction& file, std::optional<size_t> row_group,
                                            const LoadContext& context) {
  return std::make_unique<DataReader>(storage, schema, file, row_group, context);
}

size_t count_row_groups(const Storage& storage, const FileAction& file) {
  return parquet::File(open_uri(storage, file.path)).row_groups().size();
}

}  // namespace inlet::delta
