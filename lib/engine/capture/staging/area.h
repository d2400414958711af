#pragma once

#include <map>
#include <optional>
#include <string>

#include "connections/connections.h"
#include "engine/capture/standing.h"
#include "state/lock.h"
#include "storage/storage.h"

// What a gateway and an ingestion pipeline share of one stream; see lib/README.md.
namespace inlet::capture {

/// One table's changes since one snapshot of it.
struct Track {
  std::string seat;
  /// Its source's location is not stored: it may hold a password, and the gateway has its own.
  CapturedTable table;
  /// The destination has durably come at least this far.
  TableMark mark;
};

std::string track_id(const std::string& seat, const Standing& standing);

/// What the gateway is to stage. Only the holder of the stream's lock writes it.
struct Demand {
  std::string slot = {};
  std::string publication = {};
  /// The stream also feeds tables that have no track, so the source has to keep its log.
  bool holds_log = false;
  std::map<std::string, Track> tracks = {};
};

Json to_json(const Demand& demand);

/// How far a track has been staged. Only the holder of StagingLock::source writes it.
struct Head {
  TableMark mark;
  /// The table has no change after this, up to the mark.
  LogPosition quiet_since;
  /// Its pieces are numbered in their order. Those below the first have been removed.
  int64_t first_piece = 0;
  int64_t end_piece = 0;
  /// Why the gateway cannot read on.
  std::optional<Error> error = {};

  bool has_gap() const { return error && error->kind() == ErrorKind::gap; }
};

using Heads = std::map<std::string, Head>;

Json to_json(const Heads& heads);

enum class StagingLock {
  /// Held by whoever reads the source's log or acknowledges it.
  source,
  /// A gateway has that lock or is waiting for it.
  gateway,
  /// Shared by snapshots whose tracks are not yet in the demand. Nothing is acknowledged meanwhile.
  snapshot,
};

/// CaptureSpec::staging, or one stream's folder in it. Touches nothing.
std::shared_ptr<Storage> open_staging(const std::string& staging, const Connections& connections,
                                      const std::string& stream = {});

/// One stream's folder. Thread-safe.
class StagingArea {
 public:
  /// None if `staging` is empty. Touches nothing.
  static std::optional<StagingArea> open(const std::string& staging, const std::string& stream,
                                         const Connections& connections, const StateFile& state);

  Storage& storage() const { return *storage_; }
  static std::string piece_path(const std::string& track, int64_t number);

  /// A damaged file counts as none. The source is then asked, and tells of a gap if it has released its log.
  std::optional<Demand> fetch_demand() const;
  Heads fetch_heads() const;
  void save(const Demand& demand) const;
  void save(const Heads& heads) const;

  std::optional<Lock> try_lock(StagingLock lock) const;
  bool is_locked(StagingLock lock) const;

  /// Makes a gateway let go of the stream, and returns StagingLock::source.
  Lock withdraw_demand(const CancelToken& cancel) const;
  /// Of one track, or of all for "".
  void remove_files(const std::string& track) const;

 private:
  StagingArea() = default;

  Json fetch_note(std::string_view name) const;
  void save_note(std::string_view name, const Json& note) const;
  std::string lock_name(StagingLock lock) const;

  std::shared_ptr<Storage> storage_;
  /// The same however the lake is spelled.
  std::string name_;
  std::string lock_file_;
};

/// ChangeStream::release, and the end of all that is staged of the stream.
void release_stream(ChangeStream& stream, const std::optional<StagingArea>& area, const CancelToken& cancel);

}  // namespace inlet::capture
