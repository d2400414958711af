#include "delta/commit.h"

#include <algorithm>

#include "delta/features.h"

namespace inlet::delta {
namespace {

constexpr const char* row_tracking_domain = "delta.rowTracking";

bool is_same_layout(const Metadata& a, const Metadata& b) {
  return a.schema == b.schema && a.partition_columns == b.partition_columns && a.properties == b.properties;
}

/// Writers list features in any order.
bool is_same_protocol(Protocol a, Protocol b) {
  for (Protocol* protocol : {&a, &b}) {
    std::sort(protocol->reader_features.begin(), protocol->reader_features.end());
    std::sort(protocol->writer_features.begin(), protocol->writer_features.end());
  }
  return a == b;
}

Json change_data_action(const FileAction& file) {
  return Json::object({{"cdc", Json::object({{"path", file.path},
                                             {"partitionValues", file.partition_values},
                                             {"size", file.size},
                                             {"dataChange", false}})}});
}

class Committer {
 public:
  Committer(std::shared_ptr<Storage> storage, const Snapshot* read, Change change, const CancelToken& cancel)
      : storage_(std::move(storage)), read_(read), change_(std::move(change)), cancel_(cancel) {
    if (read == nullptr) return;
    table_ = read->state();
    if (const auto last = read->fetch_commit(read->version())) note_timestamp(*last);
  }

  CommitResult run() {
    for (;;) {
      cancel_.check();
      while (const std::shared_ptr<const ActionFile> winner = fetch_commit(*storage_, table_.version + 1)) {
        cancel_.check();
        if (!pass(*winner)) return {CommitResult::conflict};
      }
      if (const std::optional<CommitResult::Outcome> outcome = attempt())
        return {*outcome, std::move(table_)};
    }
  }

 private:
  void note_timestamp(const ActionFile& commit) {
    last_timestamp_ = commit.info()["inCommitTimestamp"].int_or(0);
  }

  /// Moves past another writer's commit, or returns false if it conflicts.
  bool pass(const ActionFile& winner) {
    const bool reads_all = change_.reads_rows && !change_.depends_on;
    if (reads_all && winner.has_files()) return false;
    if (change_.depends_on && !winner.for_each_file(std::not_fn(change_.depends_on))) return false;
    if (change_.conflicts_with && change_.conflicts_with(winner)) return false;
    TableState& target = change_.target;
    winner.apply_to(table_);
    if (++table_.version == 0) {
      target.metadata.id = table_.metadata.id;
      if (!is_same_protocol(table_.protocol, target.protocol)) return false;
    }
    note_timestamp(winner);
    // A writer that made the very change that this one needs does no harm.
    for (const Json& action : winner.actions()) {
      const Json& txn = action["txn"];
      if (!txn.is_null() && (reads_all || txn["appId"].text() == change_.app_id)) return false;
      if (!action["protocol"].is_null() && !is_same_protocol(table_.protocol, target.protocol)) return false;
      if (action["domainMetadata"]["domain"].text() == "delta.clustering") return false;
      if (action["metaData"].is_null()) continue;
      if (table_.metadata.id != target.metadata.id || !is_same_layout(table_.metadata, target.metadata))
        return false;
    }
    return true;
  }

  /// None if another writer took the version.
  std::optional<CommitResult::Outcome> attempt() {
    const int64_t version = table_.version + 1;
    if (staged_for_ != change_.target.metadata.id) {
      txn_ = {change_.app_id, change_.stage_txn(change_.target.metadata.id)};
      staged_for_ = change_.target.metadata.id;
    }
    const std::vector<Json> head = make_head(version);
    const std::unique_ptr<WriteFile> file = storage_->create(commit_path(version));
    write_actions(*file, head);
    // A free name proves nothing if the commits before it are gone.
    if (!is_log_intact()) return CommitResult::conflict;
    cancel_.check();
    const std::optional<CommitResult::Outcome> outcome = publish(*file, version);
    if (outcome != CommitResult::committed) return outcome;
    for (const Json& action : head) table_.apply(action);
    table_.version = version;
    return confirm();
  }

  bool is_log_intact() const {
    if (read_ != nullptr) return read_->is_still_in_log();
    const LogListing listing = list_log(*storage_);
    if (listing.latest_version() < 0) return table_.version < 0;
    return !listing.commits.empty() && listing.commits[0] == 0;
  }

  std::optional<CommitResult::Outcome> publish(WriteFile& file, int64_t version) {
    std::optional<Error> failure;
    try {
      if (file.publish(IfExists::keep)) return CommitResult::committed;
    } catch (...) {
      failure = current_error();
    }
    // Even a refusal may be the answer to the storage's own retry of a request that succeeded.
    try {
      if (const std::shared_ptr<const ActionFile> found = fetch_commit(*storage_, version)) {
        return change_id_of(*found) == change_.id ? std::optional(CommitResult::committed) : std::nullopt;
      }
    } catch (const Error&) {
      return CommitResult::unknown;
    }
    if (!failure) {
      throw Error(ErrorKind::io, fmt::format("cannot create '{}': the name is taken, but not by a commit",
                                             storage_->location_of(commit_path(version))));
    }
    if (may_yet_arrive(*failure)) return CommitResult::unknown;
    throw Error(*failure);
  }

