#include "connectors/mysql/changes/events.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

#include "formats/compression.h"
#include "formats/typed/bytes.h"

namespace inlet::mysql::binlog {
namespace {

constexpr size_t checksum_bytes = 4;
/// The server's own limit is 1 GiB.
constexpr size_t event_bytes_max = size_t{1} << 30 | size_t{1} << 20;

struct RowsForm {
  Rows::Kind kind;
  bool has_extra_header;
  bool is_compressed;
};

std::optional<RowsForm> rows_form(EventType type) {
  if (type == EventType::partial_update) return RowsForm{Rows::Kind::update, true, false};
  const int number = static_cast<int>(type);
  // Each is the first of three: insert, update and delete.
  for (const int first : {23, 30, 166, 169}) {
    if (number < first || number >= first + 3) continue;
    return RowsForm{static_cast<Rows::Kind>(number - first), first == 30 || first == 169, first >= 166};
  }
  return std::nullopt;
}

/// A variable's length follows from its code alone, but those wanted come before any of later versions.
void take_variables(Bytes variables, Query& query) {
  while (!variables.empty()) {
    switch (variables.byte()) {
      case 0:
      case 3: variables.take(4); break;
      case 1: query.sql_mode = variables.little(8); break;
      case 6: variables.take(variables.byte()); break;
      case 4: query.collation = variables.little(2); return;
      default: return;
    }
  }
}

GroupStart parse_mariadb_gtid(Bytes in) {
  constexpr uint8_t standalone = 1, has_commit_id = 2, has_xid = 64 | 128;
  constexpr uint8_t starts_or_undoes_alter = 2 | 8;
  in.take(12);
  const uint8_t flags = in.byte();
  if ((flags & has_commit_id) != 0) in.take(8);
  if ((flags & has_xid) != 0) {
    in.take(4);
    const size_t first_part = in.byte();
    in.take(first_part + in.byte());
  }
  return {.is_transaction = (flags & standalone) == 0,
          .is_void = !in.empty() && (in.byte() & starts_or_undoes_alter) != 0};
}

/// Gives the whole events at the front of `bytes`, and says how many bytes they took.
size_t take_events(std::string_view bytes, const std::function<void(const Event&)>& take) {
  size_t at = 0;
  while (bytes.size() - at >= Event::header_bytes) {
    const size_t size = load<uint32_t>(bytes.data() + at + 9);
    if (size > event_bytes_max) throw_damaged("an event is too long");
    if (size > bytes.size() - at) break;
    take(parse_event(bytes.substr(at, size), false));
    at += size;
  }
  return at;
}

void expand_zstd_events(std::string_view bytes, const std::function<void(const Event&)>& take) {
  constexpr size_t step = size_t{128} << 10;
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  Buffer events;
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  for (bool has_more = true; has_more;) {
    ZSTD_outBuffer out = {events.extend(step), step, 0};
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &in)) != 0)
      throw_damaged("a transaction cannot be decompressed");
    has_more = in.pos < in.size || out.pos == step;
    events.resize(events.size() - step + out.pos);
    const size_t taken = take_events(events.view(), take);
    if (taken > 0) std::memmove(events.data(), events.data() + taken, events.size() - taken);
    events.resize(events.size() - taken);
  }
  if (!events.empty()) throw_damaged("a compressed transaction ends early");
}

}  // namespace

void throw_damaged(std::string_view what) {
  throw Error(ErrorKind::data, fmt::format("the binary log is damaged ({})", what),
              "check the server's disk and any proxy before it; `inlet refresh` goes on from a later place");
}

Error gap_error(std::string message, std::string_view first) {
  return {
      ErrorKind::gap, std::move(message),
      fmt::format("{}{}load the table again with `inlet refresh`", first, first.empty() ? "" : ", then ")};
}

bool Event::has_rows() const { return rows_form(type).has_value(); }

bool Event::is_ignorable() const {
  // The end and start of files, heartbeats, the context and files of statements, the text of statements
  // beside their rows, and the bookkeeping of replication, recovery and encryption.
  constexpr uint8_t known[] = {3,  4,  5,  9,  11, 13, 14,  15,  17,  27,
                               28, 29, 35, 36, 37, 41, 160, 161, 163, 164};
  return (flags & 0x80) != 0 || std::ranges::binary_search(known, static_cast<uint8_t>(type));
}

