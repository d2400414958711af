#include "connectors/files/schemas/evolving.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "columns/schema_changes.h"
#include "connectors/files/schemas/hints.h"
#include "connectors/files/schemas/history.h"
#include "connectors/files/schemas/leftovers.h"

namespace inlet {
namespace {

using Evolution = SchemaOptions::Evolution;
using Leftovers = SchemaRules::Leftovers;

/// Takes the column out, if it is there.
std::optional<Field> extract(Schema& schema, std::string_view name) {
  const std::optional<size_t> place = name.empty() ? std::nullopt : find_field(schema, name);
  if (!place) return std::nullopt;
  Field field = std::move(schema[*place]);
  schema.erase(schema.begin() + static_cast<ptrdiff_t>(*place));
  return field;
}

class EvolvingTable : public FileTable {
 public:
  EvolvingTable(std::unique_ptr<FileTable> table, Origins origins, const SchemaOptions& options,
                bool ignores_case, const CancelToken& cancel)
      : table_(std::move(table)), origins_(std::move(origins)), options_(options), cancel_(cancel) {
    plan_.malformed = options.malformed;
    plan_.corrupt_column = options.corrupt_column.value_or("_corrupt_record");
    plan_.rescue_column = options.rescue_column;
    rules_.is_given = options.given.has_value();
    rules_.widens = options.evolution == Evolution::add_and_widen;
    rules_.adds_later = rules_.widens || options.evolution == Evolution::add;
    rules_.ignores_case = !options.is_case_sensitive.value_or(!ignores_case);
    rules_.leftovers = !options.rescue_column.empty()                        ? Leftovers::rescued
                       : options.malformed == SchemaOptions::Malformed::keep ? Leftovers::recorded
                                                                             : Leftovers::rejected;
  }

  Schema fetch_schema(const Schema& known) override {
    Schema base = options_.given.value_or(known);
    if (base.empty() && !options_.location.empty()) base = SchemaHistory(options_.location).fetch_latest();
    plan_.has_corrupt_column = options_.corrupt_column && !options_.given;
    extract_own_columns(base);
    const bool is_first = base.empty() && !options_.given;
    apply_hints(base, is_first);

    rules_.adds_columns =
        is_first || (options_.evolution != Evolution::rescue && options_.evolution != Evolution::ignore);
    columns_ = fetch_columns(rules_, base);
    if (!is_first) rescue_own_names(base);
    if (options_.evolution == Evolution::fail && !is_first) refuse_new_columns(base);
    return with_own_columns(columns_);
  }

  void rule_out_replan() override { table_->rule_out_replan(); }

  FilePlan plan(size_t workers, uint64_t split_bytes) override {
    if (!options_.bad_records_path.empty()) plan_.bad_records = std::make_unique<BadRecords>();
    return table_->plan(workers, split_bytes);
  }

  std::unique_ptr<BatchReader> open(const FileSplit& split, const LoadContext& context) override {
    if (options_.given && !options_.hints.empty())
      context.findings.warn("schemaHints have no effect where a schema is given");
    return open_with_leftovers(*table_, split, plan_, origins_->at(split.file), context);
  }

  void end_scan() override {
    table_->end_scan();
    if (plan_.bad_records) plan_.bad_records->publish(options_.bad_records_path);
    if (!options_.location.empty() && options_.adds_to_history && !columns_.empty())
      SchemaHistory(options_.location).record(columns_);
  }

 private:
  Schema fetch_columns(const SchemaRules& rules, const Schema& known) {
    table_->follow(rules);
    Schema columns = table_->fetch_schema(known);
    columns.pop_back();
    return columns;
  }

  /// Those that this table fills, and not the files.
  void extract_own_columns(Schema& schema) {
    if (options_.adds_metadata) extract(schema, metadata_column);
    const std::optional<Field> corrupt = extract(schema, plan_.corrupt_column);
    plan_.has_corrupt_column |= corrupt.has_value();
    for (const std::optional<Field>& field : {corrupt, extract(schema, plan_.rescue_column)}) {
      if (!field || field->type.id == TypeId::string) continue;
      throw Error(ErrorKind::config, fmt::format("the column {} must be a string", quote(field->name)),
                  "make it one, or name another with rescuedDataColumn or columnNameOfCorruptRecord");
    }
  }

