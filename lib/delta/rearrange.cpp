#include "delta/rearrange.h"

#include <algorithm>
#include <map>

#include "delta/data_reader.h"
#include "delta/merge/work.h"

namespace inlet::delta {
namespace {

std::vector<FileAction> rewrite(const FileDestination& to, const FileLayout& layout, const Bin& bin,
                                const LoadContext& context) {
  DataWriter writer(to.storage, layout, to.next_stem, context);
  Batch batch(layout.schema.logical);
  for (const FileAction& file : bin) {
    for (const auto reader = read_data_file(to.storage, layout.schema, file, std::nullopt, context);
         reader->read(batch); batch.clear()) {
      if (batch.rows() > 0) writer.write(batch);
    }
  }
  return writer.finish();
}

}  // namespace

std::vector<Bin> pack_bins(std::vector<FileAction> files, uint64_t target_bytes) {
  std::ranges::stable_sort(files, {}, &FileAction::time);
  std::map<std::string, Bin> partitions;
  for (FileAction& file : files) partitions[file.partition_values.dump()].push_back(std::move(file));
  std::vector<Bin> bins;
  for (auto& [values, partition] : partitions) {
    int64_t room = -1;
    for (FileAction& file : partition) {
      if (file.size.value_or(0) > room) {
        bins.emplace_back();
        room = static_cast<int64_t>(target_bytes);
      }
      room -= file.size.value_or(0);
      bins.back().push_back(std::move(file));
    }
  }
  return bins;
}

std::vector<FileAction> rearrange(const FileDestination& destination, const std::vector<Bin>& bins,
                                  const CancelToken& cancel) {
  FileLayout layout = destination.layout;
  // A bin is one file, even if it comes out larger than its parts were.
  layout.target_bytes *= 2;
  // No value may change in a rewrite.
  Findings findings({.strict = true});
  std::vector<std::vector<FileAction>> written(bins.size());
  WorkQueue queue(bins.size(), {findings, cancel});
  queue.run([&] {
    while (const std::optional<size_t> bin = queue.next())
      written[*bin] = rewrite(destination, layout, bins[*bin], queue.context());
  });

  std::vector<FileAction> actions;
  for (const Bin& bin : bins) {
    for (const FileAction& file : bin) actions.push_back(file.removal(now_millis()));
  }
  for (std::vector<FileAction>& adds : written) std::ranges::move(adds, std::back_inserter(actions));
  for (FileAction& action : actions) action.data_change = false;
  return actions;
}

}  // namespace inlet::delta
