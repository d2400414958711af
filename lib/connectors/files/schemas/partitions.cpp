#include "connectors/files/schemas/partitions.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "columns/parse.h"
#include "columns/widen.h"
#include "connectors/files/schemas/origin.h"
#include "formats/records/guess.h"

namespace inlet {
namespace {

using Value = std::optional<std::string>;
using Leftovers = SchemaRules::Leftovers;

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

/// For a folder with values that do not fit their columns.
class MisfitReader : public BatchReader {
 public:
  MisfitReader(std::unique_ptr<BatchReader> reader, const Options& misfits, Leftovers leftovers,
               Findings& findings)
      : reader_(std::move(reader)), misfits_(misfits), leftovers_(leftovers), findings_(findings) {}

  bool read(Batch& batch) override {
    const bool has_more = reader_->read(batch);
    for (const auto& [key, value] : misfits_) {
      if (leftovers_ == Leftovers::recorded) {
        findings_.changed(key, change::misfit, batch.rows());
        continue;
      }
      const std::string member = json_member(key, value);
      const Column before = std::exchange(batch.columns.back(), Column(TypeId::string));
      for (size_t row = 0; row < before.size(); ++row)
        append_leftovers(batch.columns.back(), before.is_null(row) ? "" : before.bytes(row), member);
    }
    return has_more;
  }

  std::string where(size_t row) override { return reader_->where(row); }

 private:
  std::unique_ptr<BatchReader> reader_;
  const Options& misfits_;
  Leftovers leftovers_;
  Findings& findings_;
};

/// A key's place among a table's columns, and its value for each folder.
struct KeyColumn {
  size_t place = 0;
  Column values;
};

void fill_nulls(Batch& batch, const std::vector<KeyColumn>& keys, size_t folder) {
  for (const KeyColumn& key : keys) {
    Column& column = batch.columns[key.place];
    if (column.null_count() == 0 || key.values.is_null(folder)) continue;
    const Column before = std::exchange(column, Column(key.values.type()));
    for (size_t row = 0; row < before.size(); ++row) {
      const bool is_null = before.is_null(row);
      column.append_range(is_null ? key.values : before, is_null ? folder : row, 1);
    }
  }
}

/// For keys that some of the files have as a column too.
class FillingReader : public BatchReader {
 public:
  FillingReader(std::unique_ptr<BatchReader> reader, const std::vector<KeyColumn>& keys, size_t folder)
      : reader_(std::move(reader)), keys_(keys), folder_(folder) {}

  bool read(Batch& batch) override {
    const bool has_more = reader_->read(batch);
    fill_nulls(batch, keys_, folder_);
    return has_more;
  }

  std::string where(size_t row) override { return reader_->where(row); }

 private:
  std::unique_ptr<BatchReader> reader_;
  const std::vector<KeyColumn>& keys_;
  size_t folder_;
};

class PartitionedTable : public FileTable {
 public:
  PartitionedTable(std::unique_ptr<FileTable> table, const std::vector<std::string>& paths,
                   const SchemaOptions& options)
      : table_(std::move(table)), options_(options) {
    for (const std::string& key : options.partition_columns.value_or(std::vector<std::string>()))
      keys_.push_back({key, TypeId::string});
    folder_of_file_.reserve(paths.size());
    for (const std::string& path : paths) {
      if (folders_.empty() || folders_.back().path != folder_of(path)) folders_.push_back(parse_folder(path));
      folder_of_file_.push_back(folders_.size() - 1);
    }
    for (Folder& folder : folders_) folder.values.resize(keys_.size());
  }

  void follow(const SchemaRules& rules) override {
    rules_ = rules;
    table_->follow(rules);
  }

