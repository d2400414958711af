#include "connectors/mysql/loader.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"

namespace inlet::mysql {
namespace {

/// A longer statement falls out of the server's caches as it is parsed.
constexpr size_t statement_bytes_target = 256 << 10;

/// For a session whose sql_mode has backslash escapes.
void append_quoted(std::string& out, std::string_view bytes) {
  out += '\'';
  size_t copied = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (c != '\'' && c != '\\' && c != '\0') continue;
    out.append(bytes.substr(copied, at - copied)).append({'\\', c == '\0' ? '0' : c});
    copied = at + 1;
  }
  out.append(bytes.substr(copied)).push_back('\'');
}

/// With an exponent, so that the server reads a double. A float is one exactly, and so is rounded only once.
void append_double(std::string& out, double value) {
  char text[32];
  out.append(text, std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr);
}

void append_value(std::string& out, const Column& column, size_t row) {
  switch (column.type().id) {
    case TypeId::binary: out += "_binary"; [[fallthrough]];
    case TypeId::string: append_quoted(out, column.bytes(row)); break;
    case TypeId::float32: append_double(out, column.value<float>(row)); break;
    case TypeId::float64: append_double(out, column.value<double>(row)); break;
    case TypeId::date:
      out += '\'';
      append_date(out, column.value<int32_t>(row));
      out += '\'';
      break;
    case TypeId::timestamp:
    case TypeId::timestamp_ntz:
      out += '\'';
      append_timestamp(out, column.value<int64_t>(row));
      out += '\'';
      break;
    default: append_decimal(out, column.integer(row), column.type().scale);
  }
}

class Inserter : public sql::TableLoader {
 public:
  Inserter(Connection& connection, std::string head, const CancelToken& cancel)
      : connection_(connection),
        cancel_(cancel),
        head_bytes_(head.size()),
        // A packet has a byte for its command too.
        bytes_max_(connection.server().packet_bytes_max - 2),
        statement_(std::move(head)) {}

  void write(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows(); ++row) {
      const size_t start = statement_.size();
      append_row(batch, row);
      if (statement_.size() > bytes_max_) make_room(start);
      ++rows_;
      if (statement_.size() >= statement_bytes_target) send(statement_.size());
    }
  }

  void finish() override {
    send(statement_.size());
    await();
  }

 private:
  /// Each row ends in a comma, which the last one loses when it is sent.
  void append_row(const Batch& batch, size_t row) {
    statement_ += '(';
    for (const Column& column : batch.columns) {
      if (column.is_null(row)) {
        statement_ += "NULL";
      } else {
        append_value(statement_, column, row);
      }
      statement_ += ',';
    }
    statement_.back() = ')';
    statement_ += ',';
  }

  /// Sends the rows before the one at `start`.
  void make_room(size_t start) {
    send(start);
    if (statement_.size() <= bytes_max_) return;
    throw Error(ErrorKind::destination,
                fmt::format("a row takes {} bytes, and the server's max_allowed_packet is {}",
                            statement_.size(), connection_.server().packet_bytes_max),
                "raise it with SET GLOBAL max_allowed_packet");
  }

  void send(size_t end) {
    if (rows_ == 0) return;
    await();
    connection_.send(std::string_view(statement_).substr(0, end - 1), cancel_);
    statement_.erase(head_bytes_, end - head_bytes_);
    rows_sent_ = std::exchange(rows_, 0);
  }

  void await() {
    if (rows_sent_ == 0) return;
    connection_.receive(cancel_);
    const uint64_t stored = connection_.affected_rows();
    refuse_warnings(connection_, cancel_);
    if (stored != rows_sent_) {
      throw Error(ErrorKind::destination,
                  fmt::format("MySQL stored {} of {}", stored, count_of(rows_sent_, "row")),
                  "check the table's triggers");
    }
    rows_sent_ = 0;
  }

  Connection& connection_;
  const CancelToken& cancel_;
  size_t head_bytes_;
  size_t bytes_max_;
  std::string statement_;
  /// In the statement, and in the one that the server is working on.
  uint64_t rows_ = 0;
  uint64_t rows_sent_ = 0;
};

}  // namespace

void refuse_warnings(Connection& connection, const CancelToken& cancel) {
  if (connection.warnings() == 0) return;
  const Result warnings = connection.run("SHOW WARNINGS", cancel).at(0);
  for (size_t row = 0; row < warnings.rows.size(); ++row) {
    // This one is about replication, and not about the rows.
    const std::string code = warnings.text(row, "Code");
    if (code == "1592") continue;
    throw Error(ErrorKind::destination,
                fmt::format("MySQL warns: {} (warning {})", warnings.text(row, "Message"), code),
                "correct the value, or widen the column")
        .with_code(code);
  }
}

std::unique_ptr<sql::TableLoader> make_loader(Connection& connection, const std::string& insert_into,
                                              const CancelToken& cancel) {
  return std::make_unique<Inserter>(connection, insert_into + " VALUES ", cancel);
}

}  // namespace inlet::mysql
