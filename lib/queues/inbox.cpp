#include "queues/inbox.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet::queues {
namespace {

/// A queue that is never empty is read for at least this long, in case the service's clock is ahead.
constexpr int64_t patience_micros = 10 * micros_per_second;
constexpr int64_t continuous_patience_micros = micros_per_second;
/// The pauses between polls of a service that answers at once.
constexpr double idle_seconds_min = 0.05;
constexpr double idle_seconds_max = 1;
/// Other readers' messages are hidden for at most a tenth of the time, within these pauses.
constexpr double rest_seconds_min = 1;
constexpr double rest_seconds_max = 60;

}  // namespace

Inbox::Inbox(std::unique_ptr<MessageQueue> queue, InboxRules rules, const CancelToken& cancel)
    : queue_(std::move(queue)),
      rules_(std::move(rules)),
      cancel_(cancel),
      leases_(*queue_, rules_.hide_seconds, cancel) {}

std::vector<Message> Inbox::receive(size_t count_max, int wait_seconds) {
  const auto note_loss = [&] {
    const std::scoped_lock lock(mutex_);
    has_lost_some_ = true;
  };
  try {
    Delivery delivery = queue_->receive({count_max, rules_.hide_seconds, wait_seconds}, cancel_);
    if (delivery.has_lost_some) note_loss();
    return std::move(delivery.messages);
  } catch (const Error& error) {
    if (error.retryable()) note_loss();
    throw;
  }
}

bool Inbox::sort(std::vector<Message> messages) {
  const int64_t began = began_micros_.value_or(INT64_MAX);
  const bool is_patient =
      now_micros() - began < (rules_.is_continuous ? continuous_patience_micros : patience_micros);
  bool has_earlier = false;
  for (Message& message : messages) {
    has_earlier |= is_patient || message.sent_micros < began;
    leases_.hold(message.id, std::move(message.receipt));
    if (!held_.contains(message.id) && !others_.contains(message.id)) sort(message);
  }
  return has_earlier;
}

void Inbox::sort(const Message& message) {
  const std::optional<std::vector<FileEvent>> events = parse_events(message);
  if (!events && unreadable_example_.empty()) unreadable_example_ = message.id;
  bool is_foreign = !events;
  bool is_ours = false;
  for (const FileEvent& event : events.value_or(std::vector<FileEvent>())) {
    const Claim claim = rules_.claim(event);
    if (claim.kind == Claim::Kind::foreign) {
      is_foreign = true;
      if (foreign_example_.empty()) foreign_example_ = event.bucket + '/' + event.key;
    } else if (claim.kind == Claim::Kind::unclear) {
      is_ours = needs_listing_ = true;
    } else if (claim.kind == Claim::Kind::file) {
      is_ours = true;
      files_[claim.path].push_back(message.id);
      if (event.kind == FileEvent::Kind::being_copied) being_copied_.insert(claim.path);
    }
  }
  const bool stays = is_foreign && !rules_.is_exclusive;
  if (stays && !is_ours) {
    others_.insert(message.id);
  } else {
    held_[message.id] = {message.sent_micros, stays};
  }
}

size_t Inbox::room() const {
  const size_t limit = queue_->limits().held;
  const size_t files_max = rules_.files_max > 0 ? std::min(rules_.files_max, limit) : limit;
  const size_t left = std::min(limit - std::min(limit, held_.size() + requested_),
                               files_max - std::min(files_max, files_.size() + requested_));
  return is_crowded() ? 0 : left;
}

bool Inbox::is_crowded() const { return others_.size() >= queue_->limits().held; }

void Inbox::wait(double seconds) {
  const double end = steady_seconds() + seconds;
  cancel_.sleep(std::min(end, rest_until_) - steady_seconds());
  while (held_.empty() && others_.empty()) {
    const double now = steady_seconds();
    if (now >= end) return;
    std::vector<Message> messages = receive(room(), static_cast<int>(std::ceil(end - now)));
    idle_seconds_ = messages.empty() ? std::clamp(2 * idle_seconds_, idle_seconds_min, idle_seconds_max) : 0;
    sort(std::move(messages));
    cancel_.sleep(std::min(end, now + idle_seconds_) - steady_seconds());
  }
}

void Inbox::read_on(bool& is_complete) {
  std::unique_lock lock(mutex_);
  // Each reader leaves room for the others.
  for (size_t count = 0; !is_complete && (count = (room() + rules_.readers - 1) / rules_.readers) > 0;) {
    requested_ += count;
    lock.unlock();
    std::vector<Message> messages = receive(count, rules_.is_continuous ? 0 : 1);
    lock.lock();
    requested_ -= count;
    if (!sort(std::move(messages))) is_complete = true;
  }
}

Round Inbox::gather() {
  const double started = steady_seconds();
  if (rules_.is_continuous && started < rest_until_ && held_.empty()) return {.complete_micros = 0};
  if (!began_micros_) began_micros_ = now_micros();
  bool is_complete = false;
  run_in_parallel(
      rules_.readers, [&](size_t) { read_on(is_complete); },
      [&] {
        const std::scoped_lock lock(mutex_);
        is_complete = true;
      });
  last_gather_seconds_ = steady_seconds() - started;

  // The task's own messages may be behind all those.
  was_crowded_ |= is_crowded();
  Round round{.needs_listing = needs_listing_ || is_crowded()};
  if (is_complete || is_crowded()) round.complete_micros = std::exchange(began_micros_, std::nullopt);
  for (const auto& [path, ids] : files_) round.paths.push_back(path);
  give_others_back();
  return round;
}

void Inbox::give_others_back() {
  // Until the queue's end is reached, they would only be in the way again.
  if (others_.empty() || began_micros_) return;
  const std::set<std::string> ids = std::exchange(others_, {});
  leases_.give_back({ids.begin(), ids.end()});
  rest_until_ = steady_seconds() + std::clamp(10 * last_gather_seconds_, rest_seconds_min, rest_seconds_max);
}

void Inbox::keep(const std::string& path, int64_t sent_after_micros) {
  const auto file = files_.find(path);
  if (file == files_.end()) return;
  for (const std::string& id : file->second) held_[id].stays |= held_[id].sent_micros > sent_after_micros;
}

void Inbox::settle() {
  std::vector<std::string> done;
  for (const auto& [id, held] : std::exchange(held_, {})) {
    if (held.stays) others_.insert(id);
    if (!held.stays) done.push_back(id);
  }
  files_.clear();
  being_copied_.clear();
  needs_listing_ = false;
  leases_.remove(done);
  give_others_back();
}

bool Inbox::close() { return leases_.give_all_back() && !has_lost_some_; }

std::vector<std::string> Inbox::warnings() const {
  std::vector<std::string> warnings;
  const std::string name = queue_->name();
  if (!unreadable_example_.empty()) {
    warnings.push_back(
        fmt::format("the queue '{}' has messages that are no file events, such as {}; they are {}", name,
                    quote(unreadable_example_), rules_.is_exclusive ? "deleted" : "left there"));
  }
  if (!foreign_example_.empty() && !rules_.is_exclusive) {
    warnings.push_back(
        fmt::format("the queue '{}' tells of other files too, such as {}; those messages are left for its "
                    "other readers, unless inlet.exclusiveQueue is true",
                    name, quote(foreign_example_)));
  }
  if (was_crowded_) {
    warnings.push_back(fmt::format(
        "the queue '{}' has so many messages for others that new files are found by listing", name));
  }
  return warnings;
}

}  // namespace inlet::queues
