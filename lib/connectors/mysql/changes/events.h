#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string_view>

#include "base/buffer.h"
#include "base/error.h"

// The events of a binary log. All here are functions of bytes alone, and throw a data error for any that
// break the format.
namespace inlet::mysql::binlog {

[[noreturn]] void throw_damaged(std::string_view what);
/// For a table that only a refresh can mend. `first` is what to do before that, if anything.
Error gap_error(std::string message, std::string_view first = {});

/// Takes the parts of an event from the front.
class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) [[unlikely]] {
      throw_damaged("an event ends early");
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  uint8_t byte() { return static_cast<uint8_t>(take(1)[0]); }
  /// These two take at most 8 bytes.
  uint64_t little(size_t count) {
    const char* bytes = take(count).data();
    uint64_t value = 0;
    while (count > 0) value = value << 8 | static_cast<uint8_t>(bytes[--count]);
    return value;
  }
  uint64_t big(size_t count) {
    uint64_t value = 0;
    for (const char c : take(count)) value = value << 8 | static_cast<uint8_t>(c);
    return value;
  }
  /// The client protocol's integer of 1, 3, 4 or 9 bytes.
  uint64_t packed() {
    const uint8_t first = byte();
    return first < 252 ? first : little(first == 252 ? 2 : first == 253 ? 3 : 8);
  }
  std::string_view counted() { return take(packed()); }
  std::string_view bitmap(uint64_t bits) { return take(bits / 8 + (bits % 8 != 0 ? 1 : 0)); }

 private:
  std::string_view rest_;
};

inline bool has_bit(std::string_view bitmap, size_t bit) { return (bitmap[bit / 8] >> bit % 8 & 1) != 0; }

enum class EventType : uint8_t {
  unknown = 0,
  query = 2,
  rotate = 4,
  format = 15,
  xid = 16,
  load_query = 18,
  table_map = 19,
  incident = 26,
  heartbeat = 27,
  mysql_gtid = 33,
  anonymous_gtid = 34,
  xa_prepare = 38,
  partial_update = 39,
  payload = 40,
  heartbeat_v2 = 41,
  tagged_gtid = 42,
  mariadb_gtid = 162,
  compressed_query = 165,
};

struct Event {
  static constexpr size_t header_bytes = 19;

  /// The server made it up for the reader; no file holds it.
  bool is_artificial() const { return (flags & 0x20) != 0; }
  bool uses_temporary_table() const { return (flags & 0x04) != 0; }
  bool is_heartbeat() const { return type == EventType::heartbeat || type == EventType::heartbeat_v2; }
  bool is_query() const {
    return type == EventType::query || type == EventType::load_query || type == EventType::compressed_query;
  }
  bool has_rows() const;
  /// It is known, or says itself, to be of no consequence for any row.
  bool is_ignorable() const;

  EventType type = EventType::unknown;
  uint16_t flags = 0;
  uint32_t seconds = 0;
  /// The low half of the offset after it, or 0 if the server leaves that out.
  uint32_t end = 0;
  /// With header and checksum.
  uint32_t size = 0;
  std::string_view body = {};
};

Event parse_event(std::string_view bytes, bool has_checksum);
/// Whether the events after this format description have checksums.
bool announces_checksums(const Event& format);

struct Query {
  std::string_view database;
  std::string_view text;
  /// The character set of the text, by one of its collations; 0 if unknown.
  uint32_t collation = 0;
  uint64_t sql_mode = 0;
  bool has_failed = false;
};

/// The text may be in `expanded`.
Query parse_query(const Event& event, Buffer& expanded);

/// How a transaction or a statement of its own begins.
struct GroupStart {
  /// MariaDB logs no BEGIN.
  bool is_transaction = false;
  /// The first phase of an ALTER that is logged in two, or its rollback.
  bool is_void = false;
  std::optional<int64_t> commit_micros;
};

GroupStart parse_group_start(const Event& event);

struct Rows {
  enum class Kind : uint8_t { insert, update, remove };

  Kind kind = Kind::insert;
  /// JSON values may be edits.
  bool is_partial = false;
  uint64_t columns = 0;
  /// Bitmaps of the columns in a row's first image, and in an update's second.
  std::string_view present;
  std::string_view present_after;
  std::string_view images;
};

/// Of an event with rows, or a table map.
inline uint64_t table_id_of(const Event& event) { return Bytes(event.body).little(6); }
/// The images may be in `expanded`.
Rows parse_rows(const Event& event, Buffer& expanded);

/// Replaces `out` with what MariaDB compressed, in an event or in a column.
void expand_zlib(std::string_view bytes, Buffer& out);

/// Gives the events of MySQL's compressed transaction, holding one at a time.
void expand_payload(const Event& payload, const std::function<void(const Event&)>& take);

}  // namespace inlet::mysql::binlog
