#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/json.h"

namespace inlet::capture {

/// The tables that a stream feeds, and since when each has been behind. Every table keeps a copy with its
/// position, so that a run which names only some of them knows that there are others.
class Roster {
 public:
  /// What a task is called in a roster.
  static std::string seat_of(const std::string& task_id) { return task_id.substr(0, seat_size); }

  Roster() = default;
  explicit Roster(const Json& json);
  Json to_json() const;

  /// For each seat, when it fell behind. 0 if it keeps up.
  const std::map<std::string, int64_t>& behind_since() const { return behind_since_; }
  /// Those that have not been given up.
  size_t count_awaited() const;

  void enrol(const std::string& seat);
  /// One that is behind already keeps its time.
  void set_behind(const std::string& seat, bool is_behind);
  /// The stream is never again to wait for the seat, unless it catches up.
  void give_up(const std::string& seat);

  /// Takes the other's seats. Of two opinions on a seat, the later counts.
  void merge(const Roster& other);

  /// Whether two results of to_json say the same.
  static bool agree(const Json& a, const Json& b) { return a["groups"] == b["groups"]; }

 private:
  static constexpr size_t seat_size = 10;
  static constexpr int64_t long_ago_micros = 1;

  void put(const std::string& seat, int64_t since_micros, int64_t noted_micros);

  std::map<std::string, int64_t> behind_since_;
  std::map<std::string, int64_t> noted_micros_;
};

}  // namespace inlet::capture
