#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/mysql/changes/log.h"
#include "connectors/mysql/changes/row_decoder.h"
#include "connectors/mysql/changes/statement.h"

namespace inlet::mysql::binlog {

/// Brings one table's changes to its follower during one read. A fault of the table's own stops the follower,
/// after which every call does nothing.
class Delivery {
 public:
  /// The follower and the log outlive it.
  Delivery(Follower& follower, Layout layout, const Place& mark, Log& log);

  const Layout& layout() const { return layout_; }
  const Place& mark() const { return mark_; }
  Findings& findings() const { return follower_.findings(); }
  bool is_stopped() const { return is_stopped_; }
  bool wants(const Place& end) const { return !is_stopped_ && mark_.is_before(end); }

  void take_map(std::string_view description);
  /// Gives the number of changes.
  size_t take_rows(const Event& event, const Stamp& stamp);
  /// Says whether it changed the table.
  bool take_statement(const Statement& statement, const Stamp& stamp);
  void flush();
  void stop(const Error& error);

 private:
  template <class Step>
  void attempt(const Step& step);
  const std::vector<std::string>& key() const;
  void check_key(const TableMap& map) const;
  void announce_columns();

  Follower& follower_;
  Layout layout_;
  Place mark_;
  Log& log_;
  Connection::Server server_;
  bool is_stopped_ = false;
  /// What the decoder was made from. It is repeated before every statement's rows.
  std::string description_;
  std::optional<ChangeDecoder> decoder_;
  /// Without columns until the follower has been told them.
  Batch batch_;
  Buffer expanded_;
};

}  // namespace inlet::mysql::binlog
