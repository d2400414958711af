#include "engine/capture/staging/demand.h"

#include <algorithm>
#include <ranges>

#include "base/time.h"

namespace inlet::capture {
namespace {

constexpr double demand_seconds_min = 2;

}  // namespace

void withdraw_tracks(const StagingArea& area, const std::set<std::string>& seats) {
  std::optional<Demand> demand = area.fetch_demand();
  const auto goes = [&](const auto& entry) { return seats.contains(entry.second.seat); };
  if (demand && std::erase_if(demand->tracks, goes) > 0) area.save(*demand);
}

void DemandKeeper::add(const std::string& id, Track track) {
  const std::scoped_lock lock(mutex_);
  Demand demand = current();
  if (demand.tracks.emplace(id, std::move(track)).second) save(std::move(demand));
}

void DemandKeeper::revise(const Census& census, bool is_urgent) {
  const std::scoped_lock lock(mutex_);
  Demand demand = current();
  std::erase_if(demand.tracks, [&](const auto& entry) { return census.settled.contains(entry.second.seat); });
  demand.tracks.insert(census.tracks.begin(), census.tracks.end());
  std::set<std::string> trackless = census.unsettled;
  for (const auto& [id, track] : demand.tracks) trackless.erase(track.seat);
  demand.holds_log = !trackless.empty();
  const bool is_alike = demand.holds_log == saved_->holds_log &&
                        std::ranges::equal(std::views::keys(demand.tracks), std::views::keys(saved_->tracks));
  const bool may_wait = !is_urgent && steady_seconds() < saved_at_ + demand_seconds_min;
  if (!is_alike || (!may_wait && to_json(demand) != to_json(*saved_))) save(std::move(demand));
}

Demand DemandKeeper::current() {
  // Until a census says otherwise, the stream may feed tables that are not known here.
  if (!saved_) saved_ = area_.fetch_demand().value_or(Demand{name_.slot, name_.publication, true});
  Demand demand = *saved_;
  demand.slot = name_.slot;
  demand.publication = name_.publication;
  return demand;
}

void DemandKeeper::save(Demand demand) {
  saved_.reset();
  area_.save(demand);
  saved_ = std::move(demand);
  saved_at_ = steady_seconds();
}

}  // namespace inlet::capture
