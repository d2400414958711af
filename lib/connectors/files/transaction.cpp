#include "connectors/files/transaction.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "connectors/own_files.h"

namespace inlet::files {
namespace {

constexpr size_t name_bytes_max = 255;

/// The files of one incremental task keep their columns and types, as a table would.
Schema plan_schema(const Inspection& seen, const LoadRequest& request) {
  const bool carries_on = !request.overwrite && seen.latest.position && seen.latest.position->incremental;
  Schema schema = carries_on && !seen.target.output.is_binary() ? seen.latest.schema : Schema();
  for (const Field& field : request.schema) {
    if (!find_field(schema, field.name)) schema.push_back({field.name, field.type});
  }
  return schema;
}

struct StagedFile {
  Move move;
  std::unique_ptr<FileWriter> writer;
};

/// Writes one file after another.
class StagingWriter : public BatchWriter {
 public:
  using Open = std::function<StagedFile(const std::string& source_file)>;

  StagingWriter(Open open, const Target& target, bool keeps_empty)
      : open_(std::move(open)), target_(target), keeps_empty_(keeps_empty) {}

  void begin_split(const std::string& file) override {
    // Bytes come in one split for each file, and an archive may hold a name twice.
    if (!target_.splits_by_file() || (file == source_file_ && !target_.output.is_binary())) return;
    end_file();
    source_file_ = file;
    if (keeps_empty_) file_ = open_(file);
  }

  void write(const Batch& batch) override {
    if (!file_) file_ = open_(source_file_);
    file_->writer->write(batch);
  }

  Json finish() override {
    end_file();
    return std::move(receipt_);
  }

 private:
  void end_file() {
    if (!file_) return;
    file_->writer->finish();
    receipt_.push(to_json(file_->move));
    file_.reset();
  }

  Open open_;
  const Target& target_;
  /// Whether a source file with no rows gives a file too.
  bool keeps_empty_;
  std::string source_file_;
  std::optional<StagedFile> file_;
  Json receipt_ = Json::array();
};

class FileTransaction : public Transaction {
 public:
  FileTransaction(const Inspection& seen, const LoadRequest& request)
      : seen_(seen),
        request_(request),
        schema_(plan_schema(seen, request)),
        load_{seen.task_key, seen.latest.version + 1, random_uuid()} {}
  FileTransaction(const FileTransaction&) = delete;
  FileTransaction& operator=(const FileTransaction&) = delete;

  ~FileTransaction() override {
    try {
      if (may_have_files_ && !may_be_committed_) seen_.ledger.discard(load_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the task's next commit removes them
    }
  }

  const Schema& schema() const override { return schema_; }

  bool keeps_order() const override {
    return target().behavior || !target().file_name.empty() || request_.source.starts_with("files:");
  }

  bool commits_when_empty() const override {
    return !request_.incremental && (!target().file_name.empty() || next_file_ > 0);
  }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    const auto open = [this, context](const std::string& source_file) {
      return stage_file(source_file, context);
    };
    return std::make_unique<StagingWriter>(open, target(), !request_.incremental);
  }

  CommitOutcome commit(const Commit& commit, const LoadContext& context) override {
    INLET_CHECK(!may_be_committed_);
    may_have_files_ = true;
    seen_.ledger.recover();
    const Manifest manifest = make_manifest(commit, context);
    seen_.ledger.mark_pending(load_);
    if (!seen_.ledger.may_commit(load_, manifest)) return CommitOutcome::conflict;
    context.cancel.check();
    may_be_committed_ = true;
    try {
      const CommitOutcome outcome = seen_.ledger.create_manifest(load_, manifest);
      may_be_committed_ = outcome != CommitOutcome::conflict;
      if (outcome != CommitOutcome::committed) return outcome;
      report(seen_.ledger.publish(load_, manifest), context.findings);
    } catch (const Error& error) {
      if (!may_yet_arrive(error) && is_known_absent()) throw;
      // Recovery meets the same fault again, or gets past it.
      return CommitOutcome::unknown;
    }
    tidy(context.findings);
    return CommitOutcome::committed;
  }