  Schema fetch_schema(const Schema& known) override {
    Schema schema = fetch_stored(known);
    Schema added;
    values_.columns.clear();
    key_columns_.clear();
    warnings_.clear();
    for (Folder& folder : folders_) folder.misfits.clear();
    for (size_t key = 0; key < keys_.size(); ++key) {
      const std::string& name = keys_[key].name;
      const std::optional<size_t> place = find_field(known, name);
      const Field* typed = rules_ && place ? &known[*place] : nullptr;
      if (const std::optional<size_t> stored = find_field(schema, name)) {
        warnings_.push_back(fmt::format(
            "column {} is taken from the files, and from their folders only where it is NULL", quote(name)));
        key_columns_.push_back({*stored, convert(key, schema[*stored].type)});
      } else if (typed != nullptr || !rules_ || rules_->adds_columns || known.empty()) {
        added.push_back(typed != nullptr ? Field{typed->name, fit_type(key, typed->type)}
                                         : Field{name, guess_type(key)});
        values_.columns.push_back(convert(key, added.back().type));
        note_misfits(key, values_.columns.back());
        key_columns_.push_back(
            {schema.size() - (rules_ ? 1 : 0) + added.size() - 1, convert(key, added.back().type)});
      } else {
        warnings_.push_back(fmt::format(
            "folders are named for {}, which is no column; name it in partitionColumns to load it",
            quote(name)));
      }
    }
    schema.insert(schema.end() - (rules_ ? 1 : 0), added.begin(), added.end());
    return schema;
  }

  void rule_out_replan() override { table_->rule_out_replan(); }
  FilePlan plan(size_t workers, uint64_t split_bytes) override { return table_->plan(workers, split_bytes); }
  void end_scan() override { table_->end_scan(); }

  std::unique_ptr<BatchReader> open(const FileSplit& split, const LoadContext& context) override {
    for (const std::string& warning : warnings_) context.findings.warn(warning);
    const size_t folder = folder_of_file_.at(split.file);
    auto reader = with_constants(table_->open(split, context), values_, folder, rules_ ? 1 : 0);
    if (key_columns_.size() > values_.columns.size())
      reader = std::make_unique<FillingReader>(std::move(reader), key_columns_, folder);
    if (!rules_ || folders_[folder].misfits.empty()) return reader;
    return std::make_unique<MisfitReader>(std::move(reader), folders_[folder].misfits, rules_->leftovers,
                                          context.findings);
  }

  void fill(size_t file, Batch& batch) const { fill_nulls(batch, key_columns_, folder_of_file_.at(file)); }

 private:
  struct Folder {
    std::string path;
    /// In the order of the keys.
    std::vector<Value> values = {};
    Options misfits = {};
  };

  /// The files' own columns. They are not told of a key unless they have it, or they would give it as NULL.
  Schema fetch_stored(const Schema& known) {
    const auto fetch_without = [&](const Schema& left_out) {
      Schema rest = known;
      std::erase_if(rest, [&](const Field& field) { return find_field(left_out, field.name).has_value(); });
      return table_->fetch_schema(rest);
    };
    if (rules_) {
      SchemaRules open = *rules_;
      open.adds_columns = true;
      table_->follow(open);
    }
    const Schema found = fetch_without(keys_);
    if (rules_) table_->follow(*rules_);
    Schema in_folders_only = keys_;
    std::erase_if(in_folders_only, [&](const Field& key) { return find_field(found, key.name).has_value(); });
    return fetch_without(in_folders_only);
  }

  Type guess_type(size_t key) const {
    if (!rules_ || !options_.infers_types) return TypeId::string;
    OptionReader none({});
    const Spelling spelling(none);
    Guess guess;
    for (const Folder& folder : folders_) {
      if (const Value& value = folder.values[key]) {
        // The zero of month=01 is padding, and not part of a code.
        const bool is_padded = value->size() == 2 && (*value)[0] == '0' && is_digit((*value)[1]);
        guess.add(std::string_view(*value).substr(is_padded ? 1 : 0), Token::field, spelling);
      }
    }
    return guess.type();
  }

