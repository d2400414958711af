#include "engine/new_files.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "base/time.h"
#include "engine/file_cleaner.h"
#include "engine/repeat_guard.h"
#include "engine/start.h"
#include "task/shared_scan.h"

namespace inlet {
namespace {

/// Bounds a commit's memory, and what a failure undoes.
constexpr size_t batch_files_default = 50'000;
/// A file's rows are not known before it is read.
constexpr uint64_t bytes_per_row = 100;
/// So many of the newest files are asked whether they are open, or give a schema without being loaded.
constexpr size_t newest_count = 1000;
/// New files wait no longer than this for old ones to be cleaned away.
constexpr double watching_clean_seconds = 0.1;

constexpr StartHints file_hints = {
    .gap =
        "load every file again with `inlet refresh`, or count the files now present as loaded with --adopt",
    .takeover =
        "count the files now present as loaded with --adopt, or append them all with --allow-duplicates"};

/// A refresh takes every file, since one that it left out would lose its rows.
FileRules rules_in_force(FileRules rules, Takeover takeover) {
  if (takeover != Takeover::refresh) return rules;
  rules.skips_existing = false;
  rules.age_max_seconds = 0;
  return rules;
}

bool counts_as_loaded(std::optional<FileFate> fate) {
  return fate == FileFate::loaded || fate == FileFate::adopted;
}

/// A step's batch is the first files of the backlog. They stay there until they are committed or left.
class NewFiles : public Reading {
 public:
  NewFiles(OpenTask& open, StateFile& state, const NewFilesSettings& settings, const CancelToken& cancel)
      : open_(open),
        rules_(rules_in_force(open.task.read.files, settings.takeover)),
        source_(require_files(open)),
        settings_(settings),
        cancel_(cancel),
        known_(state, open.id, !settings.is_dry, findings_),
        backlog_(repeats() ? *settings.backlog : own_backlog_),
        waiting_(backlog_.waiting) {
    rules_.move_to = open.archive;
    check_cleaning(source_, rules_);
    if (rules_.queue && settings.queue && (queue() == nullptr || queue()->task_id() != open.id))
      backlog_.listen_to(std::make_unique<FileQueue>(open, *settings.queue));
  }

  Step choose(const DestinationState& destination) override {
    batch_ = 0;
    has_table_ = destination.exists;
    find_start(destination);
    const bool may_be_empty =
        destination.position || start_.adopts || rules_.may_be_empty || rules_.skips_existing || repeats();
    const bool has_position = start_.from == Start::From::position;
    const Coverage coverage = has_position ? coverage_of(destination) : Coverage();
    do {
      backlog_.refresh({source_, rules_, known_, chain_.head, may_be_empty, findings_, coverage});
      pick();
    } while (skip_empty_round());
    if (fate_ == FileFate::existing) return pass_over_existing();
    if (fate_ == FileFate::adopted) {
      findings_.warn(fmt::format("adopted the destination's rows, counting the {} now present as loaded",
                                 count_of(batch_, "file")));
      return Step::mark;
    }
    if (batch_ > 0) return read_batch();
    if (settings_.takeover == Takeover::refresh) return await_first_file();
    if (start_.adopts || (!skipped_.empty() && has_table_ && !start_.truncates && !start_.joins))
      return Step::mark;
    return has_position && !save_apart(coverage) ? Step::mark : Step::nothing;
  }

  std::unique_ptr<Pass> begin_pass(const PassInput* input) override {
    return std::make_unique<FilesPass>(*this, input);
  }

  /// Files that had no rows to create a table with wait for the next listing.
  void end_step() override {
    drop_batch();
    if (queue() != nullptr && waiting_.empty()) queue()->settle(findings_);
  }

  /// Whatever error a file caused by changing while it was read, the others can still be loaded.
  bool avoid(const Error& error) override {
    const std::vector<size_t> read = places_read();
    if (leave_changed(read)) return true;
    if (error.kind() != ErrorKind::data) return false;
    if (!rules_.skips_corrupt) throw with_way_past(error, read);
    return skip_corrupt(read);
  }

  void finish() override {
    if (settings_.is_dry) return;
    clean_files(backlog_, source_, rules_, known_, backlog_.is_watching() ? watching_clean_seconds : INFINITY,
                {findings_, cancel_});
  }