 private:
  const Target& target() const { return seen_.target; }

  StagedFile stage_file(const std::string& source_file, const LoadContext& context) {
    const uint64_t number = next_file_++;
    if (number > 0 && !target().file_name.empty()) {
      throw Error(ErrorKind::config,
                  fmt::format("the source has several files, and only one can be named {}",
                              quote(target().file_name)),
                  "leave the option fileName out, or join them with copyBehavior=merge");
    }
    const std::string tag = fmt::format("{:06}-{:05}-{}", load_.version, number, load_.id.substr(0, 8));
    // A stream has the same name every time, and other rows.
    const bool is_stream = request_.source == "files:-";
    Move move{seen_.ledger.staged_path(load_, std::to_string(number)),
              target().path_for(is_stream ? "" : source_file, "part-" + tag)};
    move.alternative = Target::tagged(move.path, tag);
    may_have_files_ = true;
    std::unique_ptr<FileWriter> writer =
        target().output.open(seen_.storage.create(move.staged), move.path, schema_, context);
    return {std::move(move), std::move(writer)};
  }

  /// The data files. A load with no rows still leaves the columns, if it creates or replaces something.
  std::vector<Move> collect_files(const Commit& commit, const LoadContext& context) {
    std::vector<Move> moves;
    for (const Json& receipt : commit.receipts) {
      for (const Json& file : receipt.items()) moves.push_back(move_from_json(file));
    }
    const bool needs_file = request_.overwrite || commits_when_empty() ||
                            (!seen_.exists && (!request_.incremental || target().is_file));
    if (moves.empty() && needs_file && !request_.schema.empty() && !target().output.is_binary()) {
      StagedFile file = stage_file("", context);
      file.writer->finish();
      moves.push_back(std::move(file.move));
    }
    return moves;
  }

  /// Finds, before the commit, what would keep a file from being published. Returns whether it exists.
  bool check_place(const std::string& path, std::set<std::string>& folders, std::mutex& mutex) const {
    for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
      if (const std::scoped_lock lock(mutex); !folders.insert(path.substr(0, slash)).second) continue;
      const std::optional<FileInfo> folder = seen_.storage.stat(path.substr(0, slash));
      if (folder && !folder->is_folder) throw in_the_way(path, "a file has the name of its folder");
    }
    if (base_name(path).size() > name_bytes_max) throw in_the_way(path, "its name is too long");
    const std::optional<FileInfo> found = seen_.storage.stat(path);
    if (found && found->is_folder) throw in_the_way(path, "a folder has that name");
    return found.has_value();
  }

  Error in_the_way(const std::string& path, std::string_view reason) const {
    return {ErrorKind::destination,
            fmt::format("cannot write '{}': {}", seen_.storage.location_of(path), reason),
            "load into another folder, or use the option copyBehavior=flatten"};
  }

  /// Decides which files replace one of the same name. Returns the paths that they will have.
  std::vector<std::string> place_files(std::vector<Move>& moves, Findings& findings) const {
    const bool replaces = request_.overwrite || (!request_.incremental && !target().is_file);
    std::set<std::string> folders;
    std::set<std::string> paths;
    std::vector<std::string> replaced;
    std::mutex mutex;
    std::vector<uint8_t> are_there(moves.size());
    seen_.storage.for_each_path(moves.size(),
                                [&](size_t i) { are_there[i] = check_place(moves[i].path, folders, mutex); });
    for (Move& move : moves) {
      const bool exists = are_there[&move - moves.data()] != 0;
      if (paths.contains(move.path) || (exists && !replaces && !target().is_file)) {
        move.path = move.alternative;
        check_place(move.path, folders, mutex);
      } else if (exists && replaces && !request_.overwrite) {
        replaced.push_back(move.path);
      }
      if (replaces || move.path == move.alternative) move.alternative.clear();
      paths.insert(move.path);
    }
    if (!replaced.empty()) {
      findings.warn(fmt::format("replaced {} of the same name: {}{}", count_of(replaced.size(), "file"),
                                quote(replaced.front()), replaced.size() > 1 ? " and others" : ""));
    }
    return {paths.begin(), paths.end()};
  }

