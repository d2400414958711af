#include "engine/capture/shared_stream.h"

#include <algorithm>

#include "base/time.h"
#include "connectors/connector.h"
#include "engine/capture/staging/pieces.h"

namespace inlet::capture {
namespace {

using Readers = std::vector<SharedStream::Reader>;

constexpr double local_heads_poll_seconds = 0.05;
constexpr double remote_heads_poll_seconds = 0.5;

/// How many readers have a head of which this is true, given their position.
size_t count_heads(const Readers& readers, const Heads& heads,
                   const std::function<bool(const Head&, const LogPosition&)>& holds) {
  return std::ranges::count_if(readers, [&](const SharedStream::Reader& reader) {
    const auto head = heads.find(reader.track);
    return head != heads.end() && holds(head->second, reader.spool->mark().position);
  });
}

/// Whether the source may have released what some reader needs next.
bool has_staged_news(const Readers& readers, const Heads& heads) {
  return count_heads(readers, heads, [](const Head& head, const LogPosition& position) {
           return head.mark.position > position || (head.mark.position == position && head.has_gap());
         }) > 0;
}

/// Whether a read has nothing more to wait for from the gateway.
bool has_staged_enough(const Readers& readers, const Heads& heads, const ReadLimits& limits, bool is_late) {
  if (is_late && !limits.until) return true;
  const size_t ready = count_heads(readers, heads, [&](const Head& head, const LogPosition& position) {
    // An error at an earlier mark goes away once the table's own has been saved, which takes another round.
    if (head.error && (is_late || head.mark.position >= position)) return true;
    return limits.until ? head.mark.position >= *limits.until : head.quiet_since > position;
  });
  return limits.until ? ready == readers.size() : ready > 0;
}

LogPosition read_staged(const StagingArea& area, const Readers& readers, const Heads& heads,
                        const ReadLimits& limits) {
  std::optional<LogPosition> lowest = limits.until;
  for (const auto& [spool, track] : readers) {
    const auto head = heads.find(track);
    const LogPosition end = head == heads.end() ? spool->mark().position
                                                : replay_track(area, track, head->second, *spool, limits);
    spool->finish(end);
    if (!spool->error()) lowest = std::min(lowest.value_or(end), end);
  }
  return lowest.value_or("");
}

LogPosition read_source(ChangeStream& stream, const Readers& readers, const ReadLimits& limits) {
  std::vector<Follower*> followers;
  for (const SharedStream::Reader& reader : readers) followers.push_back(reader.spool);
  LogPosition end = stream.read(followers, limits);
  for (const SharedStream::Reader& reader : readers) reader.spool->finish(end);
  return end;
}

}  // namespace

SharedStream::SharedStream(Endpoint database, StreamName name, std::optional<StagingArea> area,
                           const CancelToken& cancel)
    : database_(std::move(database)), name_(std::move(name)), area_(std::move(area)), cancel_(cancel) {
  if (area_) demand_.emplace(*area_, name_);
}

void SharedStream::use(const std::function<void(ChangeStream&)>& work) {
  take_turn([&] {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Link> used = link();
    lock.unlock();
    work(*used->stream);
  });
}

LogPosition SharedStream::read(const Readers& readers, const ReadLimits& limits) {
  LogPosition end;
  take_turn([&] { end = read_in_turn(readers, limits); });
  return end;
}

LogPosition SharedStream::read_in_turn(const Readers& readers, const ReadLimits& limits) {
  if (!area_) return read_source(*claim_source(), readers, limits);
  const double deadline = steady_seconds() + limits.wait_seconds;
  for (;; cancel_.sleep(area_->storage().is_object_store() ? remote_heads_poll_seconds
                                                           : local_heads_poll_seconds)) {
    const std::shared_ptr<ChangeStream> source = claim_source();
    Heads heads = area_->fetch_heads();
    if (source) {
      if (!has_staged_news(readers, heads)) return read_source(*source, readers, limits);
      // Nobody tries these again but the source's own reader.
      for (auto& [track, head] : heads) {
        if (!head.has_gap()) head.error.reset();
      }
    }
    if (source || has_staged_enough(readers, heads, limits, steady_seconds() >= deadline))
      return read_staged(*area_, readers, heads, limits);
  }
}

void SharedStream::acknowledge(const LogPosition& position) {
  take_turn([&] {
    if (const std::shared_ptr<ChangeStream> source = claim_source()) source->acknowledge(position);
  });
}

void SharedStream::release() {
  take_turn([&] {
    {
      const std::scoped_lock lock(mutex_);
      link_.reset();
    }
    release_stream(*open_change_stream(database_, name_, cancel_), area_, cancel_);
    if (area_) demand_.emplace(*area_, name_);
  });
}

std::shared_ptr<ChangeStream> SharedStream::peek() {
  const std::scoped_lock lock(mutex_);
  Link& used = *link();
  if (area_ && !used.snapshot_lock)
    used.snapshot_lock.emplace(area_->try_lock(StagingLock::snapshot).value());
  return {link_, used.stream.get()};
}

void SharedStream::make_way() {
  const std::scoped_lock lock(mutex_);
  if (!area_ || !link_) return;
  // A stream that does not read would also go on sharing its first snapshot.
  if (link_->source_lock ? link_.use_count() == 1 && link_->source_lock.use_count() == 1 &&
                               area_->is_locked(StagingLock::gateway)
                         : link_->snapshot_lock.has_value())
    link_.reset();
}

std::shared_ptr<ChangeStream> SharedStream::claim_source() {
  make_way();
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Lock> held = source_lock_.lock();
  if (area_ && !held) {
    if (area_->is_locked(StagingLock::gateway)) return nullptr;
    std::optional<Lock> taken = area_->try_lock(StagingLock::source);
    if (!taken) return nullptr;
    source_lock_ = held = std::make_shared<Lock>(std::move(*taken));
  }
  link()->source_lock = std::move(held);
  return {link_, link_->stream.get()};
}

const std::shared_ptr<SharedStream::Link>& SharedStream::link() {
  if (!link_)
    link_ = std::make_shared<Link>(nullptr, std::nullopt, open_change_stream(database_, name_, cancel_));
  return link_;
}

void SharedStream::take_turn(const std::function<void()>& work) {
  {
    std::unique_lock lock(mutex_);
    const uint64_t ticket = tickets_++;
    turned_.wait(lock, [&] { return turn_ == ticket; });
  }
  try {
    work();
  } catch (...) {
    end_turn(true);
    throw;
  }
  end_turn(false);
}

void SharedStream::end_turn(bool has_failed) {
  const std::scoped_lock lock(mutex_);
  if (has_failed) link_.reset();
  ++turn_;
  turned_.notify_all();
}

}  // namespace inlet::capture