Event parse_event(std::string_view bytes, bool has_checksum) {
  Bytes in(bytes);
  Event event;
  event.seconds = in.little(4);
  event.type = static_cast<EventType>(in.byte());
  in.take(4);
  event.size = in.little(4);
  event.end = in.little(4);
  event.flags = in.little(2);
  event.body = in.rest();
  if (event.size != bytes.size()) throw_damaged("an event's length is wrong");
  // The server edits a format description as it sends it.
  if (!has_checksum || event.type == EventType::format) return event;
  event.body = in.take(in.rest().size() - checksum_bytes);
  if (in.little(checksum_bytes) != typed::crc32_of(bytes.substr(0, bytes.size() - checksum_bytes)))
    throw_damaged("an event fails its checksum");
  return event;
}

bool announces_checksums(const Event& format) {
  Bytes in(format.body);
  const uint64_t version = in.little(2);
  in.take(54);
  if (version != 4 || in.byte() != Event::header_bytes) throw_damaged("its format is of an unknown version");
  in.take(in.rest().size() - 1 - checksum_bytes);
  const uint8_t algorithm = in.byte();
  if (algorithm > 1) throw_damaged("its checksums are of an unknown kind");
  return algorithm == 1;
}

Query parse_query(const Event& event, Buffer& expanded) {
  Bytes in(event.body);
  Query query;
  in.take(8);
  const size_t database_bytes = in.byte();
  query.has_failed = in.little(2) != 0;
  const size_t variable_bytes = in.little(2);
  if (event.type == EventType::load_query) in.take(13);
  take_variables(Bytes(in.take(variable_bytes)), query);
  query.database = in.take(database_bytes);
  in.take(1);
  query.text = in.rest();
  if (event.type == EventType::compressed_query) {
    expand_zlib(query.text, expanded);
    query.text = expanded.view();
  }
  return query;
}

GroupStart parse_group_start(const Event& event) {
  Bytes in(event.body);
  if (event.type == EventType::mariadb_gtid) return parse_mariadb_gtid(in);
  constexpr size_t time_offset = 42, time_bytes = 7;
  if (event.type == EventType::tagged_gtid || in.rest().size() < time_offset + time_bytes) return {};
  in.take(time_offset);
  // The top bit says that another time follows.
  return {.commit_micros = static_cast<int64_t>(in.little(time_bytes) & ((uint64_t{1} << 55) - 1))};
}

Rows parse_rows(const Event& event, Buffer& expanded) {
  const std::optional<RowsForm> form = rows_form(event.type);
  INLET_CHECK(form.has_value());
  Bytes in(event.body);
  in.take(8);
  if (form->has_extra_header) in.take(in.little(2) - 2);
  Rows rows = {
      .kind = form->kind, .is_partial = event.type == EventType::partial_update, .columns = in.packed()};
  rows.present = in.bitmap(rows.columns);
  if (rows.kind == Rows::Kind::update) rows.present_after = in.bitmap(rows.columns);
  rows.images = in.rest();
  if (form->is_compressed) {
    expand_zlib(rows.images, expanded);
    rows.images = expanded.view();
  }
  return rows;
}

void expand_zlib(std::string_view bytes, Buffer& out) {
  Bytes in(bytes);
  const uint8_t header = in.byte();
  if (header >> 4 != 8) throw_damaged("its compression is of an unknown kind");
  const uint64_t size = in.big(header & 7);
  if (size > event_bytes_max || bytes.size() > event_bytes_max)
    throw_damaged("a compressed value is too long");
  try {
    if ((header & 8) == 0) return decompress(Codec::gzip, in.rest(), size, out);
    decompress_within(Codec::deflate, in.rest(), size, out);
  } catch (const Error&) {
    throw_damaged("a value cannot be decompressed");
  }
  if (out.size() != size) throw_damaged("a compressed value ends early");
}

void expand_payload(const Event& payload, const std::function<void(const Event&)>& take) {
  constexpr uint64_t compression_field = 2, zstd = 0, none = 255;
  Bytes in(payload.body);
  uint64_t compression = none;
  while (const uint64_t field = in.packed()) {
    Bytes value(in.counted());
    if (field == compression_field) compression = value.packed();
  }
  if (compression == zstd) return expand_zstd_events(in.rest(), take);
  if (compression != none) throw_damaged("its compression is of an unknown kind");
  if (take_events(in.rest(), take) != in.rest().size()) throw_damaged("a transaction ends early");
}

}  // namespace inlet::mysql::binlog