  Type fit_type(size_t key, const Type& known) const {
    Column scratch(known);
    const auto fits = [&](const Folder& folder) {
      const Value& value = folder.values[key];
      return !value || append_parsed(scratch, *value) == Fit::exact;
    };
    if (!rules_ || !rules_->widens || std::ranges::all_of(folders_, fits)) return known;
    return widened(known, guess_type(key)).value_or(known);
  }

  /// A value that does not fit is NULL.
  Column convert(size_t key, const Type& type) const {
    Column column(type);
    for (size_t i = 0; i < folders_.size(); ++i) {
      const Value& value = folders_[i].values[key];
      if (value && !type.is_nested() && append_parsed(column, *value) == Fit::exact) continue;
      column.truncate(i);
      column.append_null();
    }
    return column;
  }

  void note_misfits(size_t key, const Column& converted) {
    for (size_t i = 0; i < folders_.size(); ++i) {
      const Value& value = folders_[i].values[key];
      if (!value || !converted.is_null(i)) continue;
      if (!rules_ || rules_->leftovers == Leftovers::rejected) {
        throw Error(ErrorKind::source,
                    fmt::format("the folder {} gives {} a value that is no {}", quote(folders_[i].path),
                                quote(keys_[key].name), to_string(converted.type())),
                    "rename the folder, or keep such values with --option rescuedDataColumn=_rescued_data");
      }
      folders_[i].misfits[keys_[key].name] = *value;
    }
  }

  /// Adds to the keys, unless the user has listed them.
  Folder parse_folder(const std::string& path) {
    Folder folder{std::string(folder_of(path))};
    for (const std::string_view name : split(folder.path, '/')) {
      const size_t equals = name.find('=');
      if (equals == std::string_view::npos || equals == 0) continue;
      const std::string key = percent_decode(name.substr(0, equals));
      const size_t place = find_field(keys_, key).value_or(keys_.size());
      if (place == keys_.size() && options_.partition_columns) continue;
      std::string value = percent_decode(name.substr(equals + 1));
      if (!is_utf8(key) || !is_utf8(value))
        throw Error(ErrorKind::data, fmt::format("a folder of {} is not named in UTF-8", quote(path)),
                    "rename it");
      if (place == keys_.size()) keys_.push_back({key, TypeId::string});
      folder.values.resize(keys_.size());
      if (folder.values[place] && folder.values[place] != value) {
        throw Error(ErrorKind::data,
                    fmt::format("the folders of {} give {} two values", quote(path), quote(key)),
                    "name the inner folder as the location");
      }
      if (value != "__HIVE_DEFAULT_PARTITION__") folder.values[place] = std::move(value);
    }
    return folder;
  }

  std::unique_ptr<FileTable> table_;
  const SchemaOptions& options_;
  std::optional<SchemaRules> rules_;
  Schema keys_;
  /// One for each run of files in the same folder.
  std::vector<Folder> folders_;
  std::vector<size_t> folder_of_file_;
  /// The columns that are added, with a row for each of those.
  Batch values_;
  /// Those, and the files' own.
  std::vector<KeyColumn> key_columns_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::unique_ptr<FileTable> with_partitions(std::unique_ptr<FileTable> table,
                                           const std::vector<std::string>& paths,
                                           const SchemaOptions& options) {
  if (!options.partition_columns && !note_partitions(paths)) return table;
  return std::make_unique<PartitionedTable>(std::move(table), paths, options);
}

void fill_from_folders(const FileTable& table, size_t file, Batch& batch) {
  if (const auto* partitioned = dynamic_cast<const PartitionedTable*>(&table)) partitioned->fill(file, batch);
}

std::optional<std::string> note_partitions(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (folder_of(path).find('=') == std::string_view::npos) continue;
    return fmt::format(
        "values in folder names such as '{}' are not loaded as columns; choose with --option "
        "partitionDiscovery=true|false",
        folder_of(path));
  }
  return std::nullopt;
}

}  // namespace inlet
