#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "engine/file_backlog.h"
#include "engine/new_files.h"
#include "engine/scan.h"
#include "engine/verify/horizon.h"

namespace inlet::verify {
namespace {

using Overwrites = FileRules::Overwrites;

/// The files that the position has, and that are still there, are read in the order of their loads.
class FilesHorizon : public Horizon {
 public:
  FilesHorizon(const Workplace& place, const DestinationState& destination)
      : place_(place), rules_(place.open.task.read.files), files_(require_files(place.open)) {
    Findings& findings = place.context.findings;
    KnownFiles known(place.state, place.open.id, false, findings);
    known.follow(*place.open.sink, file_chain_of(destination.position).value_or(FileChain()));
    known_types_ = known_types(place.open.task, destination.schema);

    std::vector<FileInfo> listed;
    files_.list(true, findings, [&](FileInfo& file) { listed.push_back(std::move(file)); });
    // A store may list out of order.
    std::ranges::sort(listed, {}, &FileInfo::path);
    auto next = listed.begin();
    known.scan([&](const FileRecord& record) {
      for (; next != listed.end() && next->path < record.file.path; ++next) take_new(*next);
      const bool is_there = next != listed.end() && next->path == record.file.path;
      is_there ? take_known(*next++, record) : take_gone(record);
    });
    for (; next != listed.end(); ++next) take_new(*next);
    std::ranges::stable_sort(loaded_, {}, &FileRecord::committed_micros);
    gone_.warn(findings, place.discards_history ? "no longer at the source, whose rows count as extra"
                                                : "no longer at the source, whose rows cannot be checked");
    changed_.warn(findings, "changed since being loaded, which no load will take again");
    outlook_.pending_files = pending_.size();
    outlook_.may_be_overruled = !loaded_.empty() && last_gone_micros_ >= loaded_[0].committed_micros;
    if (rules_.overwrites != Overwrites::load_again) return;
    leave_surplus("a file that is loaded again keeps its old rows");
    outlook_.may_be_overruled = true;
  }

  Outlook outlook() const override { return outlook_; }

  bool choose() override {
    std::vector<FileInfo> files;
    files.reserve(loaded_.size());
    for (const FileRecord& record : loaded_) files.push_back(record.file);
    if (!files.empty()) files_.choose(std::move(files));
    return !loaded_.empty();
  }

  void judge(const Batch& /*batch*/, const Json& split, std::span<Role> roles) override {
    if (!passed_over_.empty() && passed_over_.contains(place_.open.source->origin_of(split)))
      std::ranges::fill(roles, Role::optional);
  }

  /// A new file may be half written, and is no business of the comparison if it cannot be read.
  Beyond look_beyond(Prints& /*prints*/) override {
    if (pending_.empty()) return {};
    Source& source = *place_.open.source;
    files_.choose(pending_);
    for (;;) {
      try {
        return {count_rows(source)};
      } catch (const Replan&) {
        source.rule_out_replan();
      } catch (const Error& error) {
        place_.context.cancel.check();
        place_.context.findings.warn("the rows of the pending files were not counted: " + error.message());
        return {};
      }
    }
  }

 private:
  /// The scan is not ended, since that would record the files' columns as seen.
  uint64_t count_rows(Source& source) const {
    const Schema schema = source.fetch_schema(known_types_);
    const RowChoice choice(place_.open.task.read, schema);
    const ScanPlan plan = source.plan({place_.cores.count()});
    Findings overlooked(overlook_faults());
    std::atomic<uint64_t> rows = 0;
    share_splits(plan.splits.size(), place_.cores.count(), place_.cores, place_.context.cancel,
                 [&](const NextSplit& next, const CancelToken& cancel) {
                   const LoadContext context{overlooked, cancel};
                   Batch batch(schema);
                   while (const std::optional<size_t> split = next()) {
                     for (const auto reader = source.open(plan.splits[*split], context); reader->read(batch);
                          batch.clear()) {
                       cancel.check();
                       rows += choice.apply(batch).size();
                     }
                   }
                 });
    return rows;
  }

  void take_new(const FileInfo& file) {
    if (!is_too_old(file, rules_) && (file.size > 0 || files_.takes_empty_files())) pending_.push_back(file);
  }

  void take_known(const FileInfo& file, FileRecord record) {
    const bool has_changed = !has_same_content(file, record.file);
    if (record.fate == FileFate::missing || (record.fate == FileFate::corrupt && has_changed))
      return take_new(file);
    if (record.fate == FileFate::corrupt) return;
    if (has_changed && rules_.overwrites != Overwrites::report) {
      outlook_.unread_files.insert(storable_name(files_.name_of(file)));
      return take_new(file);
    }
    if (record.fate == FileFate::existing) {
      passed_over_.insert(files_.name_of(file));
    } else if (has_changed) {
      changed_.add(files_.location_of(file));
    }
    record.file = file;
    loaded_.push_back(std::move(record));
  }

  void take_gone(const FileRecord& record) {
    if (record.fate != FileFate::loaded && record.fate != FileFate::adopted) return;
    gone_.add(files_.location_of(record.file));
    last_gone_micros_ = std::max(last_gone_micros_, record.committed_micros);
    if (rules_.overwrites != Overwrites::replace) return leave_surplus("files that were loaded are gone");
    if (!place_.discards_history) outlook_.unread_files.insert(storable_name(files_.name_of(record.file)));
  }

  void leave_surplus(const char* reason) {
    if (!place_.discards_history) outlook_.surplus_reason = reason;
  }

  const Workplace& place_;
  const FileRules& rules_;
  FileSet& files_;
  Schema known_types_;
  std::vector<FileRecord> loaded_;
  /// The names of those that were there before the first load.
  std::set<std::string> passed_over_;
  std::vector<FileInfo> pending_;
  FileMention gone_;
  int64_t last_gone_micros_ = INT64_MIN;
  FileMention changed_;
  Outlook outlook_;
};

}  // namespace

std::unique_ptr<Horizon> files_horizon(const Workplace& place, const DestinationState& destination) {
  return std::make_unique<FilesHorizon>(place, destination);
}

}  // namespace inlet::verify