  /// What earlier loads from this source wrote, apart from the sorted `kept`, and then the lists of it.
  std::vector<std::string> find_earlier_files(const std::vector<std::string>& kept) const {
    std::vector<std::string> paths;
    for (const FileInfo& list : seen_.storage.list(seen_.ledger.lists_folder(request_.source))) {
      const std::string text = seen_.storage.read_if_exists(list.path).value_or("[]");
      for (std::string& path : paths_from_json(Json::parse(text))) {
        if (!std::ranges::binary_search(kept, path)) paths.push_back(std::move(path));
      }
      paths.push_back(list.path);
    }
    return paths;
  }

  Manifest make_manifest(const Commit& commit, const LoadContext& context) {
    Manifest manifest{load_.version, load_.id, schema_,
                      commit.position ? commit.position : seen_.latest.position};
    manifest.moves = collect_files(commit, context);
    const std::vector<std::string> paths = place_files(manifest.moves, context.findings);
    if (request_.overwrite) manifest.removals = find_earlier_files(paths);

    const auto stage = [&](const auto& content, std::string path) {
      const std::string staged = seen_.ledger.staged_path(load_, fmt::format("own{}", manifest.moves.size()));
      seen_.storage.put(staged, content, IfExists::keep);
      manifest.moves.push_back({staged, std::move(path)});
    };
    const auto annex_path = [&](const std::string& name) {
      return seen_.ledger.annex_path(load_.task_key, name);
    };
    if (!paths.empty() && !target().is_file) {
      // Loads that replace the same files again and again share one list.
      const std::string list = paths_to_json(paths).dump() + '\n';
      const std::string path = join_path(seen_.ledger.lists_folder(request_.source), digest(list));
      stage(list, path);
      std::erase(manifest.removals, path);
    }
    if (commit.rejected) stage(*commit.rejected, rejected_path(load_.id));
    for (const Annex& annex : commit.annexes) stage(*annex.content, annex_path(annex.name));
    for (const std::string& name : commit.dropped_annexes) manifest.removals.push_back(annex_path(name));

    if (!commit.position) manifest.attachment = seen_.latest.attachment;
    if (commit.position && !seen_.latest.attachment.empty())
      manifest.removals.push_back(seen_.latest.attachment);
    if (commit.position && commit.position->attachment) {
      manifest.attachment = annex_path(load_.id + ".attachment");
      stage(*commit.position->attachment, manifest.attachment);
    }
    return manifest;
  }

  /// Whether a look shows that no manifest of this version was written.
  bool is_known_absent() {
    try {
      const std::vector<int64_t> versions = seen_.ledger.list_versions(load_.task_key);
      may_be_committed_ = !versions.empty() && versions.back() >= load_.version;
      return !may_be_committed_;
    } catch (const Error&) {
      return false;
    }
  }

  static void report(const std::vector<Move>& diverted, Findings& findings) {
    for (const Move& move : diverted) {
      findings.warn(fmt::format("something else created {} meanwhile, so the rows are in {}",
                                quote(move.path), quote(move.alternative)));
    }
  }

  void tidy(Findings& findings) {
    try {
      seen_.ledger.recover();
      seen_.ledger.prune(load_.task_key, load_.version);
    } catch (const Error& error) {
      findings.warn("committed, but could not remove the files of earlier loads: " + error.message());
    }
  }

  Inspection seen_;
  LoadRequest request_;
  Schema schema_;
  LoadName load_;
  std::atomic<uint64_t> next_file_ = 0;
  std::atomic<bool> may_have_files_ = false;
  bool may_be_committed_ = false;
};

}  // namespace

std::unique_ptr<Transaction> begin_load(const Inspection& seen, const LoadRequest& request) {
  return std::make_unique<FileTransaction>(seen, request);
}

}  // namespace inlet::files
