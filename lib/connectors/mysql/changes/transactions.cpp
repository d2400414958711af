#include "connectors/mysql/changes/transactions.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace inlet::mysql::binlog {
namespace {

struct SpooledHeader {
  uint32_t size;
  uint16_t flags;
  uint16_t type;
};

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// The server quotes it as the session's settings say.
std::string savepoint_name(std::string_view text) {
  return to_lower(replace_all(replace_all(text, "`", ""), "\"", ""));
}

}  // namespace

void Spool::add(const Event& event) {
  if (!file_) file_ = std::make_unique<ScratchFile>("a transaction");
  const SpooledHeader header = {static_cast<uint32_t>(event.body.size()), event.flags,
                                static_cast<uint16_t>(event.type)};
  file_->write({reinterpret_cast<const char*>(&header), sizeof header});
  file_->write(event.body);
}

void Spool::roll_back_to(const std::string& name) {
  // One that is set before a transaction's first change is not logged.
  const uint64_t from = savepoints_[name];
  if (from < size()) undone_[from] = size();
}

void Spool::replay(const std::function<void(const Event&)>& take) const {
  Buffer body;
  for (uint64_t at = 0; at < size();) {
    if (const auto undone = undone_.find(at); undone != undone_.end()) {
      at = undone->second;
      continue;
    }
    SpooledHeader header = {};
    file_->read(at, sizeof header, reinterpret_cast<char*>(&header));
    body.resize(header.size);
    file_->read(at + sizeof header, header.size, body.data());
    at += sizeof header + header.size;
    take({.type = static_cast<EventType>(header.type), .flags = header.flags, .body = body.view()});
  }
}

std::optional<Committed> Assembler::take(const Event& event) {
  switch (event.type) {
    case EventType::format:
      // A crash may have cut the last file's last transaction short.
      end(event);
      return std::nullopt;
    case EventType::mysql_gtid:
    case EventType::anonymous_gtid:
    case EventType::tagged_gtid:
    case EventType::mariadb_gtid: begin(parse_group_start(event)); return std::nullopt;
    case EventType::xid: return end(event);
    case EventType::xa_prepare: {
      const bool is_one_phase = Bytes(event.body).byte() != 0;
      if (is_one_phase) return end(event);
      prepared_[xid_] = end(event).events;
      return std::nullopt;
    }
    case EventType::payload: {
      std::optional<Committed> committed;
      expand_payload(event, [&](const Event& inner) {
        if (committed || inner.type == EventType::payload)
          throw_damaged("a compressed transaction holds another");
        committed = take(inner);
      });
      return committed;
    }
    default: break;
  }
  if (event.is_query()) return take_query(event);
  if (event.type == EventType::table_map || event.has_rows()) {
    take_rows(event);
  } else if (!event.is_ignorable()) {
    spool_.add(event);
    if (!start_.is_transaction || event.type == EventType::incident) return end(event);
  }
  return std::nullopt;
}

void Assembler::begin(const GroupStart& start) {
  if (!spool_.empty()) throw_damaged("a transaction has no end");
  is_open_ = true;
  start_ = start;
}

Committed Assembler::end(const Event& event) {
  is_open_ = false;
  tables_.clear();
  const GroupStart start = std::exchange(start_, {});
  return {std::exchange(spool_, {}), start.commit_micros.value_or(event.seconds * micros_per_second)};
}

/// The server spells these itself, always alike.
std::optional<Committed> Assembler::take_query(const Event& event) {
  std::string_view text = parse_query(event, expanded_).text;
  if (text == "COMMIT") return end(event);
  if (take_prefix(text, "XA ")) return take_xa(event, text);
  if (text == "BEGIN") {
    is_open_ = start_.is_transaction = true;
  } else if (text == "ROLLBACK" || start_.is_void) {
    // What a table without transactions keeps is logged by itself, as committed.
    end(event);
  } else if (take_prefix(text, "SAVEPOINT ")) {
    spool_.set_savepoint(savepoint_name(text));
  } else if (take_prefix(text, "ROLLBACK TO ")) {
    spool_.roll_back_to(savepoint_name(text));
  } else {
    spool_.add(event);
    if (!start_.is_transaction) return end(event);
  }
  return std::nullopt;
}

std::optional<Committed> Assembler::take_xa(const Event& event, std::string_view command) {
  const size_t space = command.find(' ');
  xid_ = command.substr(space + 1);
  const std::string_view verb = command.substr(0, space);
  if (verb != "COMMIT" && verb != "ROLLBACK") {
    is_open_ = start_.is_transaction = true;
    return std::nullopt;
  }
  Committed committed = end(event);
  auto prepared = prepared_.extract(xid_);
  if (verb == "ROLLBACK") return std::nullopt;
  if (prepared) {
    committed.events = std::move(prepared.mapped());
  } else {
    committed.prepared_earlier = xid_;
  }
  return committed;
}

void Assembler::take_rows(const Event& event) {
  if (!start_.is_transaction) throw_damaged("rows are outside a transaction");
  const uint64_t id = table_id_of(event);
  if (event.type == EventType::table_map) tables_[id] = is_wanted_(parse_mapped_name(event.body));
  const auto table = tables_.find(id);
  if (table != tables_.end()) {
    if (table->second) spool_.add(event);
  } else if (!parse_rows(event, expanded_).images.empty()) {
    throw_damaged("rows belong to no table");
  }
}

}  // namespace inlet::mysql::binlog
