#include "engine/capture/staging/gateway.h"

#include <algorithm>
#include <future>
#include <set>

#include "base/text.h"
#include "base/time.h"
#include "connectors/connector.h"
#include "engine/capture/spool.h"
#include "engine/capture/staging/pieces.h"
#include "engine/capture/table.h"
#include "engine/retries.h"
#include "storage/folders.h"

namespace inlet::capture {
namespace {

/// How soon the gateway sees a new stream or table.
constexpr double gateway_wait_seconds = 0.5;
constexpr double gateway_gather_seconds = 1;
constexpr double handover_poll_seconds = 0.05;
constexpr uint64_t staged_rows_max = 1'000'000;
/// For a track that has stopped with something other than a gap.
constexpr double track_retry_seconds = 10;
constexpr double sweep_seconds_max = 60;

/// Stages one stream from when it has the source until a fault, or until the demand is withdrawn.
class Stager {
 public:
  Stager(const pipeline::Spec& spec, const std::string& id, const StagingArea& area, const GatewayHost& host)
      : spec_(spec), id_(id), area_(area), host_(host), heads_(area.fetch_heads()), saved_(to_json(heads_)) {}

  /// False if the demand has been withdrawn.
  bool advance() {
    host_.cancel.check();
    const std::optional<Demand> demand = area_.fetch_demand();
    if (!demand) return false;
    adopt(*demand);
    if (demand->tracks.empty()) {
      host_.cancel.sleep(gateway_wait_seconds);
    } else {
      const LogPosition end = read_round(*demand);
      save();
      acknowledge(end);
    }
    if (steady_seconds() >= sweep_at_) sweep(*demand);
    return true;
  }

 private:
  /// Starts each track where its table stands, unless it has been staged further.
  void adopt(const Demand& demand) {
    if (std::erase_if(heads_, [&](const auto& head) { return !demand.tracks.contains(head.first); }) > 0)
      sweep_at_ = 0;
    for (const auto& [id, track] : demand.tracks) {
      const auto [found, is_new] = heads_.try_emplace(id);
      Head& head = found->second;
      if (is_new) {
        area_.remove_files(id);
        // A stream learns of a new table from its own attach and snapshot, which another process has made.
        stream_.reset();
      }
      if (track.mark.position > head.mark.position)
        head = {track.mark, track.mark.position, head.first_piece, head.end_piece};
    }
  }

  CapturedTable resolve(const Track& track) const {
    CapturedTable table = track.table;
    table.source.location = connection_location(spec_.connection);
    table.source = host_.connections.resolve(table.source);
    return table;
  }

  LogPosition read_round(const Demand& demand) {
    if (!stream_) {
      stream_ = open_change_stream(database_of(resolve(demand.tracks.begin()->second)),
                                   {id_, demand.slot, demand.publication}, host_.cancel);
    }
    const bool retries = steady_seconds() >= retry_at_;
    if (retries) retry_at_ = steady_seconds() + track_retry_seconds;
    ScratchFile file = make_spool_file();
    std::map<std::string, Recorder> recorders;
    std::vector<Follower*> followers;
    for (const auto& [id, head] : heads_) {
      if (head.has_gap() || (head.error && !retries)) continue;
      followers.push_back(
          &recorders.try_emplace(id, file, resolve(demand.tracks.at(id)), head.mark).first->second);
    }
    if (followers.empty()) {
      host_.cancel.sleep(gateway_wait_seconds);
      return stream_->fetch_end();
    }
    const double gather = spec_.interval_seconds > 0 ? spec_.interval_seconds : gateway_gather_seconds;
    LogPosition end = stream_->read(followers, {std::nullopt, gateway_wait_seconds, gather, staged_rows_max});
    for (auto& [id, recorder] : recorders) {
      Head& head = heads_.at(id);
      recorder.finish(end, area_, id, head);
      const Track& track = demand.tracks.at(id);
      for (const std::string& warning : recorder.findings().warnings()) warn_once(track, warning);
      if (head.error) warn_once(track, "its changes are not being staged: " + head.error->message());
    }
    return end;
  }

  void save() {
    Json json = to_json(heads_);
    if (json == saved_) return;
    area_.save(heads_);
    saved_ = std::move(json);
  }

  /// A snapshot that neither the lock nor then the demand tells of begins later, and so after `position`.
  void acknowledge(LogPosition position) {
    if (position <= acknowledged_ || area_.is_locked(StagingLock::snapshot)) return;
    const std::optional<Demand> demand = area_.fetch_demand();
    if (!demand || demand->holds_log) return;
    for (const auto& [id, track] : demand->tracks) {
      const auto head = heads_.find(id);
      // A table that has read on from the source may be past the gap that was found at its earlier mark.
      if (head == heads_.end() || track.mark.position > head->second.mark.position) {
        position = std::min(position, track.mark.position);
      } else if (!head->second.has_gap()) {
        position = std::min(position, head->second.mark.position);
      }
    }
    if (position <= acknowledged_) return;
    stream_->acknowledge(position);
    acknowledged_ = position;
  }

  void sweep(const Demand& demand) {
    for (auto& [id, head] : heads_) expire(id, demand.tracks.at(id), head);
    save();
    for (const FileInfo& folder : area_.storage().list("")) {
      if (folder.is_folder && !heads_.contains(folder.path)) area_.remove_files(folder.path);
    }
    sweep_at_ = steady_seconds() + std::min(sweep_seconds_max, spec_.staging_due_seconds / 10);
  }

