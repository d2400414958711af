#include "engine/capture/staging/area.h"

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/capture/staging/frames.h"
#include "engine/report.h"
#include "storage/folders.h"
#include "storage/scratch.h"

namespace inlet::capture {
namespace {

constexpr std::string_view demand_file = "demand";
constexpr std::string_view heads_file = "heads";
constexpr size_t track_id_size = 16;
constexpr double withdrawal_seconds_max = 120;
constexpr double withdrawal_poll_seconds = 0.05;

Json track_to_json(const Track& track) {
  const Endpoint& source = track.table.source;
  Json options = Json::object();
  for (const auto& [name, value] : source.options) options.set(name, value);
  return Json::object({{"seat", track.seat},
                       {"database", source.database},
                       {"schema", source.schema},
                       {"table", source.table},
                       {"options", options},
                       {"only", source.needed.only},
                       {"except", source.needed.except},
                       {"key", track.table.key},
                       {"appends", track.table.appends},
                       {"position", track.mark.position},
                       {"layout", track.mark.layout}});
}

Track track_from_json(const Json& json) {
  Endpoint source{.location = "",
                  .schema = json["schema"].as_string(),
                  .table = json["table"].as_string(),
                  .database = json["database"].as_string(),
                  .needed = {json["only"].as_strings(), json["except"].as_strings()}};
  for (const auto& [name, value] : json["options"].members()) source.options[name] = value.as_string();
  return {json["seat"].as_string(),
          CapturedTable{source, json["key"].as_strings(), json["appends"].as_bool()},
          {json["position"].as_string(), json["layout"]}};
}

std::optional<Error> error_from_json(const Json& json) {
  if (json.is_null()) return std::nullopt;
  auto kind = ErrorKind::usage;
  while (kind != ErrorKind::internal && name_of(kind) != json["kind"].text())
    kind = static_cast<ErrorKind>(static_cast<int>(kind) + 1);
  const Error error = Error(kind, json["message"].text(), json["hint"].text()).with_code(json["code"].text());
  return json["retryable"].bool_or(false) ? error.as_retryable() : error;
}

}  // namespace

std::string track_id(const std::string& seat, const Standing& standing) {
  return digest(seat + standing.origin).substr(0, track_id_size);
}

Json to_json(const Demand& demand) {
  Json tracks = Json::object();
  for (const auto& [id, track] : demand.tracks) tracks.set(id, track_to_json(track));
  return Json::object({{"slot", demand.slot},
                       {"publication", demand.publication},
                       {"holds_log", demand.holds_log},
                       {"tracks", tracks}});
}

Json to_json(const Heads& heads) {
  Json json = Json::object();
  for (const auto& [id, head] : heads) {
    json.set(id, Json::object({{"position", head.mark.position},
                               {"layout", head.mark.layout},
                               {"quiet_since", head.quiet_since},
                               {"first_piece", head.first_piece},
                               {"end_piece", head.end_piece},
                               {"error", head.error ? inlet::to_json(*head.error) : Json()}}));
  }
  return json;
}

std::shared_ptr<Storage> open_staging(const std::string& staging, const Connections& connections,
                                      const std::string& stream) {
  const Endpoint folder{.location = staging, .table = stream, .lake = true};
  if (connections.database_kind(folder).empty()) return open_storage(connections.resolve(folder).location);
  throw Error(ErrorKind::config,
              fmt::format("changes are staged in files, and {} leads to a database", quote(staging)),
              "use a gateway_storage_catalog that is a folder, or that no connection is named after");
}

std::optional<StagingArea> StagingArea::open(const std::string& staging, const std::string& stream,
                                             const Connections& connections, const StateFile& state) {
  if (staging.empty()) return std::nullopt;
  StagingArea area;
  area.storage_ = open_staging(staging, connections, stream);
  area.name_ = join_path(base_name(staging), stream);
  area.lock_file_ = state.lock_file();
  return area;
}

std::string StagingArea::piece_path(const std::string& track, int64_t number) {
  return fmt::format("{}/{:012}", track, number);
}

std::optional<Demand> StagingArea::fetch_demand() const {
  const Json json = fetch_note(demand_file);
  if (json.is_null()) return std::nullopt;
  Demand demand{json["slot"].as_string(), json["publication"].as_string(), json["holds_log"].as_bool()};
  for (const auto& [id, track] : json["tracks"].members()) demand.tracks.emplace(id, track_from_json(track));
  return demand;
}

Heads StagingArea::fetch_heads() const {
  const Json json = fetch_note(heads_file);
  Heads heads;
  for (const auto& [id, head] : json.members()) {
    heads.emplace(
        id, Head{TableMark{head["position"].as_string(), head["layout"]}, head["quiet_since"].as_string(),
                 head["first_piece"].as_int(), head["end_piece"].as_int(), error_from_json(head["error"])});
  }
  return heads;
}

void StagingArea::save(const Demand& demand) const { save_note(demand_file, to_json(demand)); }
void StagingArea::save(const Heads& heads) const { save_note(heads_file, to_json(heads)); }

Json StagingArea::fetch_note(std::string_view name) const {
  // In one go, since its writer may replace it.
  const std::optional<std::string> bytes = storage_->read_if_exists(name);
  if (!bytes) return {};
  const auto file = std::make_shared<ScratchFile>(storage_->location_of(name), bytes->size() + 1);
  file->write(*bytes);
  try {
    return FrameReader(file).next().note;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::gap) throw;
    return {};
  }
}

void StagingArea::save_note(std::string_view name, const Json& note) const {
  storage_->put(name, std::string(staged_signature) + encode_frame(note), IfExists::replace);
}

std::string StagingArea::lock_name(StagingLock lock) const {
  return fmt::format("staging lock {} of {}", static_cast<int>(lock), name_);
}

std::optional<Lock> StagingArea::try_lock(StagingLock lock) const {
  return (lock == StagingLock::snapshot ? Lock::try_share : Lock::try_acquire)(lock_file_, lock_name(lock));
}

bool StagingArea::is_locked(StagingLock lock) const { return Lock::is_held(lock_file_, lock_name(lock)); }

Lock StagingArea::withdraw_demand(const CancelToken& cancel) const {
  storage_->remove(demand_file);
  for (const double began = steady_seconds(); steady_seconds() < began + withdrawal_seconds_max;
       cancel.sleep(withdrawal_poll_seconds)) {
    if (std::optional<Lock> lock = try_lock(StagingLock::source)) return std::move(*lock);
  }
  throw Error(ErrorKind::timeout, "the gateway is still reading the stream",
              "try again, or stop the gateway first");
}

void StagingArea::remove_files(const std::string& track) const { remove_folder(*storage_, track); }

void release_stream(ChangeStream& stream, const std::optional<StagingArea>& area, const CancelToken& cancel) {
  if (!area) return stream.release();
  const Lock source = area->withdraw_demand(cancel);
  stream.release();
  area->remove_files("");
}

}  // namespace inlet::capture
