#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/sqlserver/changes/delivery.h"
#include "connectors/sqlserver/text.h"

// The change tables are read themselves. Their functions lack `__$command_id`, without which an update that
// was logged as a delete and an insert has no sure order. So the range is checked here, before and after.
namespace inlet::sqlserver {
namespace {

enum class Operation : uint8_t { remove = 1, insert = 2, before_update = 3, after_update = 4 };

bool moves_rows(const std::string& command) {
  std::string words = " ";
  for (const char c : to_lower(command) + ' ') {
    const bool is_in_word = is_letter(c) || is_digit(c) || c == '_';
    if (is_in_word || words.back() != ' ') words += is_in_word ? c : ' ';
  }
  return words.find(" switch to ") != npos || words.find(" switch partition ") != npos ||
         words.find(" truncate table ") != npos;
}

class CaptureReader {
 public:
  CaptureReader(Connection& connection, const FollowedTable& table, const LogState& log, int64_t ticks_to_utc,
                Follower& follower, const CancelToken& cancel)
      : connection_(connection),
        table_(table),
        log_(log),
        ticks_to_utc_(ticks_to_utc),
        follower_(follower),
        cancel_(cancel),
        layout_(follower.mark().layout) {}

  void read() {
    const Lsn loaded = Point::parse(follower_.mark().position).lsn;
    const Lsn first = std::max(loaded + 1, parse_lsn(layout_["start"].text()));
    const Lsn last = log_.end.lsn;
    advance_layout(table_.describe(&covering(table_, first)));
    if (loaded > last) throw table_.gap("is in a database that was restored");
    if (first > last) return;
    check_alterations(first, last);
    const CaptureInstance& older = covering(table_, first);
    const CaptureInstance& newer = covering(table_, last);
    if (&older != &newer) read_range(older, first, newer.start - 1);
    read_range(newer, std::max(first, newer.start), last);
    const FollowedTable after = FollowedTable::fetch(connection_, table_.object.name, log_, cancel_);
    const auto is_older = [&](const CaptureInstance& one) {
      return one.change_table.table == older.change_table.table && one.start <= first;
    };
    if (std::ranges::none_of(after.instances, is_older)) throw lost_changes();
    if (layout_ != follower_.mark().layout) follower_.set_layout(layout_);
  }

 private:
  Error lost_changes() const {
    return table_.gap(
        "has had changes that were not yet loaded cleaned away, or dropped with their capture instance");
  }

  /// The newest instance that has every change from this one on.
  const CaptureInstance& covering(const FollowedTable& table, Lsn lsn) const {
    for (size_t i = table.instances.size(); i-- > 0;) {
      if (table.instances[i].start != 0 && table.instances[i].start <= lsn) return table.instances[i];
    }
    if (!table.is_captured) throw table.gap("no longer has change data capture");
    if (!table.instances.empty()) throw lost_changes();
    throw Error(
        ErrorKind::source,
        fmt::format("the user may no longer read the captured changes of {}", quote(table.object.name.table)),
        "grant it SELECT on the schema cdc");
  }

  void check_alterations(Lsn first, Lsn last) {
    const std::string query = fmt::format(
        "SELECT ddl_command FROM cdc.ddl_history WHERE source_object_id = {} AND ddl_lsn BETWEEN {} AND {}",
        table_.object.id, quote_lsn(first), quote_lsn(last));
    for (const TextRow& row : connection_.run(query, cancel_)) {
      if (moves_rows(row[0]))
        throw table_.gap("has had rows moved that are not captured, by " + quote(row[0]));
      follower_.findings().warn("the source's table was altered: " + quote(row[0]));
    }
  }

  /// The key that the user named, if any. Only an update of the primary key is logged as a delete and an
  /// insert.
  std::vector<size_t> watched_key(const Description& description) const {
    std::vector<size_t> key;
    for (const std::string& name : follower_.table().key)
      key.push_back(require_field(description.schema, name, "key column"));
    return key;
  }