  /// A later file's column with the name of one of those is rescued, since the table cannot gain it.
  void rescue_own_names(const Schema& base) {
    const auto is_own = [&](const Field& field) {
      return equals_ignoring_case(field.name, plan_.rescue_column) ||
             (plan_.has_corrupt_column && equals_ignoring_case(field.name, plan_.corrupt_column));
    };
    if (plan_.rescue_column.empty() || std::ranges::none_of(columns_, is_own)) return;
    // The other new columns must all be known before no more are added.
    table_->rule_out_replan();
    Schema others = fetch_columns(rules_, base);
    std::erase_if(others, is_own);
    rules_.adds_columns = false;
    columns_ = fetch_columns(rules_, others);
  }

  Schema with_own_columns(Schema schema) {
    for (const std::string& name :
         {plan_.has_corrupt_column ? plan_.corrupt_column : "", plan_.rescue_column}) {
      if (name.empty()) continue;
      if (find_field(schema, name)) {
        throw Error(
            ErrorKind::source, fmt::format("the files have a column {} of their own", quote(name)),
            fmt::format("give inlet's another name with {}",
                        name == plan_.rescue_column ? "rescuedDataColumn" : "columnNameOfCorruptRecord"));
      }
      schema.push_back({name, TypeId::string});
    }
    if (!schema.empty()) return schema;
    throw Error(ErrorKind::data, fmt::format("no column was found in '{}'", origins_->front().location),
                "a new table needs at least one; check the format, or give a schema");
  }

  void apply_hints(Schema& base, bool is_first) {
    if (is_first && options_.hints.empty()) return;
    if (is_first) {
      // Hints keep the files' order of columns. What is known is no longer a guess, so it must be final.
      table_->rule_out_replan();
      rules_.adds_columns = true;
      base = fetch_columns(rules_, {});
      overrule(base, options_.hints);
    } else if (!options_.given) {
      using enum Disagreement;
      complete(base, options_.hints, options_.hints_overrule ? overruled : rules_.widens ? widened : refused);
    }
    extract_own_columns(base);
    for (const std::string& key : options_.partition_columns.value_or(std::vector<std::string>())) {
      if (!find_field(base, key)) base.push_back({key, TypeId::string});
    }
  }

  void refuse_new_columns(const Schema& base) {
    std::vector<SchemaChange> added = changes_between(base, columns_);
    std::erase_if(added, [](const SchemaChange& change) { return change.before.has_value(); });
    if (added.empty()) return;
    std::vector<std::string> names;
    names.reserve(added.size());
    for (const SchemaChange& change : added) names.push_back(change.path);
    throw Error(ErrorKind::source,
                fmt::format("the schema lacks {}{}, and schemaEvolutionMode is failOnNewColumns",
                            quote_all(names), find_file_with(added[0].name, base)),
                fmt::format("add what is new to {}, or take the file away",
                            options_.given ? "the schema" : "schemaHints"));
  }

  /// For a message. Reads the files without that name, until it is among a row's leftovers.
  std::string find_file_with(const std::string& name, const Schema& base) {
    Schema schema = fetch_columns({.adds_columns = false, .ignores_case = rules_.ignores_case}, base);
    schema.push_back({"", TypeId::string});
    const std::string key = Json(name).dump() + ':';
    Findings findings({.set_aside = [](const BadRow&) { return false; }});
    Batch batch(schema);
    for (const FileSplit& split : table_->plan(1, UINT32_MAX).splits) {
      for (const auto reader = table_->open(split, {findings, cancel_}); reader->read(batch); batch.clear()) {
        const Buffer& text = batch.columns.back().data();
        if (std::string_view(text.data(), text.size()).find(key) != std::string_view::npos)
          return fmt::format(", first seen in '{}'", origins_->at(split.file).location);
      }
    }
    return {};
  }

  std::unique_ptr<FileTable> table_;
  Origins origins_;
  const SchemaOptions& options_;
  const CancelToken& cancel_;
  SchemaRules rules_;
  LeftoverPlan plan_;
  /// Without this table's own.
  Schema columns_;
};

}  // namespace

std::unique_ptr<FileTable> with_evolution(std::unique_ptr<FileTable> table, Origins origins,
                                          const SchemaOptions& options, bool ignores_case,
                                          const CancelToken& cancel) {
  return std::make_unique<EvolvingTable>(std::move(table), std::move(origins), options, ignores_case, cancel);
}

}  // namespace inlet
