#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>
#include <tuple>

#include "delta/merge/changes.h"
#include "delta/merge/key_table.h"

// A key's stored rows and changes are events on one line, and each version ends where the next event starts.
// connectors/sql/versions.cpp has the same rules in SQL.
namespace inlet::delta {
namespace {

struct KeyEvent {
  /// Those of one start come in this order.
  enum Kind : uint8_t { stored_end, ended_row, current_row, change };

  bool is_version() const { return kind != stored_end && !is_delete; }

  Digest content;
  int64_t sequence;
  /// A change's place, or a row's position in its file.
  uint64_t place;
  uint32_t file;
  uint32_t key;
  /// Indexes of sort keys. Only an ended row has an end.
  uint32_t start;
  uint32_t end;
  /// A later epoch comes later, whatever its starts. Each removal begins one, as does each change that has
  /// only its sequence to go by.
  uint32_t epoch;
  Kind kind;
  bool is_delete = false;
  bool is_removal = false;
};

class Timelines : public KeyTable {
 public:
  explicit Timelines(const MergePlan& plan) : plan_(plan) { Timelines::clear(); }

  void clear() override {
    keys_.clear();
    events_.clear();
    lowest_starts_.clear();
    sort_keys_.clear();
    sort_keys_.append_bytes({});
  }
  size_t size() const override { return events_.size(); }

  void add(const Batch& changes, KeyShare share, Verdicts& /*verdicts*/) override {
    const std::vector<Column>& columns = changes.columns;
    for (size_t row = 0; row < changes.rows(); ++row) {
      const auto key = columns[change_column::key].value<Digest>(row);
      if (!share.has(key)) continue;
      const std::string_view start = columns[change_column::order].bytes(row);
      const bool is_delete = columns[change_column::deleted].value<uint8_t>(row) != 0;
      const bool is_removal = columns[change_column::order].is_null(row);
      events_.push_back({plan_.keeps_history() ? columns.back().value<Digest>(row) : 0,
                         columns[change_column::sequence].value<int64_t>(row),
                         columns[change_column::place].value<uint64_t>(row), 0, keys_.add(key),
                         is_removal ? null_key : keep(start), null_key, 0, KeyEvent::change, is_delete,
                         is_removal});
      if (plan_.places_late_versions()) note_start(events_.back());
    }
  }

  void match(const Batch& rows, Verdicts& /*verdicts*/) override {
    const std::vector<Column>& columns = rows.columns;
    const std::scoped_lock lock(mutex_);
    for (size_t row = 0; row < rows.rows(); ++row) {
      const uint32_t key = keys_.find(columns[row_column::key].value<Digest>(row));
      if (key == KeyIndex::absent) continue;
      const std::string_view start = columns[row_column::order].bytes(row);
      const std::string_view end = columns[row_column::end].bytes(row);
      if (!end.empty() && (lowest_starts_[key] == no_start || end <= text(lowest_starts_[key]))) continue;
      KeyEvent event{columns[row_column::content].value<Digest>(row),
                     0,
                     columns[row_column::position].value<uint64_t>(row),
                     columns[row_column::file].value<uint32_t>(row),
                     key,
                     keep(start),
                     keep(end),
                     0,
                     end.empty() ? KeyEvent::current_row : KeyEvent::ended_row};
      if (end.empty() || start < end) events_.push_back(event);
      if (end.empty()) continue;
      event.kind = KeyEvent::stored_end;
      event.start = event.end;
      events_.push_back(event);
    }
  }

  void conclude(Verdicts& verdicts) override {
    // A counting sort, after which each key's entry has moved from its start in `by_key` to its end.
    std::vector<size_t> edges(keys_.size() + 1);
    for (const KeyEvent& event : events_) ++edges[event.key + 1];
    std::partial_sum(edges.begin(), edges.end(), edges.begin());
    Line by_key(events_.size());
    for (KeyEvent& event : events_) by_key[edges[event.key]++] = &event;
    Line line;
    for (size_t key = 0, first = 0; key < keys_.size(); first = edges[key++]) {
      line.assign(by_key.data() + first, by_key.data() + edges[key]);
      put_in_order(line);
      plan_.keeps_history() ? keep_versions(line, verdicts) : keep_last(line, verdicts);
    }
  }

 private:
  using Line = std::vector<KeyEvent*>;
  static constexpr uint32_t null_key = 0;
  static constexpr uint32_t no_start = UINT32_MAX;

  uint32_t keep(std::string_view sort_key) {
    if (sort_key.empty()) return null_key;
    sort_keys_.append_bytes(sort_key);
    return static_cast<uint32_t>(sort_keys_.size() - 1);
  }
  std::string_view text(uint32_t index) const { return sort_keys_.bytes(index); }

  void note_start(const KeyEvent& change) {
    lowest_starts_.resize(keys_.size(), no_start);
    uint32_t& lowest = lowest_starts_[change.key];
    if (!change.is_removal && (lowest == no_start || text(change.start) < text(lowest)))
      lowest = change.start;
  }

