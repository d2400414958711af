#include "connectors/delta/rewriting.h"

#include <unordered_set>

#include "delta/rearrange.h"

namespace inlet::delta {
namespace {

class RewritingStaging : public Staging {
 public:
  RewritingStaging(std::unique_ptr<Staging> load, FileDestination destination)
      : load_(std::move(load)), destination_(std::move(destination)) {}

  const Schema& schema() const override { return load_->schema(); }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return load_->open_writer(context);
  }

  Staged finish(const std::vector<Json>& receipts, const Snapshot* table,
                const LoadContext& context) override {
    Staged staged = load_->finish(receipts, table, context);
    Change& change = staged.change;
    const std::vector<Bin> bins =
        pack_bins(fetch_files_kept(*table, change), destination_.layout.target_bytes);
    for (FileAction& action : rearrange(destination_, bins, context.cancel)) {
      if (staged.witness.empty() && !action.is_remove) staged.witness = action.path;
      change.files.push_back(std::move(action));
    }
    change.keeps_row_ids &= bins.empty();
    // A file that another writer adds meanwhile has the old types.
    change.reads_rows = true;
    change.depends_on = [](const FileAction& /*file*/) { return true; };
    return staged;
  }

 private:
  static std::vector<FileAction> fetch_files_kept(const Snapshot& table, const Change& change) {
    std::unordered_set<std::string> removed;
    for (const FileAction& file : change.files) {
      if (file.is_remove) removed.insert(file.identity());
    }
    std::vector<FileAction> kept;
    table.for_each_file([&](FileAction& file) {
      if (!removed.contains(file.identity())) kept.push_back(std::move(file));
      return true;
    });
    return kept;
  }

  std::unique_ptr<Staging> load_;
  FileDestination destination_;
};

}  // namespace

std::unique_ptr<Staging> with_files_rewritten(std::unique_ptr<Staging> load, FileDestination destination) {
  return std::make_unique<RewritingStaging>(std::move(load), std::move(destination));
}

}  // namespace inlet::delta