  void expire(const std::string& id, const Track& track, Head& head) {
    for (; head.first_piece < head.end_piece; ++head.first_piece) {
      host_.cancel.check();
      const std::string path = StagingArea::piece_path(id, head.first_piece);
      const std::optional<FileInfo> file = area_.storage().stat(path);
      if (!file) continue;
      const double age = static_cast<double>(now_micros() - file->modified_micros) / micros_per_second;
      if (age < spec_.staging_due_seconds) return;
      const std::optional<LogPosition> end = fetch_piece_end(area_, id, head.first_piece);
      const bool is_applied = end.value_or(head.quiet_since) <= track.mark.position;
      if (!is_applied && age < spec_.staging_removal_seconds)
        return warn_once(track,
                         "staged changes are due for deletion; run its ingestion pipeline to apply them");
      if (!is_applied) warn_once(track, "staged changes have expired unapplied, so it needs a full refresh");
      area_.storage().remove(path);
    }
  }

  void warn_once(const Track& track, const std::string& message) {
    const std::string warning = fmt::format("{}: {}", quote(table_name(track.table.source)), message);
    if (warned_.insert(warning).second) host_.warn(warning);
  }

  const pipeline::Spec& spec_;
  const std::string& id_;
  const StagingArea& area_;
  const GatewayHost& host_;
  Heads heads_;
  Json saved_;
  std::unique_ptr<ChangeStream> stream_;
  LogPosition acknowledged_;
  double retry_at_ = 0;
  double sweep_at_ = 0;
  std::set<std::string> warned_;
};

Lock await_lock(const StagingArea& area, StagingLock name, const CancelToken& cancel) {
  for (;; cancel.sleep(handover_poll_seconds)) {
    if (std::optional<Lock> lock = area.try_lock(name)) return std::move(*lock);
  }
}

/// Calls `work` until it returns. It is given a function to call whenever it has got somewhere.
void outlast_faults(const GatewayHost& host, const std::function<void(const std::function<void()>&)>& work) {
  bool has_worked = false;
  std::string last_fault;
  for (int64_t faults = 0;; host.cancel.sleep(back_off_seconds(faults++))) {
    try {
      return work([&] {
        has_worked = true;
        faults = 0;
        last_fault.clear();
      });
    } catch (const Error& error) {
      host.cancel.check();
      if (!will_pass(error, has_worked)) throw;
      if (std::exchange(last_fault, error.message()) != error.message())
        host.warn("staging is held up, and will be tried again: " + error.message());
    }
  }
}

/// After a fault it holds no lock, so that ingestion can read the source meanwhile.
void stage_stream(const pipeline::Spec& spec, const std::string& id, const StagingArea& area,
                  const GatewayHost& host) {
  outlast_faults(host, [&](const std::function<void()>& on_progress) {
    const Lock wish = await_lock(area, StagingLock::gateway, host.cancel);
    const Lock source = await_lock(area, StagingLock::source, host.cancel);
    for (Stager stager(spec, id, area, host); stager.advance();) on_progress();
  });
}

/// The threads of a gateway's streams.
class StagedStreams {
 public:
  StagedStreams(const pipeline::Spec& spec, const GatewayHost& host)
      : spec_(spec),
        staging_(open_staging(spec.staging, host.connections)),
        cancel_(&host.cancel),
        host_{host.state, host.connections, cancel_, host.warn} {}
  ~StagedStreams() { cancel_.cancel(); }

  void start_new() {
    for (const FileInfo& folder : staging_->list("")) {
      if (!folder.is_folder || threads_.contains(folder.path)) continue;
      const StagingArea area = *StagingArea::open(spec_.staging, folder.path, host_.connections, host_.state);
      if (!area.fetch_demand()) continue;
      threads_[folder.path] = std::async(
          std::launch::async, [this, area, id = folder.path] { stage_stream(spec_, id, area, host_); });
    }
  }

  /// Throws what has ended a thread.
  void collect() {
    std::erase_if(threads_, [](const auto& thread) {
      if (thread.second.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
      thread.second.get();
      return true;
    });
  }

 private:
  const pipeline::Spec& spec_;
  std::shared_ptr<Storage> staging_;
  CancelToken cancel_;
  GatewayHost host_;
  std::map<std::string, std::shared_future<void>> threads_;
};

}  // namespace

void check_gateway(const pipeline::Pipeline& gateway, const Connections& connections) {
  const pipeline::Spec& spec = gateway.spec;
  if (spec.staging.empty()) {
    throw Error(ErrorKind::config,
                fmt::format("the gateway {} has no id by which a pipeline could name it", quote(spec.name)),
                "store it with `inlet pipelines create`, and run that");
  }
  const Endpoint server{connection_location(spec.connection)};
  connections.require({server});
  if (connections.database_kind(server).empty()) {
    throw Error(ErrorKind::config,
                fmt::format("connection {} is no database, so it has no changes", quote(spec.connection)),
                "point it at one with `inlet connections add`");
  }
  open_staging(spec.staging, connections);
}

void run_gateway(const pipeline::Pipeline& gateway, const GatewayHost& host) {
  host.state.write();
  for (StagedStreams streams(gateway.spec, host);; host.cancel.sleep(gateway_wait_seconds)) {
    outlast_faults(host, [&](const std::function<void()>& /*on_progress*/) { streams.start_new(); });
    streams.collect();
  }
}

void remove_staging(const pipeline::Spec& gateway, const Connections& connections) {
  if (connections.database_kind({.location = gateway.staging, .lake = true}).empty())
    remove_folder(*open_staging(gateway.staging, connections), "");
}

}  // namespace inlet::capture