  void put_in_order(Line& line) const {
    const auto arrival = [](const KeyEvent* e) {
      return std::tuple(e->kind, e->sequence, e->file, e->place);
    };
    std::ranges::sort(line, {}, arrival);
    uint32_t epoch = 0;
    for (KeyEvent* event : line) {
      if (event->kind == KeyEvent::change && (event->is_removal || !plan_.heeds_stored_order)) ++epoch;
      event->epoch = epoch;
    }
    std::ranges::sort(line, {},
                      [&](const KeyEvent* e) { return std::tuple(e->epoch, text(e->start), arrival(e)); });
  }

  static void mark(const KeyEvent& event, Mark mark, std::string_view end, Verdicts& verdicts) {
    if (event.kind == KeyEvent::change) return verdicts.mark_change(event.place, mark, end);
    ++(mark == Mark::updated ? verdicts.counts.updated : verdicts.counts.deleted);
    verdicts.table.add(event.file, event.place, mark, end);
  }

  /// Returns whether the key has a current row.
  static bool count_duplicates(const Line& line, Verdicts& verdicts) {
    const auto rows = std::ranges::count(line, KeyEvent::current_row, &KeyEvent::kind);
    if (rows > 1) verdicts.counts.duplicates += rows - 1;
    return rows > 0;
  }

  void keep_last(const Line& line, Verdicts& verdicts) const {
    count_duplicates(line, verdicts);
    const KeyEvent& last = *line.back();
    const bool adds = last.kind == KeyEvent::change && !last.is_delete;
    bool replaces = false;
    for (const KeyEvent* event : line) {
      if (event == &last && !last.is_delete) break;
      const bool is_replaced = adds && event->kind == KeyEvent::current_row && !replaces;
      replaces |= is_replaced;
      mark(*event, is_replaced ? Mark::updated : Mark::dropped, {}, verdicts);
    }
    if (adds && !replaces) ++verdicts.counts.inserted;
    if (replaces && plan_.writes_feed) verdicts.mark_change(last.place, Mark::updated);
  }

  /// Keeps the events for which `counts(last one kept, event, next one)` is true. Either neighbour may be
  /// null.
  template <class Counts>
  static void sift(Line& line, Verdicts& verdicts, const Counts& counts) {
    size_t kept = 0;
    for (size_t i = 0; i < line.size(); ++i) {
      if (counts(kept > 0 ? line[kept - 1] : nullptr, *line[i],
                 i + 1 < line.size() ? line[i + 1] : nullptr)) {
        line[kept++] = line[i];
      } else if (line[i]->kind == KeyEvent::change) {
        verdicts.mark_change(line[i]->place, Mark::dropped);
      }
    }
    line.resize(kept);
  }

  void keep_versions(Line& line, Verdicts& verdicts) const {
    // No version that has ended bounds the current one, nor a row that a log has added again.
    bool is_past_over = !count_duplicates(line, verdicts) && plan_.follows_log;
    sift(line, verdicts, [&](const KeyEvent*, const KeyEvent& event, const KeyEvent*) {
      is_past_over |= event.kind == KeyEvent::current_row;
      return event.kind >= KeyEvent::current_row || !is_past_over;
    });
    sift(line, verdicts, [&](const KeyEvent*, const KeyEvent& event, const KeyEvent* next) {
      if (event.kind != KeyEvent::change || next == nullptr || next->kind != KeyEvent::change) return true;
      return !event.is_removal && text(event.start) != text(next->start);
    });
    sift(line, verdicts, [](const KeyEvent* before, const KeyEvent& event, const KeyEvent*) {
      if (event.kind != KeyEvent::change || event.is_delete || before == nullptr) return true;
      return !before->is_version() || before->content != event.content;
    });
    for (size_t i = 0; i < line.size(); ++i)
      settle(*line[i], i + 1 < line.size() ? line[i + 1] : nullptr, verdicts);
  }

  void settle(const KeyEvent& event, const KeyEvent* next, Verdicts& verdicts) const {
    if (event.is_delete) return verdicts.mark_change(event.place, Mark::dropped);
    const bool is_cut =
        next != nullptr && (event.kind != KeyEvent::ended_row || next->kind == KeyEvent::change);
    const std::string_view end = is_cut ? std::max(text(event.start), text(next->start)) : std::string_view();
    if (event.kind == KeyEvent::change && (!is_cut || !end.empty())) ++verdicts.counts.inserted;
    if (is_cut && event.is_version()) mark(event, end.empty() ? Mark::dropped : Mark::updated, end, verdicts);
  }

  const MergePlan& plan_;
  std::mutex mutex_;
  std::deque<KeyEvent> events_;
  Column sort_keys_{TypeId::binary};
  /// For each key, where late versions are placed. A row that had ended by then is of no concern.
  std::vector<uint32_t> lowest_starts_;
};

}  // namespace

std::unique_ptr<KeyTable> make_timelines(const MergePlan& plan) { return std::make_unique<Timelines>(plan); }

}  // namespace inlet::delta
