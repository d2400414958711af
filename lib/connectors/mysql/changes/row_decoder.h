#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/mysql/changes/charset.h"
#include "connectors/mysql/changes/events.h"
#include "connectors/mysql/changes/layout.h"
#include "connectors/mysql/changes/table_map.h"
#include "task/change_stream.h"

namespace inlet::mysql::binlog {

/// What a transaction's changes are marked with.
struct Stamp {
  LogPosition position;
  int64_t micros = 0;
};

/// Turns the row events of one table, as one table map describes it, into a batch of changes.
class ChangeDecoder {
 public:
  /// `key` names the columns that tell rows apart. Throws a gap error unless the map agrees with the layout.
  ChangeDecoder(TableMap map, const Layout& layout, const std::vector<std::string>& key,
                const FindCharset& find_charset, Findings& findings);

  /// The batch has the layout's columns, and then change_field::schema.
  void append(const Rows& rows, const Stamp& stamp, Batch& batch);

 private:
  /// MariaDB logs some types as bytes that it shows as text.
  enum class Shown : uint8_t { plainly, as_uuid, as_address, with_zeros };
  enum class Outcome : uint8_t { exact, impossible_date, not_text };

  /// How one of the layout's columns is read.
  struct Reading {
    size_t cell = 0;
    Shown shown = Shown::plainly;
    /// Null for bytes.
    Charset* charset = nullptr;
    bool is_key = false;
  };
  /// One row's values in the log's order. A NULL has no address.
  struct Image {
    std::vector<std::string_view> cells;
    /// The edits that stand for a JSON cell, which is then the document before them.
    std::vector<std::string_view> edits;
  };

  void match(size_t cell, const Layout& layout, const FindCharset& find_charset);
  void require_columns(std::string_view present) const;
  void take_image(Bytes& in, std::string_view present, Image& image) const;
  void take_edited_image(Bytes& in, std::string_view present);
  bool changes_key() const;
  bool append_row(const Image& image, ChangeKind kind, const Stamp& stamp, Batch& batch);
  Outcome append_cell(const Reading& reading, const Image& image, Column& column);
  Outcome append_string(const Reading& reading, std::string_view bytes, Column& column);
  void reject(const Image& image, size_t column);

  std::vector<LoggedColumn> logged_;
  Schema schema_;
  std::vector<Reading> readings_;
  std::vector<size_t> key_;
  Findings& findings_;
  Image before_;
  Image after_;
  std::vector<uint32_t> impossible_;
  std::string text_;
  Buffer expanded_;
};

}  // namespace inlet::mysql::binlog