  std::vector<std::string> warnings() const override { return findings_.warnings(); }

 private:
  class FilesPass : public Pass {
   public:
    FilesPass(NewFiles& files, const PassInput* input) : files_(files), has_more_(files.has_more()) {
      if (input != nullptr && files.start_.joins && !input->open.task.write.merges() &&
          !input->destination.schema.empty())
        repeats_.emplace(*input);
    }

    bool overwrites() const override { return files_.replaces_rows(); }
    bool reads_rows() const override { return files_.fate_ == FileFate::loaded; }
    bool commits_when_empty() const override { return files_.has_table_ || !reads_rows(); }
    bool has_more() const override { return has_more_; }

    std::vector<FileInfo> reloaded_files() const override {
      std::vector<FileInfo> reloaded;
      for (size_t place = 0; place < files_.batch_; ++place) {
        if (files_.waiting_[place].earlier) reloaded.push_back(files_.waiting_[place].file);
      }
      return reloaded;
    }

    void filter(Batch& batch) override {
      if (repeats_) repeats_->see(batch);
    }

    Json share() const override {
      if (repeats_) throw Indivisible{RepeatGuard::why_indivisible};
      return {};
    }

    Position finish() override {
      if (repeats_) repeats_->check("count the files now present as loaded with --adopt");
      chain_ = files_.chain_;
      links_ = files_.write_links(chain_);
      Position position = to_position(chain_, files_.open_.identity.name);
      if (const FileQueue* queue = files_.queue())
        stamp_coverage(queue->coverage(files_.batch_ == files_.waiting_.size()), position);
      return position;
    }

    void add_annexes(Commit& commit) override {
      commit.annexes = links_;
      commit.dropped_annexes = files_.dropped_links_;
    }

    void committed() override { files_.move_on(links_, chain_); }

   private:
    NewFiles& files_;
    bool has_more_;
    std::optional<RepeatGuard> repeats_;
    FileChain chain_;
    std::vector<Annex> links_;
  };

  bool repeats() const { return settings_.backlog != nullptr; }
  bool has_more() const { return !repeats() && (batch_ < waiting_.size() || backlog_.has_more()); }
  FileQueue* queue() const { return backlog_.queue(); }
  bool replaces_rows() const { return start_.truncates || open_.task.write.mode == WriteMode::overwrite; }

  /// A chain that cannot be read is a gap like any other.
  void find_start(const DestinationState& destination) {
    const std::optional<FileChain> saved = file_chain_of(destination.position);
    // To start after the files that are there is to say where a filled table ends.
    const Takeover takeover = rules_.skips_existing && settings_.takeover == Takeover::refuse
                                  ? Takeover::allow_duplicates
                                  : settings_.takeover;
    const auto follow = [&](const DestinationState& state) {
      start_ = choose_start(open_, state, saved.has_value(), takeover, file_hints, findings_);
      FileChain chain = start_.from == Start::From::position ? *saved : FileChain();
      // Another run may have loaded them since.
      if (chain.head != chain_.head) skipped_.clear();
      chain.root = source_.canonical_root();
      known_.follow(*open_.sink, chain);
      chain_ = std::move(chain);
    };
    try {
      follow(destination);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::gap || !destination.gap.empty()) throw;
      DestinationState broken = destination;
      broken.gap = error.message();
      follow(broken);
    }
    dropped_links_.clear();
    fate_ = FileFate::loaded;
    if (start_.from == Start::From::position) return;
    dropped_links_ = fetch_links_to_drop(*open_.sink, destination.position);
    if (start_.from == Start::From::destination) {
      fate_ = FileFate::adopted;
    } else if (rules_.skips_existing && !known_.had_empty_start()) {
      fate_ = FileFate::existing;
    }
  }

  /// Goes on to the queue's next round, if this one has nothing to commit.
  bool skip_empty_round() {
    if (batch_ > 0 || fate_ != FileFate::loaded || start_.adopts || !skipped_.empty() || !backlog_.has_more())
      return false;
    queue()->settle(findings_);
    backlog_.expire();
    return backlog_.has_more();
  }

  /// With nothing to commit, keeps the next run from listing again. False if only a commit can.
  bool save_apart(const Coverage& saved) {
    if (queue() == nullptr || !queue()->is_worth_saving(saved)) return true;
    const Coverage& now = queue()->coverage(true);
    return save_coverage(now, chain_.head, *open_.sink) || now.listed_micros == saved.listed_micros;
  }

