#include "connectors/mysql/changes/reader.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/mysql/changes/tables.h"
#include "connectors/mysql/errors.h"

namespace inlet::mysql::binlog {
namespace {

Error unreadable_event(const Event& event) {
  if (event.type == EventType::incident)
    return gap_error("the server noted in its binary log that changes are missing from it");
  return {ErrorKind::unsupported,
          fmt::format(
              "the binary log has an event of type {}, which inlet does not know and which may change rows",
              static_cast<int>(event.type)),
          "turn off the server's setting that writes it, then load the table again with `inlet refresh`"};
}

bool blames_log(const Error& error) {
  return error.code() == code::unreadable_log || error.kind() == ErrorKind::data;
}

Error missing_log_file() {
  return Error(ErrorKind::source, "one of its files is gone").with_code(std::string(code::unreadable_log));
}

}  // namespace

LogPosition LogReader::read(std::span<Follower* const> followers, const ReadLimits& limits) {
  deliveries_.clear();
  by_table_.clear();
  files_.reset();
  created_.clear();
  changes_ = 0;
  server_ = log_.connection().server();
  const LogFile last = log_.fetch_last_file();
  const Place end = {last.number, last.size};
  // The log has been reset.
  if (end.is_before(reached_)) dump_.reset();
  for (Follower* follower : followers) enrol(*follower);

  while (const std::optional<Place> start = lowest_mark()) {
    const bool has_all_tables =
        std::ranges::all_of(by_table_, [&](const auto& entry) { return assembled_.contains(entry.first); });
    if (!has_all_tables || start->is_before(reached_) || !start->is_in_file_of(reached_)) dump_.reset();
    try {
      return follow(*start, end, limits).position();
    } catch (const Error& error) {
      dump_.reset();
      if (!blames_log(error)) throw;
      if (can_read_on()) throw error.as_retryable();
      const Place past = {reached_.file, reached_.offset + 1};
      stop_before(past, gap_error(fmt::format("the binary log cannot be read on: {}", error.message())));
    }
  }
  return limits.until ? *limits.until : log_.fetch_place(last).position();
}

void LogReader::enrol(Follower& follower) {
  try {
    const TableMark& mark = follower.mark();
    const std::optional<Place> place = Place::parse(mark.position);
    if (!place || mark.layout.is_null())
      throw gap_error(fmt::format("{} is no position in a binary log", quote(mark.position)));
    Layout layout = Layout::from_json(mark.layout);
    if (layout.server != server_.id)
      throw gap_error(fmt::format("the position is in the log of {}, and this server is {}",
                                  quote(layout.server), quote(server_.id)));
    check_mark(*place);
    const std::string key = key_of(layout.database, layout.table);
    if (warned_.insert(key).second) warn_of_cascades(log_, layout, follower.findings());
    by_table_[key].push_back(&deliveries_.emplace_back(follower, std::move(layout), *place, log_));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::gap) throw;
    follower.stop(error);
  }
}

void LogReader::check_mark(const Place& mark) {
  if (dump_ && mark.is_in_file_of(reached_) && mark.offset == reached_.offset) return;
  const LogFile* file = find_file(files(), mark.file);
  if (file == nullptr && !files().empty() && mark.file < files().front().number) {
    throw gap_error(fmt::format("the binary log was purged up to {}, with changes that were not yet read",
                                quote(files().front().name)),
                    "keep the log for longer with binlog_expire_logs_seconds");
  }
  if (file != nullptr && !created_.contains(mark.file)) created_[mark.file] = log_.fetch_place(*file).created;
  if (file == nullptr || file->size < mark.offset || created_[mark.file] != mark.created)
    throw gap_error(
        "the binary log is not the one that was read before: it was reset, or the server was restored or "
        "replaced");
}

const std::vector<LogFile>& LogReader::files() {
  if (!files_) files_ = log_.fetch_files();
  return *files_;
}

std::string LogReader::key_of(std::string_view database, std::string_view table) const {
  std::string key = std::string(database) + '\0';
  key += table;
  return server_.ignores_case ? to_lower(key) : key;
}

Assembler LogReader::make_assembler() {
  return Assembler(
      [this](const MappedName& name) { return by_table_.contains(key_of(name.database, name.table)); });
}

std::optional<Place> LogReader::lowest_mark() const {
  std::optional<Place> lowest;
  for (const Delivery& delivery : deliveries_) {
    if (!delivery.is_stopped() && (!lowest || delivery.mark().is_before(*lowest))) lowest = delivery.mark();
  }
  return lowest;
}