  /// The log can go between the last look at it and the commit, which then stands alone or in a cleaned
  /// stretch.
  CommitResult::Outcome confirm() const {
    try {
      if (read_ == nullptr || read_->is_still_in_log()) return CommitResult::committed;
    } catch (const Error&) {
      return CommitResult::committed;
    }
    try {
      const LogListing listing = list_log(*storage_);
      if (listing.checkpoints.empty() && listing.commits == std::vector{table_.version}) {
        storage_->remove(commit_path(table_.version));
        return CommitResult::conflict;
      }
      const std::shared_ptr<const Snapshot> now = Snapshot::load(storage_, cancel_);
      const bool has_it =
          now && now->state().metadata.id == staged_for_ && now->state().txn_of(txn_.app_id) == txn_;
      return has_it ? CommitResult::committed : CommitResult::unknown;
    } catch (const Error&) {
      return CommitResult::unknown;
    }
  }

  /// All but the file actions, commitInfo first.
  std::vector<Json> make_head(int64_t version) {
    const TableState& target = change_.target;
    txn_.last_updated = now_millis();
    std::vector<Json> head = {Json::object({{"commitInfo", make_info()}})};
    if (version == 0 || !is_same_protocol(table_.protocol, target.protocol))
      head.push_back(to_action(target.protocol));
    if (version == 0 || !is_same_layout(table_.metadata, target.metadata))
      head.push_back(to_action(target.metadata));
    head.push_back(to_action(txn_));
    if (tracks_rows()) assign_row_ids(version, head);
    return head;
  }

  Json make_info() const {
    const TableState& target = change_.target;
    const int64_t now = now_millis();
    Json info = Json::object({{"timestamp", now}, {"txnId", change_.id}});
    if (has_feature(target.protocol, "inCommitTimestamp") &&
        target.metadata.flag("delta.enableInCommitTimestamps")) {
      info.set("inCommitTimestamp", std::max(now, std::min(last_timestamp_, INT64_MAX - 1) + 1));
    }
    info.set("operation", change_.operation).set("operationParameters", change_.parameters);
    if (read_ != nullptr) info.set("readVersion", read_->version());
    info.set("isolationLevel", "Serializable").set("isBlindAppend", !change_.reads_rows);
    info.set("operationMetrics", change_.metrics).set("engineInfo", "inlet");
    if (tracks_rows())
      info.set("tags",
               Json::object({{"delta.rowTracking.preserved", change_.keeps_row_ids ? "true" : "false"}}));
    return info;
  }

  bool tracks_rows() const {
    return has_feature(change_.target.protocol, "rowTracking") &&
           !change_.target.metadata.flag("delta.rowTrackingSuspended");
  }

  void assign_row_ids(int64_t version, std::vector<Json>& head) {
    const auto domain = table_.domains.find(row_tracking_domain);
    const int64_t before =
        domain == table_.domains.end() ? -1 : Json::parse(domain->second)["rowIdHighWaterMark"].int_or(-1);
    const int64_t read_version = read_ != nullptr ? read_->version() : -1;
    int64_t highest = before;
    for (FileAction& file : change_.files) {
      // A file that only gets another deletion vector keeps its ids.
      const bool has_ids =
          file.base_row_id && file.default_row_commit_version.value_or(version) <= read_version;
      if (file.is_remove || has_ids) continue;
      file.base_row_id = highest + 1;
      file.default_row_commit_version = version;
      highest += file.stored_rows().value();
    }
    if (highest == before) return;
    head.push_back(
        domain_action(row_tracking_domain, Json::object({{"rowIdHighWaterMark", highest}}).dump()));
  }

  void write_actions(WriteFile& file, const std::vector<Json>& head) const {
    std::string text;
    for (const Json& action : head) text += action.dump() + '\n';
    for (const FileAction& data : change_.change_data) text += change_data_action(data).dump() + '\n';
    for (const FileAction& action : change_.files) {
      if (text.size() >= size_t{1} << 20) {
        file.write(text);
        text.clear();
      }
      text += to_action(action).dump() + '\n';
    }
    file.write(text);
  }

  std::shared_ptr<Storage> storage_;
  const Snapshot* read_;
  Change change_;
  const CancelToken& cancel_;
  /// The latest version seen.
  TableState table_;
  int64_t last_timestamp_ = 0;
  std::string staged_for_;
  Txn txn_;
};

}  // namespace

CommitResult commit(const std::shared_ptr<Storage>& storage, const Snapshot* read, Change change,
                    const CancelToken& cancel) {
  return Committer(storage, read, std::move(change), cancel).run();
}

const std::string& change_id_of(const ActionFile& commit) { return commit.info()["txnId"].text(); }

}  // namespace inlet::delta
