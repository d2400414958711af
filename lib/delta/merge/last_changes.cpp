#include <atomic>
#include <string>
#include <tuple>

#include "delta/merge/changes.h"
#include "delta/merge/key_table.h"

namespace inlet::delta {
namespace {

/// True for only the first thread that raises the flag.
bool claim(bool& flag) { return !std::atomic_ref(flag).exchange(true); }

class LastChanges : public KeyTable {
 public:
  explicit LastChanges(const MergePlan& plan)
      : plan_(plan),
        orders_by_text_(!plan.order_by.empty() && plan.schema.logical[plan.order_by[0]].type.is_bytes()) {}

  void clear() override {
    keys_.clear();
    entries_.clear();
    texts_.clear();
  }
  size_t size() const override { return entries_.size(); }

  void add(const Batch& changes, KeyShare share, Verdicts& verdicts) override {
    const std::vector<Column>& columns = changes.columns;
    for (size_t row = 0; row < changes.rows(); ++row) {
      const auto key = columns[change_column::key].value<Digest>(row);
      if (!share.has(key)) continue;
      const Entry entry{plan_.keeps_history() ? columns.back().value<Digest>(row) : 0,
                        plan_.order_by.empty() ? 0 : rank_of(columns[change_column::order], row),
                        columns[change_column::sequence].value<int64_t>(row),
                        columns[change_column::place].value<uint64_t>(row),
                        columns[change_column::deleted].value<uint8_t>(row) != 0};
      const bool has_text = orders_by_text_ && entry.rank != null_rank;
      const std::string_view text = has_text ? columns[change_column::order].bytes(row) : std::string_view();
      if (const uint32_t number = keys_.add(key); number < entries_.size()) {
        keep_later(number, entry, text, verdicts);
        continue;
      }
      entries_.push_back(entry);
      if (orders_by_text_) texts_.emplace_back(text);
    }
  }

  void match(const Batch& rows, Verdicts& verdicts) override {
    const std::vector<Column>& columns = rows.columns;
    for (size_t row = 0; row < rows.rows(); ++row) {
      const uint32_t number = keys_.find(columns[row_column::key].value<Digest>(row));
      if (number == KeyIndex::absent) continue;
      Entry& change = entries_[number];
      const bool is_first = claim(change.is_matched);
      verdicts.counts.duplicates += is_first ? 0 : 1;
      const bool is_equal = plan_.keeps_history() && !change.is_delete &&
                            columns[row_column::content].value<Digest>(row) == change.content;
      if (is_equal && claim(change.is_unchanged)) continue;
      const bool is_updated = plan_.keeps_history() || (is_first && !change.is_delete);
      ++(is_updated ? verdicts.counts.updated : verdicts.counts.deleted);
      verdicts.table.add(columns[row_column::file].value<uint32_t>(row),
                         columns[row_column::position].value<uint64_t>(row),
                         is_updated ? Mark::updated : Mark::dropped);
    }
  }

  void conclude(Verdicts& verdicts) override {
    for (const Entry& change : entries_) {
      if (change.is_delete || change.is_unchanged) {
        verdicts.mark_change(change.place, Mark::dropped);
      } else if (!change.is_matched || plan_.keeps_history()) {
        ++verdicts.counts.inserted;
      } else if (plan_.writes_feed) {
        verdicts.mark_change(change.place, Mark::updated);
      }
    }
  }

 private:
  struct Entry {
    Digest content;
    Int128 rank;
    int64_t sequence;
    uint64_t place;
    bool is_delete;
    bool is_matched = false;
    /// The table's current version equals it.
    bool is_unchanged = false;
  };

  void keep_later(size_t index, Entry entry, std::string_view text, Verdicts& verdicts) {
    Entry& held = entries_[index];
    const std::string_view held_text = orders_by_text_ ? texts_[index] : std::string_view();
    if (std::tie(held.rank, held_text, held.sequence, held.place) <
        std::tie(entry.rank, text, entry.sequence, entry.place)) {
      std::swap(held, entry);
      if (orders_by_text_) texts_[index] = text;
    }
    verdicts.mark_change(entry.place, Mark::dropped);
  }

  const MergePlan& plan_;
  bool orders_by_text_;
  /// By the key's number.
  std::vector<Entry> entries_;
  /// For each entry, if changes are ordered by text: the whole of it, since a rank holds only the start.
  std::vector<std::string> texts_;
};

}  // namespace

std::unique_ptr<KeyTable> make_last_changes(const MergePlan& plan) {
  return std::make_unique<LastChanges>(plan);
}

}  // namespace inlet::delta