Place LogReader::follow(const Place& start, const Place& end, const ReadLimits& limits) {
  const Place goal = limits.until ? Place::parse(*limits.until).value_or(end) : end;
  if (limits.until && !start.is_before(goal)) return start;
  if (!dump_) {
    reached_ = start;
    const LogFile* file = find_file(files(), start.file);
    if (file == nullptr) throw missing_log_file();
    dump_.emplace(log_.address(), *file, start.offset, true, log_.cancel());
    assembler_ = make_assembler();
  }
  assembled_.clear();
  for (const auto& [key, deliveries] : by_table_) assembled_.insert(key);

  double deadline = steady_seconds() + limits.wait_seconds;
  const auto is_done = [&] {
    if (limits.rows_max > 0 && changes_ >= limits.rows_max) return true;
    if (limits.until) return !reached_.is_before(goal);
    return (changes_ > 0 || !reached_.is_before(goal)) && steady_seconds() >= deadline;
  };
  while (!assembler_->is_between_transactions() || !is_done()) {
    const bool was_idle = changes_ == 0;
    take(dump_->next());
    if (was_idle && changes_ > 0) deadline = steady_seconds() + limits.gather_seconds;
  }
  for (Delivery& delivery : deliveries_) delivery.flush();
  return reached_;
}

/// A fault may have been the connection's, or that of a server that is shutting down.
bool LogReader::can_read_on() {
  files_.reset();
  const LogFile* file = find_file(files(), reached_.file);
  if (file == nullptr) return false;
  try {
    Dump again(log_.address(), *file, reached_.offset, true, log_.cancel());
    if (!again.place().is_in_file_of(reached_)) return false;
    Assembler assembler = make_assembler();
    while (!assembler.is_between_transactions() || !reached_.is_before(again.place())) {
      const Event event = again.next();
      if (event.is_heartbeat()) break;
      assembler.take(event);
    }
    return again.place().file <= reached_.file + 1;
  } catch (const Error& error) {
    if (!blames_log(error)) throw;
    return false;
  }
}

void LogReader::take(const Event& event) {
  const Place& place = dump_->place();
  // The server would go on in whatever file its index lists next.
  if (event.type == EventType::format && place.file != reached_.file + 1) throw missing_log_file();
  std::optional<Committed> transaction = assembler_->take(event);
  if (transaction && !transaction->prepared_earlier.empty()) {
    if (std::optional<Spool> events = fetch_prepared(transaction->prepared_earlier)) {
      transaction->events = std::move(*events);
    } else {
      stop_before(place, gap_error("an XA transaction was committed, and the log no longer holds its rows"));
    }
  }
  if (transaction && !transaction->events.empty()) deliver(*transaction);
  if (assembler_->is_between_transactions()) reached_ = place;
}

void LogReader::deliver(const Committed& transaction) {
  const Place& place = dump_->place();
  const Stamp stamp = {place.position(), transaction.micros};
  std::map<uint64_t, const std::vector<Delivery*>*> by_id;
  transaction.events.replay([&](const Event& event) {
    log_.cancel().check();
    if (event.is_query()) return deliver_statement(event, stamp);
    const bool is_map = event.type == EventType::table_map;
    if (!is_map && !event.has_rows()) return stop_before(place, unreadable_event(event));
    const std::vector<Delivery*>*& deliveries = by_id[table_id_of(event)];
    const MappedName name = is_map ? parse_mapped_name(event.body) : MappedName();
    if (is_map) {
      // A prepared transaction may have rows of a table that has left since.
      const auto followed = by_table_.find(key_of(name.database, name.table));
      deliveries = followed == by_table_.end() ? nullptr : &followed->second;
    }
    if (deliveries == nullptr) return;
    for (Delivery* delivery : *deliveries) {
      if (!delivery->wants(place)) continue;
      if (is_map) {
        delivery->take_map(name.description);
      } else {
        changes_ += delivery->take_rows(event, stamp);
      }
    }
  });
}

void LogReader::deliver_statement(const Event& event, const Stamp& stamp) {
  const Query query = parse_query(event, expanded_);
  const std::string_view text =
      query.collation == 0 ? query.text : log_.fetch_charset(query.collation).to_utf8(query.text);
  Statement statement(text, query.sql_mode, server_.is_mariadb);
  statement.database = query.database;
  statement.ignores_case = server_.ignores_case;
  statement.is_doubtful = query.has_failed || event.uses_temporary_table();
  for (Delivery& delivery : deliveries_) {
    if (delivery.wants(dump_->place()) && delivery.take_statement(statement, stamp)) ++changes_;
  }
}

/// An XA transaction's rows are logged when it is prepared, which may be before where the read began.
std::optional<Spool> LogReader::fetch_prepared(const std::string& xid) {
  const std::vector<LogFile> all = log_.fetch_files();
  for (uint64_t number = reached_.file; const LogFile* file = find_file(all, number); --number) {
    Dump earlier(log_.address(), *file, Dump::first_offset, false, log_.cancel());
    Assembler assembler = make_assembler();
    while (earlier.place().file == number && earlier.place().is_before(reached_))
      assembler.take(earlier.next());
    auto found = assembler.prepared().extract(xid);
    // Others that were open then will be wanted soon.
    if (number == reached_.file) assembler_->prepared().merge(assembler.prepared());
    if (found) return std::move(found.mapped());
  }
  return std::nullopt;
}

void LogReader::stop_before(const Place& place, const Error& error) {
  for (Delivery& delivery : deliveries_) {
    if (delivery.wants(place)) delivery.stop(error);
  }
}

}  // namespace inlet::mysql::binlog
