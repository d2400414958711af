#include "engine/file_queue.h"

#include <algorithm>

#include "base/ids.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "connections/url.h"
#include "connectors/files/filter.h"
#include "definitions/job.h"
#include "storage/stores/scope.h"
#include "storage/stores/store.h"

namespace inlet {
namespace {

/// Only a listing finds the files whose retention is over.
constexpr double cleaning_backfill_seconds = 86'400;
/// A mount may not show a new object at once.
constexpr int64_t mount_delay_micros = 600 * micros_per_second;
constexpr int waits_for_lost_max = 10;

/// A message is deleted if its file is not wanted, so after a change in what is wanted only a listing helps.
std::string describe_choice(const Task& task) {
  Json json = Json::array({static_cast<int>(task.read.files.overwrites), task.read.files.age_max_seconds});
  for (const auto& [name, value] : task.source.options) json.push(Json::array({name, value}));
  for (const auto& [name, value] : *task.read.files.queue) {
    if (equals_ignoring_case(name, "pathRewrites")) json.push(value);
  }
  return json.dump();
}

/// In the state file's open loads, for as long as messages may be hidden.
std::string lease_mark(const queues::Owner& owner) { return "queue:" + owner.id; }

}  // namespace

queues::QueueOptions resolve_queue_options(const Options& options) {
  Options resolved;
  for (const auto& [name, value] : options) {
    resolved[name] = expand_references(value);
    if (queues::is_secret_option(name)) remember_secret(resolved[name]);
  }
  return queues::QueueOptions(resolved);
}

queues::Owner queue_owner_of(const OpenTask& open) {
  return {open.id, open.source->file_set()->canonical_root(), open.sink->identity()};
}

void refuse_rival_readers(const std::vector<Task>& tasks) {
  std::set<std::string> read;
  for (const Task& task : tasks) {
    const std::string queue = task.read.files.queue ? queues::QueueOptions(*task.read.files.queue).queue : "";
    if (queue.empty()) continue;
    OptionReader options(task.source.options);
    const std::string names = FileFilter(options).describe_names();
    if (read.insert(Json::array({queue, task.source.location, names}).dump()).second) continue;
    throw Error(ErrorKind::config,
                fmt::format("two tasks load {} by the queue {}, and each would delete the other's messages",
                            quote(label_of(task)), quote(queue)),
                "give each task a queue of its own, or name none so that inlet makes them");
  }
}

FileQueue::FileQueue(const OpenTask& open, const Setting& setting)
    : setting_(setting),
      options_(resolve_queue_options(*open.task.read.files.queue)),
      owner_(queue_owner_of(open)),
      paths_(*open.source->file_set(), options_, setting.connections, setting.cancel),
      rules_(describe_choice(open.task)),
      files_max_(open.task.read.files.batch_files_max),
      backfill_seconds_(open.task.read.files.backfill_seconds) {
  if (const StoreLocation* store = store_of(open.source->file_set()->storage())) {
    store_ = *store;
  } else {
    mount_ = open_storage(owner_.source);
  }
  if (open.task.write.mode == WriteMode::overwrite || open.sink->takes_one_commit()) {
    throw Error(ErrorKind::config,
                "each load would replace the destination with one round of the queue's files",
                "append to a table or a folder, or leave the queue out");
  }
  if (backfill_seconds_ == 0 && open.task.read.files.clean != FileRules::Clean::keep)
    backfill_seconds_ = cleaning_backfill_seconds;
}

FileQueue::~FileQueue() {
  try {
    disconnect();
    pass_on_requests();
    if (lost_until_ > steady_seconds()) setting_.run.leave_load_open(lease_mark(owner_));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the messages come back all the same, for a later run
  }
}

void FileQueue::connect() {
  pass_on_requests();
  const StoreScope apart(setting_.cancel);
  requests_ = Errand::current()->counts;
  requests_passed_on_ = 0;
  queues::OpenQueue opened =
      queues::SourceQueues(store_ ? &*store_ : nullptr, options_, setting_.cancel).open(owner_);
  const std::string name = opened.queue->name();
  if (opened.was_set_up)
    notices_.push_back(fmt::format("set up the queue '{}', which stays until `inlet queues remove`", name));
  facts_ = opened.facts;
  reliable_from_micros_ = opened.reliable_from_micros;
  basis_ = digest(Json::array({name, facts_.incarnation, rules_}).dump());
  if (setting_.run.has_open_load(lease_mark(owner_))) expect_lost_messages();
  setting_.run.open_load(lease_mark(owner_), false);
  inbox_ = std::make_unique<queues::Inbox>(
      std::move(opened.queue),
      queues::InboxRules{[this](const queues::FileEvent& event) { return paths_.claim(event); },
                         options_.is_exclusive, options_.readers, options_.hide_seconds, files_max_,
                         setting_.trigger == Trigger::Kind::continuous},
      setting_.cancel);
}

void FileQueue::disconnect() {
  if (inbox_ && !inbox_->close()) expect_lost_messages();
  inbox_.reset();
  has_messages_ = false;
}

void FileQueue::pass_on_requests() {
  constexpr const char* kind = "queue";
  const std::shared_ptr<RequestCounts> load = Errand::current()->counts;
  for (const int64_t sent = requests_ ? requests_->read()[kind] : 0; requests_passed_on_ < sent;
       ++requests_passed_on_)
    load->add(kind);
}

void FileQueue::expect_lost_messages() {
  // Azure counts in whole seconds.
  lost_until_ = steady_seconds() + std::max(options_.hide_seconds, facts_.hide_seconds) + 1;
}

int64_t FileQueue::listing_due() const {
  if (settled_.basis != basis_ || (options_.lists_on_start && !has_listed_)) return 0;
  if (was_listing_ || (has_listed_ && setting_.trigger == Trigger::Kind::once)) return INT64_MAX;
  // A time yet to come is another machine's clock at fault, and must not put the listing off.
  if (settled_.heard_micros > now_micros() + micros_of(3600)) return 0;
  int64_t due = settled_.heard_micros + micros_of(0.9 * facts_.retention_seconds);
  if (backfill_seconds_ > 0) due = std::min(due, settled_.listed_micros + micros_of(backfill_seconds_));
  return settled_.listed_micros < reliable_from_micros_ ? std::min(due, reliable_from_micros_) : due;
}

void FileQueue::note_listing() {
  const int64_t now = now_micros();
  pending_ = {basis_, now, now};
  is_listing_ = true;
  lost_until_ = 0;
}

Arrivals::News FileQueue::take() {
  if (const std::optional<Error> fault = std::exchange(fault_, std::nullopt)) throw Error(*fault);
  if (!inbox_) connect();
  pending_ = settled_;
  has_messages_ = listing_due() > now_micros();
  has_more_ = is_unsettled_ = true;
  is_listing_ = false;
  try {
    return has_messages_ ? gather() : News{.is_incomplete = true};
  } catch (const Error& error) {
    throw break_off(error);
  }
}

Error FileQueue::break_off(const Error& error) {
  disconnect();
  // A queue of our own that has gone since it was read is set up again.
  const bool may_mend = std::exchange(was_read_, false) && options_.queue.empty();
  return may_mend && error.kind() == ErrorKind::source ? error.as_retryable() : error;
}

Arrivals::News FileQueue::gather() {
  // A load that ends would otherwise leave files for the next that were there when it began.
  if (std::exchange(is_at_end_, false)) setting_.cancel.sleep(lost_until_ - steady_seconds());
  if (lost_until_ <= steady_seconds()) lost_until_ = 0;
  queues::Round round = inbox_->gather();
  was_read_ = true;
  if (inbox_->take_loss()) expect_lost_messages();
  is_at_end_ = round.complete_micros && lost_until_ > 0 && setting_.trigger == Trigger::Kind::once &&
               waits_for_lost_++ < waits_for_lost_max;
  has_more_ = !round.complete_micros || is_at_end_;
  if (lost_until_ == 0)
    pending_.heard_micros = std::max(pending_.heard_micros, round.complete_micros.value_or(0));
  for (const std::string& path : round.paths) {
    if (mount_ && !mount_->stat(path)) inbox_->keep(path, now_micros() - mount_delay_micros);
  }
  return {std::move(round.paths), round.needs_listing};
}

void FileQueue::settle(Findings& findings) {
  if (!std::exchange(is_unsettled_, false)) return;
  settled_ = pending_;
  was_listing_ = is_listing_;
  has_listed_ |= is_listing_;
  for (std::string& notice : std::exchange(notices_, {})) findings.warn(std::move(notice));
  if (!inbox_) return;
  for (std::string& warning : inbox_->warnings()) findings.warn(std::move(warning));
  try {
    if (std::exchange(has_messages_, false)) inbox_->settle();
  } catch (const Error& error) {
    has_more_ = false;
    if (!setting_.cancel.is_cancelled())
      findings.warn(error.message() + "; they will come again, and nothing is loaded twice");
  }
  pass_on_requests();
}

bool FileQueue::is_worth_saving(const Coverage& saved) const {
  return pending_.basis != saved.basis || pending_.listed_micros != saved.listed_micros ||
         pending_.heard_micros > saved.heard_micros + micros_of(facts_.retention_seconds / 16);
}

void FileQueue::wait(double seconds, const CancelToken& cancel) {
  if (!inbox_) return;
  const int64_t now = now_micros();
  const double until_listing = static_cast<double>(std::max(listing_due(), now) - now) / micros_per_second;
  try {
    inbox_->wait(std::min(seconds, until_listing));
  } catch (const Error& error) {
    cancel.check();
    fault_ = break_off(error);
  }
}

bool FileQueue::is_unfinished(const FileInfo& file) {
  return file.size == 0 && inbox_ && inbox_->is_being_copied(file.path);
}

void FileQueue::remind(const std::string& path) {
  if (inbox_) inbox_->keep(path);
}

}  // namespace inlet
