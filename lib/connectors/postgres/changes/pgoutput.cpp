#include "connectors/postgres/changes/pgoutput.h"

#include "base/text.h"
#include "base/time.h"
#include "connectors/postgres/codec.h"

namespace inlet::postgres {
namespace {

class LogCursor {
 public:
  explicit LogCursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      fail();
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  char byte() { return take(1)[0]; }
  template <class T>
  T number() {
    return load_big_endian<T>(take(sizeof(T)).data());
  }
  std::string_view name() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }
  /// A count of items that take a byte each at least.
  template <class T>
  size_t count() {
    const size_t items = number<T>();
    if (items > rest_.size()) fail();
    return items;
  }

  void skip_rest() { rest_ = {}; }
  void require_end() const {
    if (!rest_.empty()) fail();
  }
  [[noreturn]] [[gnu::noinline]] static void fail() { throw malformed_data(); }

 private:
  std::string_view rest_;
};

void parse_tuple(LogCursor& in, Tuple& tuple) {
  tuple.resize(in.count<uint16_t>());
  for (TupleValue& value : tuple) {
    value = {static_cast<TupleValue::Form>(in.byte())};
    if (value.is_present()) {
      value.bytes = in.take(in.number<uint32_t>());
    } else if (value.form != TupleValue::Form::null && value.form != TupleValue::Form::unchanged) {
      LogCursor::fail();
    }
  }
}

void parse_row_change(LogCursor& in, LogMessage::Kind kind, LogMessage& message) {
  message.kind = kind;
  message.table = in.number<uint32_t>();
  char tag = in.byte();
  message.has_old_row = kind != LogMessage::Kind::insert && (tag == 'K' || tag == 'O');
  if (message.has_old_row) {
    parse_tuple(in, message.old_row);
    if (kind == LogMessage::Kind::remove) return;
    tag = in.byte();
  }
  if (tag != 'N' || kind == LogMessage::Kind::remove) LogCursor::fail();
  parse_tuple(in, message.new_row);
}

void parse_logged_relation(LogCursor& in, LogMessage& message) {
  message.kind = LogMessage::Kind::relation;
  message.table = in.number<uint32_t>();
  in.name();  // schema
  in.name();  // table
  in.byte();  // replica identity
  message.columns.resize(in.count<uint16_t>());
  for (LoggedColumn& column : message.columns) {
    column.identifies = (in.byte() & 1) != 0;
    column.name = in.name();
    column.type = in.number<uint32_t>();
    column.modifier = in.number<int32_t>();
  }
}

void parse_plugin_message(LogCursor& in, LogMessage& message) {
  using enum LogMessage::Kind;
  switch (in.byte()) {
    case 'I': return parse_row_change(in, insert, message);
    case 'U': return parse_row_change(in, update, message);
    case 'D': return parse_row_change(in, remove, message);
    case 'R': return parse_logged_relation(in, message);
    case 'B':
      message.kind = begin;
      message.lsn = in.number<uint64_t>();
      message.time = in.number<int64_t>();
      message.transaction = in.number<uint32_t>();
      return;
    case 'C':
      message.kind = commit;
      in.take(9);  // flags, and where it starts
      message.lsn = in.number<uint64_t>();
      message.time = in.number<int64_t>();
      return;
    case 'T':
      message.kind = truncate;
      message.truncated.resize(in.count<uint32_t>());
      in.byte();  // CASCADE and RESTART IDENTITY
      for (Oid& table : message.truncated) table = in.number<uint32_t>();
      return;
    case 'O':  // origin
    case 'Y':  // type
      message.kind = other;
      return in.skip_rest();
    default: LogCursor::fail();
  }
}

}  // namespace

std::string format_lsn(Lsn lsn) {
  std::string text(17, '/');
  for (size_t digit = 0; digit < 16; ++digit)
    text[digit + digit / 8] = "0123456789ABCDEF"[lsn >> (60 - 4 * digit) & 15];
  return text;
}

Lsn parse_lsn(std::string_view text) {
  const size_t slash = text.find('/');
  const auto high = whole_number<uint32_t>(text.substr(0, slash), 16);
  const auto low = whole_number<uint32_t>(text.substr(slash + 1), 16);
  if (slash == npos || !high || !low) {
    throw Error(ErrorKind::gap, fmt::format("{} is no position in PostgreSQL's log", quote(text)),
                "refresh the table");
  }
  return Lsn{*high} << 32 | *low;
}

void parse_log_message(std::string_view bytes, LogMessage& message) {
  LogCursor in(bytes);
  const char tag = in.byte();
  if (tag == 'w') {
    in.take(24);  // two positions and the server's clock
    parse_plugin_message(in, message);
  } else if (tag == 'k') {
    message.kind = LogMessage::Kind::keepalive;
    message.lsn = in.number<uint64_t>();
    in.take(8);  // the server's clock
    message.wants_reply = in.byte() != 0;
  } else {
    LogCursor::fail();
  }
  in.require_end();
}

std::string status_update(Lsn received, Lsn confirmed, bool wants_reply) {
  Buffer out;
  out.push('r');
  const auto clock = static_cast<uint64_t>(now_micros() - epoch_days * micros_per_day);
  for (const uint64_t field : {received, confirmed, confirmed, clock}) out.push(__builtin_bswap64(field));
  out.push(wants_reply);
  return std::string(out.view());
}

}  // namespace inlet::postgres