  void pick() {
    const bool takes_all = fate_ != FileFate::loaded || replaces_rows() || open_.sink->takes_one_commit();
    FileMention unfinished;
    while (batch_ == 0 && !waiting_.empty()) {
      backlog_.top_up(takes_all ? SIZE_MAX : files_max());
      batch_ = takes_all ? waiting_.size() : count_next_batch();
      leave_if(newest_places(), [&](const FileInfo& file) {
        if (!backlog_.is_unfinished(source_, file)) return false;
        backlog_.look_again(file);
        unfinished.add(source_.location_of(file));
        return true;
      });
    }
    if (!backlog_.is_watching())
      unfinished.warn(findings_, "still open for writing will be looked at again by the next run");
  }

  uint64_t files_max() const {
    if (rules_.batch_files_max > 0) return rules_.batch_files_max;
    return settings_.commit_rows > 0 ? batch_files_default : UINT64_MAX;
  }

  size_t count_next_batch() const {
    const uint64_t rows_max = settings_.commit_rows;
    const auto is_full = [&](uint64_t bytes) {
      return rules_.batch_bytes_max > 0 ? bytes >= rules_.batch_bytes_max
                                        : rows_max > 0 && bytes / bytes_per_row >= rows_max;
    };
    size_t count = 0;
    for (uint64_t bytes = 0; count < waiting_.size() && count < files_max() && !is_full(bytes); ++count)
      bytes += waiting_[count].file.size;
    return count;
  }

  /// A position needs a table to live in, and that takes its columns from the newest files.
  Step pass_over_existing() {
    findings_.warn(fmt::format("starting after the {} now present, as includeExistingFiles is false",
                               count_of(batch_, "file")));
    if (batch_ > 0 && (!has_table_ || start_.truncates)) return read_batch();
    if (has_table_ && !start_.truncates) return Step::mark;
    known_.note_empty_start(chain_.root);
    return Step::nothing;
  }

  /// A folder that looks empty may only have lost its mount, and gives no columns either way.
  Step await_first_file() {
    constexpr const char* fact = "the source has no file to load, so the destination keeps its rows";
    if (!repeats()) {
      throw Error(ErrorKind::source, fact, "the first run that finds a file does the refresh");
    }
    findings_.warn(fact);
    return Step::nothing;
  }

  Step read_batch() {
    std::vector<FileInfo> files;
    const std::vector<size_t> places = places_read();
    files.reserve(places.size());
    for (const size_t place : places) files.push_back(waiting_[place].file);
    source_.choose(std::move(files));
    return Step::load;
  }

  std::vector<size_t> all_places() const {
    std::vector<size_t> places(batch_);
    std::iota(places.begin(), places.end(), 0);
    return places;
  }

  std::vector<size_t> newest_places() const {
    std::vector<size_t> places = all_places();
    if (places.size() <= newest_count) return places;
    std::ranges::nth_element(places, places.begin() + newest_count, std::greater(),
                             [&](size_t place) { return waiting_[place].file.modified_micros; });
    places.resize(newest_count);
    std::ranges::sort(places);
    return places;
  }

  std::vector<size_t> places_read() const {
    return fate_ == FileFate::loaded ? all_places() : newest_places();
  }

  /// Takes out of the batch those of its files in these places, which are sorted, that `leaves` says to.
  bool leave_if(const std::vector<size_t>& places, const std::function<bool(const FileInfo&)>& leaves) {
    std::vector<size_t> left;
    for (const size_t place : places) {
      cancel_.check();
      if (leaves(waiting_[place].file)) left.push_back(place);
    }
    if (left.empty()) return false;
    size_t kept = left[0];
    for (size_t place = kept; place < batch_; ++place) {
      if (!std::ranges::binary_search(left, place)) waiting_[kept++] = std::move(waiting_[place]);
    }
    waiting_.erase(waiting_.begin() + kept, waiting_.begin() + batch_);
    batch_ = kept;
    return true;
  }