  void advance_layout(const Description& description) {
    layout_ = table_.next_layout(layout_, description, log_, follower_.table().source.needed);
  }

  void take_columns(const Description& description) {
    advance_layout(description);
    for (const CatalogColumn& column : description.columns) {
      const auto is_it = [&](const Json& item) { return item.items()[0].as_int() == column.id; };
      if (std::ranges::any_of(follower_.mark().layout["columns"].items(), is_it)) continue;
      follower_.findings().warn(fmt::format(
          "column {} lacks the values that it was given before its capture began, until a refresh",
          quote(column.name)));
    }
  }

  /// A default that was added to existing rows is not in them, nor in the log, until the table is rebuilt.
  void warn_of_lost_defaults(const Description& description, const Delivery& change) {
    for (size_t i = 0; i < description.columns.size(); ++i) {
      const CatalogColumn& column = description.columns[i];
      if (column.is_nullable || !change.is_null(i)) continue;
      follower_.findings().warn(fmt::format(
          "column {} was captured as NULL in place of its default; rebuild the source's table, and refresh",
          quote(column.name)));
    }
  }

  void read_range(const CaptureInstance& instance, Lsn first, Lsn last) {
    const Description description = table_.describe(&instance);
    take_columns(description);
    const std::vector<size_t> key = watched_key(description);
    const std::string query = fmt::format(
        "SELECT {}, c.[__$operation], c.[__$start_lsn], m.tran_end_time FROM {} AS c"
        " LEFT JOIN cdc.lsn_time_mapping AS m ON m.start_lsn = c.[__$start_lsn] WHERE c.[__$start_lsn] "
        "BETWEEN {} AND {}{}"
        " ORDER BY c.[__$start_lsn], c.[__$command_id], c.[__$seqval], c.[__$operation]",
        description.list([](const CatalogColumn& column) { return "c." + quote_name(column.name); }),
        quote_table(instance.change_table), quote_lsn(first), quote_lsn(last),
        key.empty() ? " AND c.[__$operation] <> 3" : "");
    Delivery changes(connection_, query, description, follower_, cancel_);
    std::string lsn;
    LogPosition position;
    int64_t time_micros = 0;
    std::optional<std::string> old_key;
    while (changes.next()) {
      if (lsn != changes.extra(1).bytes) {
        lsn = changes.extra(1).bytes;
        position = Point{parse_lsn(to_hex(lsn))}.position();
        const Cell& time = changes.extra(2);
        time_micros = time.is_null ? now_micros()
                                   : (static_cast<int64_t>(time.number) + ticks_to_utc_) / ticks_per_micro;
      }
      const auto operation = static_cast<Operation>(changes.extra(0).number);
      ChangeKind kind = operation == Operation::insert         ? ChangeKind::insert
                        : operation == Operation::after_update ? ChangeKind::update
                                                               : ChangeKind::remove;
      if (kind != ChangeKind::remove) warn_of_lost_defaults(description, changes);
      if (kind == ChangeKind::update && old_key == changes.fingerprint(key)) {
        changes.take_back();
      } else if (kind == ChangeKind::update && old_key) {
        kind = ChangeKind::rekey;
      }
      old_key =
          operation == Operation::before_update ? std::optional(changes.fingerprint(key)) : std::nullopt;
      changes.add(kind, position, time_micros);
    }
    if (!lsn.empty()) table_.warn_of_uncaptured(description, follower_.findings());
  }

  Connection& connection_;
  const FollowedTable& table_;
  const LogState& log_;
  int64_t ticks_to_utc_;
  Follower& follower_;
  const CancelToken& cancel_;
  Json layout_;
};

}  // namespace

void read_captured(Connection& connection, const FollowedTable& table, const LogState& log,
                   int64_t ticks_to_utc, Follower& follower, const CancelToken& cancel) {
  CaptureReader(connection, table, log, ticks_to_utc, follower, cancel).read();
}

}  // namespace inlet::sqlserver
