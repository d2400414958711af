#include <algorithm>

#include "connectors/mysql/changes/reader.h"
#include "connectors/mysql/changes/tables.h"
#include "connectors/mysql/connector.h"

namespace inlet {
namespace mysql::binlog {
namespace {

/// The server keeps its log for a set time whoever reads it, so there is nothing to create, hold or release.
class BinlogStream final : public ChangeStream {
 public:
  BinlogStream(const Endpoint& database, const CancelToken& cancel)
      : database_(database), cancel_(cancel), log_(database, cancel), reader_(log_) {}

  std::vector<Obstacle> check(std::span<const CapturedTable> tables) override {
    return fetch_obstacles(log_, tables);
  }

  void attach(std::span<const CapturedTable> /*tables*/) override {}
  void detach(const CapturedTable& /*table*/) override {}
  void release() override {}
  void acknowledge(const LogPosition& /*position*/) override {}

  std::unique_ptr<TableSnapshot> open_snapshot(const CapturedTable& table) override {
    return open_table_snapshot(table.source, cancel_);
  }

  LogPosition fetch_end() override {
    Log log(database_, cancel_);
    return log.fetch_place(log.fetch_last_file()).position();
  }

  LogPosition read(std::span<Follower* const> followers, const ReadLimits& limits) override {
    return reader_.read(followers, limits);
  }

  Json fetch_status(const CapturedTable& /*table*/, const TableMark& mark) override {
    const std::vector<LogFile> files = log_.fetch_files();
    const Place place = Place::parse(mark.position).value_or(Place());
    uint64_t retained = 0, from_marks_file = 0;
    for (const LogFile& file : files) {
      retained += file.size;
      if (file.number >= place.file) from_marks_file += file.size;
    }
    Json status = Json::object({{"retained_bytes", retained}});
    const LogFile* file = find_file(files, place.file);
    if (file == nullptr || file->size < place.offset || log_.fetch_place(*file).created != place.created)
      return status;
    status.set("lag_bytes", from_marks_file - place.offset);
    status.set("lag_seconds", fetch_lag_seconds(*file, place));
    return status;
  }

 private:
  /// The age of the first transaction after a place, by the server's clock.
  int64_t fetch_lag_seconds(const LogFile& file, const Place& place) {
    const LogFile last = log_.fetch_last_file();
    Dump dump(log_.address(), file, place.offset, true, cancel_);
    while (dump.place().is_before({last.number, last.size})) {
      const Event event = dump.next();
      if (event.is_ignorable()) continue;
      return std::max<int64_t>(log_.query("SELECT UNIX_TIMESTAMP()").integer(0, 0) - event.seconds, 0);
    }
    return 0;
  }

  Endpoint database_;
  const CancelToken& cancel_;
  Log log_;
  LogReader reader_;
};

}  // namespace
}  // namespace mysql::binlog

std::unique_ptr<ChangeStream> open_mysql_stream(const Endpoint& database, const StreamName& name,
                                                const CancelToken& cancel) {
  if (!name.slot.empty() || !name.publication.empty()) {
    throw Error(ErrorKind::config, "MySQL has no replication slots or publications", "leave their names out");
  }
  return std::make_unique<mysql::binlog::BinlogStream>(database, cancel);
}

}  // namespace inlet
