#include "engine/capture/staging/pieces.h"

#include <algorithm>

#include "base/text.h"
#include "columns/pack.h"
#include "engine/capture/spool.h"

namespace inlet::capture {
namespace {

constexpr std::pair<TypeId, std::string_view> nested_type_names[] = {
    {TypeId::list, "array"}, {TypeId::map, "map"}, {TypeId::structure, "struct"}};

Json fields_to_json(const Schema& fields) {
  Json json = Json::array();
  for (const Field& field : fields) {
    std::string type = to_string(field.type);
    if (field.type.is_nested()) type.resize(type.find('<'));
    json.push(Json::object({{"name", field.name},
                            {"type", type},
                            {"nullable", field.nullable},
                            {"length", field.length},
                            {"declared", field.declared},
                            {"children", fields_to_json(field.type.children)}}));
  }
  return json;
}

Schema fields_from_json(const Json& json) {
  Schema fields;
  for (const Json& field : json.items()) {
    Type type = parse_type(field["type"].text()).value_or(Type());
    for (const auto& [id, name] : nested_type_names) {
      if (name == field["type"].text()) type.id = id;
    }
    type.children = fields_from_json(field["children"]);
    fields.push_back({field["name"].as_string(), type, field["nullable"].as_bool(), std::nullopt,
                      static_cast<uint32_t>(field["length"].as_int()), field["declared"].as_string()});
  }
  return fields;
}

Json findings_to_json(const Findings& findings) {
  Json changes = Json::array();
  for (const auto& [subject, count] : findings.changes())
    changes.push(Json::object({{"column", subject.first}, {"what", subject.second}, {"count", count}}));
  return Json::object({{"warnings", findings.warnings()}, {"changes", changes}});
}

void replay_findings(const Json& json, Findings& findings) {
  for (const std::string& warning : json["warnings"].as_strings()) findings.warn(warning);
  for (const Json& change : json["changes"].items())
    findings.changed(change["column"].text(), change["what"].text(), change["count"].as_int());
}

Error staging_gap(const LogPosition& position) {
  return {ErrorKind::gap,
          fmt::format("the changes that the gateway staged after {} have expired, or are missing or damaged",
                      position)};
}

class Piece {
 public:
  /// None if the file is missing, its first frame is damaged, or it is another piece.
  static std::optional<Piece> open(const StagingArea& area, const std::string& track, int64_t number) {
    const std::string path = StagingArea::piece_path(track, number);
    std::shared_ptr<ReadFile> file = area.storage().open_if_exists(path);
    if (!file) return std::nullopt;
    try {
      Piece piece(std::move(file));
      if (piece.header_["piece"].text() == path) return piece;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::gap) throw;
    }
    return std::nullopt;
  }

  /// It has all changes after the one position, up to the other.
  const LogPosition& since() const { return header_["since"].as_string(); }
  const LogPosition& end() const { return header_["end"].as_string(); }

  /// Returns the number of rows.
  uint64_t replay(Follower& follower, const LogPosition& after) {
    follower.set_layout(header_["layout"]);
    Schema columns;
    uint64_t rows = 0;
    for (int64_t left = header_["frames"].as_int(); left > 0; --left) {
      const auto [note, payload] = frames_.next();
      const std::string& event = note["event"].text();
      if (event == "columns") {
        columns = fields_from_json(note["columns"]);
        follower.set_columns(columns, note["key"].as_strings());
        std::ranges::copy(change_field::schema(), std::back_inserter(columns));
      } else if (event == "rows") {
        Batch changes = unpack_changes(payload, columns, after);
        rows += changes.rows();
        follower.add(changes);
      } else if (event == "layout") {
        follower.set_layout(note["layout"]);
      } else if (event == "bad_row") {
        follower.findings().reject(unpack_bad_row(payload.view()));
      } else if (event == "truncate" && note["position"].text() > after) {
        follower.truncate(note["position"].text(), note["time"].as_int());
      }
    }
    replay_findings(header_["findings"], follower.findings());
    return rows;
  }

 private:
  explicit Piece(std::shared_ptr<ReadFile> file) : frames_(std::move(file)), header_(frames_.next().note) {}

  /// A table may stand inside a piece, if it has read on from the source since its mark was last noted.
  static Batch unpack_changes(const Buffer& payload, const Schema& columns, const LogPosition& after) {
    Batch changes(columns);
    unpack(payload.view(), changes);
    const Column& positions = changes.columns[columns.size() - change_field::count + change_field::position];
    if (positions.bytes(0) > after) return changes;
    std::vector<uint32_t> later;
    for (uint32_t row = 0; row < changes.rows(); ++row) {
      if (positions.bytes(row) > after) later.push_back(row);
    }
    changes.keep(later);
    return changes;
  }

