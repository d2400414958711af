#include "delta/rearrange.h"

#include <algorithm>
#include <map>

#include "delta/data_reader.h"
#include "delta/merge/work.h"

namespace inlet::delta {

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

std::vector<FileAction> rewrite_bin(const FileDestination& destination, const Bin& bin,
                                    const CancelToken& cancel) {
  FileLayout layout = destination.layout;
  // A bin is one file, even if it comes out larger than its parts were.
  layout.target_bytes *= 2;
  // No value may change in a rewrite.
  Findings findings({.strict = true});
  const LoadContext context{findings, cancel};
  DataWriter writer(destination.storage, layout, destination.next_stem, context);
  Batch batch(layout.schema.logical);
  for (const FileAction& file : bin) {
    for (const auto reader = read_data_file(destination.storage, layout.schema, file, std::nullopt, context);
         reader->read(batch); batch.clear()) {
      if (batch.rows() > 0) writer.write(batch);
    }
  }
  return writer.finish();
}

std::vector<std::vector<FileAction>> rewrite_bins(const FileDestination& destination,
                                                  const std::vector<Bin>& bins, const CancelToken& cancel) {
  Findings none;
  std::vector<std::vector<FileAction>> written(bins.size());
  WorkQueue queue(bins.size(), {none, cancel});
  queue.run([&] {
    while (const std::optional<size_t> bin = queue.next())
      written[*bin] = rewrite_bin(destination, bins[*bin], queue.context().cancel);
  });
  return written;
}

std::vector<FileAction> rearrange(const FileDestination& destination, const std::vector<Bin>& bins,
                                  const CancelToken& cancel) {
  std::vector<std::vector<FileAction>> written = rewrite_bins(destination, bins, cancel);
  std::vector<FileAction> actions;
  for (const Bin& bin : bins) {
    for (const FileAction& file : bin) actions.push_back(file.removal(now_millis()));
  }
  for (std::vector<FileAction>& adds : written) std::ranges::move(adds, std::back_inserter(actions));
  for (FileAction& action : actions) action.data_change = false;
  return actions;
}

}  // namespace inlet::delta