  bool leave_changed(const std::vector<size_t>& places) {
    FileMention changed;
    std::vector<uint8_t> have_changed(places.size());
    source_.storage().for_each_path(places.size(), [&](size_t i) {
      cancel_.check();
      have_changed[i] = source_.has_changed(waiting_[places[i]].file);
    });
    size_t asked = 0;
    const bool has_left = leave_if(places, [&](const FileInfo& file) {
      if (have_changed[asked++] == 0) return false;
      backlog_.look_again(file);
      if (rules_.skips_missing && !source_.storage().stat(file.path)) {
        skipped_.push_back({file, FileFate::missing});
      } else {
        changed.add(source_.location_of(file));
      }
      return true;
    });
    changed.warn(findings_, "changed during the run, and will be looked at again by the next");
    return has_left;
  }

  /// A damaged file stops every later run too, so its error says how to get past it.
  Error with_way_past(const Error& error, const std::vector<size_t>& places) const {
    const auto is_culprit = [&](size_t place) {
      const FileInfo& file = waiting_[place].file;
      return error.message().find(fmt::format("'{}'", source_.location_of(file))) != std::string::npos &&
             source_.find_damage(file);
    };
    if (std::ranges::none_of(places, is_culprit)) return error;
    return {error.kind(), error.message(),
            fmt::format("{}{}to load the others, take the file away or give `inlet autoload` the option "
                        "ignoreCorruptFiles=true",
                        error.hint(), error.hint().empty() ? "" : "; ")};
  }

  bool skip_corrupt(const std::vector<size_t>& places) {
    FileMention corrupt;
    std::string first_damage;
    const bool has_left = leave_if(places, [&](const FileInfo& file) {
      const std::optional<std::string> damage = source_.find_damage(file);
      if (!damage) return false;
      if (first_damage.empty()) first_damage = *damage;
      skipped_.push_back({file, FileFate::corrupt});
      corrupt.add(source_.location_of(file));
      return true;
    });
    corrupt.warn(findings_, fmt::format("skipped as corrupt ({})", first_damage));
    return has_left;
  }

  std::vector<Annex> write_links(FileChain& chain) const {
    LinkWriter writer(chain.head, backlog_.discovered_micros);
    for (const FileRecord& record : skipped_) writer.add(record.file, record.fate);
    for (size_t place = 0; place < batch_; ++place) {
      writer.add(waiting_[place].file, fate_);
      if (counts_as_loaded(fate_) && !counts_as_loaded(waiting_[place].earlier)) ++chain.files;
    }
    std::vector<Annex> links = writer.finish();
    if (!links.empty()) chain.head = links.back().name;
    return links;
  }

  void move_on(const std::vector<Annex>& links, const FileChain& chain) {
    const int64_t now = now_micros();
    for (size_t place = 0; place < batch_ && fate_ == FileFate::loaded; ++place)
      backlog_.schedule_cleaning(waiting_[place].file, now, rules_);
    drop_batch();
    skipped_.clear();
    chain_ = chain;
    known_.extend(links, chain);
    backlog_.move_on(chain.head);
  }

  void drop_batch() { waiting_.erase(waiting_.begin(), waiting_.begin() + std::exchange(batch_, 0)); }

  OpenTask& open_;
  FileRules rules_;
  FileSet& source_;
  NewFilesSettings settings_;
  const CancelToken& cancel_;
  Findings findings_;
  KnownFiles known_;
  FileBacklog own_backlog_;
  FileBacklog& backlog_;
  std::deque<FileBacklog::Waiting>& waiting_;
  /// They go with the next commit.
  std::vector<FileRecord> skipped_;

  // The step that was chosen.
  Start start_;
  FileChain chain_;
  size_t batch_ = 0;
  FileFate fate_ = FileFate::loaded;
  std::vector<std::string> dropped_links_;
  bool has_table_ = false;
};

}  // namespace

FileSet& require_files(const OpenTask& open) {
  if (FileSet* files = open.source->file_set()) return *files;
  throw Error(ErrorKind::unsupported,
              fmt::format("{} has no files that could be loaded as they arrive", quote(open.identity.name)),
              "name a folder or a glob; load a table's new rows by a watermark");
}

std::unique_ptr<Reading> read_new_files(OpenTask& open, StateFile& state, const NewFilesSettings& settings,
                                        const CancelToken& cancel) {
  return std::make_unique<NewFiles>(open, state, settings, cancel);
}

}  // namespace inlet
