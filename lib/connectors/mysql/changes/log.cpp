#include "connectors/mysql/changes/log.h"

#include <algorithm>
#include <random>

#include "base/text.h"
#include "connectors/mysql/errors.h"

namespace inlet::mysql::binlog {
namespace {

uint64_t number_in(std::string_view text) { return std::strtoull(std::string(text).c_str(), nullptr, 10); }

/// A server drops a reader when another comes with the same id, so each takes its own, above those that
/// people choose.
uint32_t fresh_server_id() { return std::random_device()() | uint32_t{1} << 31; }

}  // namespace

std::optional<Place> Place::parse(const LogPosition& position) {
  const std::vector<std::string_view> parts = split(position, ':');
  if (parts.size() != 3) return std::nullopt;
  const Place place = {number_in(parts[0]), number_in(parts[1]), static_cast<uint32_t>(number_in(parts[2]))};
  return place.position() == position ? std::optional(place) : std::nullopt;
}

LogPosition Place::position() const { return fmt::format("{:010}:{:013}:{:010}", file, offset, created); }

LogFile::LogFile(std::string file_name, uint64_t file_size)
    : name(std::move(file_name)), number(number_in(name.substr(name.rfind('.') + 1))), size(file_size) {}

const LogFile* find_file(const std::vector<LogFile>& files, uint64_t number) {
  const auto found = std::ranges::find(files, number, &LogFile::number);
  return found == files.end() ? nullptr : &*found;
}

Dump::Dump(const Address& address, const LogFile& file, uint64_t offset, bool waits,
           const CancelToken& cancel)
    : cancel_(cancel), connection_(address, ErrorKind::source, cancel) {
  // Naming a checksum says that we know of them; events keep those of their files. The capability makes
  // MariaDB send its own events as they are.
  connection_.run(fmt::format("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',"
                              " @master_heartbeat_period = {0}, @source_heartbeat_period = {0},"
                              " @mariadb_slave_capability = 4",
                              CancelToken::poll_ms * 1'000'000),
                  cancel);
  // A request has 32 bits for the offset, which one huge transaction can pass.
  announced_ = {file.number, offset > UINT32_MAX ? first_offset : offset};
  Buffer request;
  request.push(static_cast<uint32_t>(announced_.offset));
  request.push<uint16_t>(waits ? 0 : 1);
  request.push<uint32_t>(waits ? fresh_server_id() : 0);
  request.append(file.name);
  connection_.start_dump(request.view(), cancel);
  while (place_.offset < offset && place_.file <= file.number) next();
}

Event Dump::next() {
  cancel_.check();
  const std::string_view bytes = connection_.read_event(cancel_);
  if (bytes.empty()) throw error_of(2013, "the server stopped sending its binary log", ErrorKind::source);
  const Event event = parse_event(bytes, has_checksums_);
  if (event.type == EventType::format) {
    has_checksums_ = announces_checksums(event);
    place_ = {announced_.file, std::max<uint64_t>(announced_.offset, event.end), event.seconds};
  } else if (event.type == EventType::rotate && event.is_artificial()) {
    Bytes in(event.body);
    const uint64_t offset = in.little(8);
    announced_ = {LogFile(std::string(in.rest()), 0).number, offset};
  } else if (!event.is_artificial() && !event.is_heartbeat()) {
    // The header has only the low half of the offset.
    place_.offset += event.end == 0 ? event.size : event.end - static_cast<uint32_t>(place_.offset);
  }
  return event;
}

Log::Log(const Endpoint& database, const CancelToken& cancel)
    : address_(parse_address(database.location)),
      account_(Connection::account_of(database, ErrorKind::source)),
      cancel_(cancel) {}

Connection& Log::connection() {
  if (connection_ && (!connection_->is_idle() || !connection_->resume(cancel_))) connection_.reset();
  // It serves many tasks, so it is no task's.
  if (!connection_) connection_ = std::static_pointer_cast<Connection>(sql::borrow(account_, 0, cancel_));
  return *connection_;
}

std::string_view Log::end_query() {
  const Connection::Server& server = connection().server();
  return server.is_mariadb || server.version < 80200 ? "SHOW MASTER STATUS" : "SHOW BINARY LOG STATUS";
}

LogFile Log::fetch_last_file() {
  const Result end = query(end_query());
  if (end.rows.empty()) throw gap_error("the server keeps no binary log", "restart it with log_bin");
  return {end.text(0, 0), static_cast<uint64_t>(end.integer(0, 1))};
}

std::vector<LogFile> Log::fetch_files() {
  std::vector<LogFile> files;
  try {
    const Result listed = query("SHOW BINARY LOGS");
    for (size_t row = 0; row < listed.rows.size(); ++row)
      files.emplace_back(listed.text(row, 0), listed.integer(row, 1));
  } catch (const Error& error) {
    if (error.code() != code::no_log) throw;
  }
  return files;
}

Place Log::fetch_place(const LogFile& file) const {
  return {file.number, file.size, Dump(address_, file, Dump::first_offset, false, cancel_).place().created};
}

Charset& Log::fetch_charset(uint32_t collation) {
  if (const auto known = charsets_.find(collation); known != charsets_.end()) return known->second;
  // Newer collations of MariaDB have a number for each character set.
  const bool is_by_set = connection().server().is_mariadb && connection().server().version >= 101000;
  const Result found = query(fmt::format(
      "SELECT CHARACTER_SET_NAME, MAXLEN FROM information_schema.{} JOIN information_schema.CHARACTER_SETS"
      " USING (CHARACTER_SET_NAME) WHERE ID = {}",
      is_by_set ? "COLLATION_CHARACTER_SET_APPLICABILITY" : "COLLATIONS", collation));
  if (found.rows.empty())
    throw gap_error(fmt::format("the server no longer has collation number {}", collation));
  const std::string name = found.text(0, 0);
  const auto ask = [this, name](const std::vector<std::string_view>& characters) {
    return fetch_characters(name, characters);
  };
  return charsets_.try_emplace(collation, name, found.integer(0, 1), ask).first->second;
}

std::vector<std::string> Log::fetch_characters(const std::string& charset,
                                               const std::vector<std::string_view>& characters) {
  std::vector<std::string> texts;
  texts.reserve(characters.size());
  for (const std::string_view character : characters)
    texts.push_back(fmt::format("CONVERT(CONVERT(X'{}' USING {}) USING utf8mb4) c", to_hex(character),
                                quote_name(charset)));
  const Result converted = query("SELECT " + join(texts, ", "));
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i] = converted.text(0, i);
    if (texts[i].empty()) texts[i] = "?";
  }
  return texts;
}

}  // namespace inlet::mysql::binlog