  FrameReader frames_;
  Json header_;
};

Piece require_piece(const StagingArea& area, const std::string& track, int64_t number,
                    const LogPosition& position) {
  std::optional<Piece> piece = Piece::open(area, track, number);
  if (!piece || piece->since() > position) throw staging_gap(position);
  return std::move(*piece);
}

}  // namespace

Recorder::Recorder(ScratchFile& file, CapturedTable table, TableMark mark)
    : file_(file),
      table_(std::move(table)),
      start_(std::move(mark)),
      layout_(start_.layout),
      findings_({.set_aside = [this](const BadRow& row) {
        record("bad_row", {}, pack_bad_row(row).view());
        return has_changes_ = true;
      }}) {}

void Recorder::set_columns(const Schema& columns, const std::vector<std::string>& primary_key) {
  record("columns", Json::object({{"columns", fields_to_json(columns)}, {"key", primary_key}}));
}

void Recorder::set_layout(const Json& layout) {
  layout_ = layout;
  record("layout", Json::object({{"layout", layout}}));
}

void Recorder::add(Batch& changes) {
  if (changes.rows() == 0) return;
  Buffer bytes;
  bytes.reserve(changes.byte_size());
  for (const Column& column : changes.columns) pack(column, bytes);
  record("rows", Json::object({{"rows", changes.rows()}}), bytes.view());
  has_changes_ = true;
}

void Recorder::truncate(const LogPosition& position, int64_t time_micros) {
  record("truncate", Json::object({{"position", position}, {"time", time_micros}}));
  has_changes_ = true;
}

void Recorder::stop(const Error& error) {
  if (!error_) error_ = error;
}

void Recorder::record(std::string_view event, Json note, std::string_view payload) {
  if (error_) return;
  const std::string frame = encode_frame(note.set("event", event), payload);
  frames_.emplace_back(file_.size(), frame.size());
  file_.write(frame);
}

void Recorder::finish(const LogPosition& end, const StagingArea& area, const std::string& track, Head& head) {
  head.error = error_;
  if (error_ || end <= start_.position) return;
  if (has_changes_) {
    const std::string path = StagingArea::piece_path(track, head.end_piece);
    const std::unique_ptr<WriteFile> piece = area.storage().create(path);
    piece->write(std::string(staged_signature) +
                 encode_frame(Json::object({{"piece", path},
                                            {"since", head.quiet_since},
                                            {"end", end},
                                            {"layout", start_.layout},
                                            {"findings", findings_to_json(findings_)},
                                            {"frames", frames_.size()}})));
    Buffer bytes;
    for (const auto& [offset, size] : frames_) {
      bytes.clear();
      file_.read(offset, size, bytes.extend(size));
      piece->write(bytes.view());
    }
    // A gateway that was killed may have left one of this number, which no head has counted.
    piece->publish(IfExists::replace);
    ++head.end_piece;
    head.quiet_since = end;
  }
  head.mark = {end, layout_};
}

std::optional<LogPosition> fetch_piece_end(const StagingArea& area, const std::string& track,
                                           int64_t number) {
  const std::optional<Piece> piece = Piece::open(area, track, number);
  return piece ? std::optional(piece->end()) : std::nullopt;
}

int64_t find_piece(const StagingArea& area, const std::string& track, const Head& head,
                   const LogPosition& position) {
  if (head.quiet_since <= position) return head.end_piece;
  // The one that is wanted is mostly the last, so the steps back start small.
  int64_t low = head.first_piece;
  int64_t high = head.end_piece;
  for (int64_t step = 1; low < high; step = std::min(2 * step, head.end_piece)) {
    const int64_t number = std::max(high - step, low + (high - low) / 2);
    const std::optional<Piece> piece = Piece::open(area, track, number);
    if (!piece || piece->end() <= position) {
      low = number + 1;
    } else if (piece->since() > position) {
      high = number;
    } else {
      return number;
    }
  }
  throw staging_gap(position);
}

LogPosition replay_track(const StagingArea& area, const std::string& track, const Head& head,
                         Follower& follower, const ReadLimits& limits) {
  LogPosition reached = follower.mark().position;
  if (head.error && head.mark.position == reached) follower.stop(*head.error);
  if (head.mark.position <= reached) return reached;
  try {
    uint64_t rows = 0;
    for (int64_t number = find_piece(area, track, head, reached); number < head.end_piece; ++number) {
      Piece piece = require_piece(area, track, number, reached);
      rows += piece.replay(follower, reached);
      reached = piece.end();
      if ((limits.until && reached >= *limits.until) || (limits.rows_max > 0 && rows >= limits.rows_max))
        return reached;
    }
    if (head.quiet_since > reached) throw staging_gap(reached);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::gap) throw;
    follower.stop(error);
  }
  follower.set_layout(head.mark.layout);
  return head.mark.position;
}

}  // namespace inlet::capture
