// Logs of changes: the databases' own, what a gateway stages, and a folder's manifests.
#include <map>

#include "base/ids.h"
#include "base/text.h"
#include "columns/ddl.h"
#include "columns/pack.h"
#include "connectors/files/manifest.h"
#include "connectors/mysql/changes/binary_json.h"
#include "connectors/mysql/changes/effect.h"
#include "connectors/mysql/changes/log.h"
#include "connectors/mysql/changes/row_decoder.h"
#include "connectors/mysql/changes/transactions.h"
#include "connectors/postgres/changes/pgoutput.h"
#include "connectors/sqlserver/changes/point.h"
#include "engine/capture/staging/frames.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

namespace binlog = mysql::binlog;

void read_pgoutput(std::string_view input) {
  postgres::LogMessage message;
  for (const Part& part : parts_of(input)) postgres::parse_log_message(part, message);
}

/// Follows the table d.t through a log, as a stream does.
class BinlogFollower {
 public:
  /// `columns` is what ALTER TABLE would add to an empty table.
  BinlogFollower(std::string_view columns, bool is_mariadb) : is_mariadb_(is_mariadb) {
    alter(fmt::format("alter table t add ({})", columns), 0);
  }

  void take(const binlog::Event& event) {
    if (event.type == binlog::EventType::format) binlog::announces_checksums(event);
    const std::optional<binlog::Committed> committed = assembler_.take(event);
    if (committed) committed->events.replay([&](const binlog::Event& inner) { apply(inner); });
  }

 private:
  void alter(std::string_view text, uint64_t sql_mode) {
    binlog::Statement statement(text, sql_mode, is_mariadb_);
    statement.database = "d";
    binlog::apply_statement(statement, layout_);
    decoder_.reset();
  }

  void apply(const binlog::Event& event) {
    if (event.is_query()) {
      const binlog::Query query = binlog::parse_query(event, expanded_);
      alter(query.text, query.sql_mode);
    } else if (event.type == binlog::EventType::table_map) {
      decoder_.emplace(
          binlog::parse_table_map(binlog::parse_mapped_name(event.body).description, is_mariadb_), layout_,
          std::vector<std::string>{"id"},
          [this](uint32_t collation) -> binlog::Charset& { return charset_of(collation); }, load_.findings);
    } else if (event.has_rows() && decoder_) {
      Schema schema = layout_.schema({});
      std::ranges::copy(change_field::schema(), std::back_inserter(schema));
      Batch batch(schema);
      decoder_->append(binlog::parse_rows(event, expanded_), {"p", 0}, batch);
      check_layout(batch);
    }
  }

  binlog::Charset& charset_of(uint32_t collation) {
    constexpr const char* names[] = {"latin1", "big5",    "sjis",  "ujis",   "ucs2",
                                     "utf16",  "utf16le", "utf32", "gb18030"};
    const std::string name = collation < std::size(names) ? names[collation] : "utf8mb4";
    const auto ask = [](const std::vector<std::string_view>& characters) {
      return std::vector<std::string>(characters.size(), "?");
    };
    return charsets_.try_emplace(name, name, 1, ask).first->second;
  }

  bool is_mariadb_;
  Load load_;
  binlog::Layout layout_{.database = "d", .table = "t", .charset = "utf8mb4"};
  binlog::Assembler assembler_{[](const binlog::MappedName&) { return true; }};
  std::map<std::string, binlog::Charset> charsets_;
  std::optional<binlog::ChangeDecoder> decoder_;
  Buffer expanded_;
};

/// A line of columns, and then each part is an event. Its size is filled in, which a mutation seldom would.
void read_binlog(std::string_view input, bool is_mariadb) {
  constexpr size_t size_offset = 9;
  BinlogFollower follower(take_line(input), is_mariadb);
  for (const std::string_view part : parts_of(input)) {
    std::string bytes(part);
    const auto size = static_cast<uint32_t>(bytes.size());
    if (size >= binlog::Event::header_bytes) std::memcpy(&bytes[size_offset], &size, sizeof size);
    follower.take(binlog::parse_event(Part(bytes), false));
  }
}

/// A document, and perhaps its edits.
void read_binary_json(std::string_view input) {
  const std::vector<Part> parts = parts_of(input);
  std::string text;
  binlog::print_json(parts[0], parts.size() > 1 ? std::string_view(parts[1]) : "", text);
  try {
    if (is_utf8(text)) Json::parse(text);
  } catch (const Error& error) {
    require(false, error.message());
  }
}

/// The first part is the body of a frame, which gets a right digest. The others follow it as they are.
void read_frames(std::string_view input) {
  const std::vector<Part> parts = parts_of(input);
  const std::string_view body = parts[0];
  std::string file = fmt::format("{}{:016x} {}\n", capture::staged_signature, body.size(), digest(body));
  for (const std::string_view part : parts) file += part;
  capture::FrameReader frames(file_of("piece", file));
  for (size_t i = 0; i < parts.size(); ++i) frames.next();
}

/// A line of columns, and then their bytes.
void read_packed(std::string_view input) {
  Batch batch(parse_columns_ddl(take_line(input)));
  unpack(input, batch);
  check_layout(batch);
}

void read_place(std::string_view input) {
  binlog::Place::parse(LogPosition(input));
  postgres::parse_lsn(input);
  sqlserver::Point::parse(LogPosition(input));
}

void read_manifest(std::string_view input) { files::to_text(files::parse_manifest(input, "manifest")); }

}  // namespace

void fuzz_logs(std::string_view input) {
  dispatch(input, {{"pgoutput", read_pgoutput},
                   {"mysql", [](std::string_view log) { read_binlog(log, false); }},
                   {"mariadb", [](std::string_view log) { read_binlog(log, true); }},
                   {"json", read_binary_json},
                   {"frames", read_frames},
                   {"packed", read_packed},
                   {"place", read_place},
                   {"manifest", read_manifest}});
}

}  // namespace inlet::fuzz
