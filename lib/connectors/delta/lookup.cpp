#include "connectors/delta/lookup.h"

#include <algorithm>

#include "columns/cast.h"
#include "delta/data_reader.h"
#include "delta/merge/row_scanner.h"

namespace inlet::delta {
namespace {

/// Some row groups, with some of their columns.
class FoundRows : public Source {
 public:
  FoundRows(std::shared_ptr<Storage> storage, TableSchema schema, std::vector<TableFile> files, ScanPlan plan)
      : storage_(std::move(storage)),
        schema_(std::move(schema)),
        files_(std::move(files)),
        plan_(std::move(plan)) {}

  SourceIdentity identity() const override { return {storage_->location_of(""), ""}; }
  Schema fetch_schema(const Schema& /*known*/) override { return schema_.logical; }
  ScanPlan plan(const ScanRequest& /*request*/) override { return plan_; }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    return read_data_file(*storage_, schema_, files_[split["file"].as_int()].add, split["row_group"].as_int(),
                          context);
  }

 private:
  std::shared_ptr<Storage> storage_;
  TableSchema schema_;
  std::vector<TableFile> files_;
  ScanPlan plan_;
};

void take_keys(const MergePlan& plan, const Batch& keys, KeyFilter& filter, KeyIndex& index) {
  std::vector<Column> stored;
  stored.reserve(plan.keys.size());
  std::vector<const Column*> table_columns(plan.schema.logical.size());
  for (size_t i = 0; i < plan.keys.size(); ++i) {
    cast(keys.columns[i], stored.emplace_back(plan.schema.logical[plan.keys[i]].type));
    table_columns[plan.keys[i]] = &stored.back();
  }
  Column deleted(TypeId::boolean);
  std::fill_n(deleted.extend<uint8_t>(keys.rows()), keys.rows(), 0);
  filter.add(table_columns, deleted);
  filter.seal();
  Column digests(digest_type());
  Digester(plan.schema, plan.keys, Digester::keys).append(table_columns, keys.rows(), digests);
  for (const Digest digest : digests.values<Digest>()) index.add(digest);
}

}  // namespace

std::unique_ptr<Source> look_up_rows(std::shared_ptr<Storage> storage, const Snapshot& snapshot,
                                     const Lookup& lookup, const CancelToken& cancel) {
  MergePlan plan({.keys = lookup.key}, snapshot.state());
  std::vector<size_t> columns;
  columns.reserve(lookup.columns.size() + 1);
  for (const std::string& name : lookup.columns)
    columns.push_back(require_field(plan.schema.logical, name, "destination's column"));
  if (!lookup.end.empty()) {
    plan.end = require_field(plan.schema.logical, lookup.end, "history column");
    columns.push_back(*plan.end);
  }
  KeyFilter filter(plan);
  KeyIndex index;
  take_keys(plan, lookup.keys, filter, index);

  Findings unheard;
  const LoadContext context{unheard, cancel};
  std::vector<TableFile> files = find_candidates(*storage, snapshot, filter, context);
  RowScanner scanner(*storage, plan, files, RowScanner::places, context);
  ScanPlan found;
  for (uint32_t file = 0; file < files.size(); ++file) {
    for (size_t row_group = 0; row_group < files[file].row_groups(); ++row_group) {
      bool has_key = false;
      scanner.scan({file, row_group}, &index, [&](const Batch& /*rows*/) { has_key = true; });
      if (has_key) found.splits.push_back(Json::object({{"file", file}, {"row_group", row_group}}));
    }
  }
  return std::make_unique<FoundRows>(std::move(storage), project(plan.schema, columns), std::move(files),
                                     std::move(found));
}

}  // namespace inlet::delta
