#include "delta/merge/output.h"

#include "base/error.h"

namespace inlet::delta {
namespace {

FileLayout change_data_layout(FileLayout layout) {
  layout.folder = "_change_data";
  layout.indexed.clear();
  for (Schema* fields : {&layout.schema.logical, &layout.schema.physical})
    fields->push_back({"_change_type", TypeId::string});
  return layout;
}

}  // namespace

FileAction with_deletion_vector(FileAction add, uint64_t rows, Json descriptor) {
  add.data_change = true;
  // Such a file must state its rows, and its bounds may belong to rows that are gone.
  Json stats = add.statistics();
  if (!stats.is_object()) stats = Json::object();
  add.stats = stats.set("numRecords", rows).set("tightBounds", false).dump();
  add.deletion_vector = std::move(descriptor);
  return add;
}

MergeOutput::MergeOutput(const FileDestination& destination, bool writes_feed)
    : destination_(destination), vectors_(destination.storage, destination.vectors_id) {
  if (writes_feed) feed_layout_ = change_data_layout(destination.layout);
}

void MergeOutput::remove(const FileAction& file) {
  const std::scoped_lock lock(mutex_);
  files_.replaced.push_back(file.removal(now_));
}

void MergeOutput::delete_from(const FileAction& file, uint64_t rows, const DeletionVector& deleted) {
  remove(file);
  const std::scoped_lock lock(mutex_);
  files_.replaced.push_back(with_deletion_vector(file, rows, vectors_.write(deleted)));
}

MergeFiles MergeOutput::finish() {
  vectors_.finish();
  return std::move(files_);
}

MergeOutput::Writer::Writer(MergeOutput& output, const LoadContext& context)
    : output_(output), context_(context) {
  if (output.feed_layout_) recorded_ = Batch(output.feed_layout_->schema.logical);
}

void MergeOutput::Writer::write(const Batch& batch) {
  const FileDestination& to = output_.destination_;
  if (!data_) data_.emplace(to.storage, to.layout, to.next_stem, context_);
  data_->write(batch);
}

void MergeOutput::Writer::record(std::string_view change_type, const Batch& batch,
                                 std::span<const uint32_t> rows) {
  if (!output_.feed_layout_ || rows.empty()) return;
  recorded_.clear();
  for (size_t i = 0; i < batch.columns.size(); ++i) recorded_.columns[i].append_rows(batch.columns[i], rows);
  for (size_t i = 0; i < rows.size(); ++i) recorded_.columns.back().append_bytes(change_type);
  const FileDestination& to = output_.destination_;
  // The data files have reported what their rows lose, and these are the same rows.
  if (!feed_)
    feed_.emplace(to.storage, *output_.feed_layout_, to.next_stem, LoadContext{unreported_, context_.cancel});
  feed_->write(recorded_);
}

void MergeOutput::Writer::end_files(std::optional<DataWriter>& writer, std::vector<FileAction>& actions) {
  if (!writer) return;
  std::vector<FileAction> written = writer->finish();
  writer.reset();
  const std::scoped_lock lock(output_.mutex_);
  for (FileAction& file : written) actions.push_back(std::move(file));
}

void MergeOutput::Writer::end_data_files() { end_files(data_, output_.files_.added); }

void MergeOutput::Writer::finish() {
  end_data_files();
  end_files(feed_, output_.files_.change_data);
}

}  // namespace inlet::delta
