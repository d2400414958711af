#include "engine/verify/match.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "columns/format.h"
#include "engine/transfer.h"

namespace inlet::verify {
namespace {

/// Rows that are matched in memory at once. More are first divided by their keys.
constexpr uint64_t part_rows_max = uint64_t{1} << 18;
constexpr int part_bits = 6;
/// These take the bits that the buckets do not. Beyond them, a part is large only through rows that repeat.
constexpr int levels_max = 5;

/// Gives rows any number of times.
using ReadPart = std::function<void(const std::function<void(Batch&)>&)>;

/// The copies of one row on both sides.
struct Entry {
  uint64_t key;
  int64_t version;
  uint64_t value;
  int64_t stored = 0;
  int64_t due = 0;
  int64_t optional = 0;
  bool is_excused = false;

  auto identity() const { return std::tie(key, version, value); }
};

/// The last of a key's rows so far.
struct LastRow {
  std::string order;
  int64_t sequence;
  uint64_t value;
  Role role;
};

enum class Fault { missing, extra, different };
constexpr const char* fault_names[] = {"missing", "extra", "different"};

/// A key whose name is needed.
struct Wanted {
  Fault fault;
  bool is_example;
  bool is_stored;
  bool is_gone;
};

class Matcher {
 public:
  Matcher(const Prints& prints, const MatchRules& rules, Mending* mending, const CancelToken& cancel)
      : shape_(prints.shape()), layout_(prints.layout()), rules_(rules), mending_(mending), cancel_(cancel) {
    found_.source = prints.source();
    found_.stored = prints.stored();
    divide([&](const auto& visit) { prints.read_suspects(visit); }, 0);
    if (mending_ != nullptr) mending_->keys.seal();
  }

  Differences take() {
    std::ranges::sort(found_.examples, {}, [](const Json& example) { return example.dump(); });
    return std::move(found_);
  }

 private:
  void divide(const ReadPart& read, int level) {
    delta::GroupSpill parts(layout_.schema);
    std::vector<uint64_t> sizes(size_t{1} << part_bits);
    std::vector<uint32_t> groups;
    read([&](Batch& batch) {
      cancel_.check();
      groups.clear();
      for (const uint64_t key : batch.columns[PrintLayout::key].values<uint64_t>())
        ++sizes[groups.emplace_back(key << (level * part_bits) >> (64 - part_bits))];
      parts.add(batch.views(), groups);
    });
    parts.seal();
    for (uint32_t group = 0; group < sizes.size(); ++group) {
      const ReadPart part = [&](const auto& visit) { parts.read(group, visit); };
      if (sizes[group] > part_rows_max && level + 1 < levels_max) {
        divide(part, level + 1);
      } else if (sizes[group] > 0) {
        match_part(part);
      }
    }
  }

  void match_part(const ReadPart& read) {
    entries_.clear();
    last_rows_.clear();
    size_t combine_at = 2 * part_rows_max;
    read([&](const Batch& batch) {
      cancel_.check();
      for (size_t row = 0; row < batch.rows(); ++row) enter(batch, row);
      if (entries_.size() < combine_at) return;
      combine();
      combine_at = std::max(combine_at, 2 * entries_.size());
    });
    for (const auto& [key, last] : last_rows_) enter({key, 0, last.value}, last.role);
    combine();
    for (auto first = entries_.begin(); first != entries_.end();) {
      const auto end =
          std::find_if(first, entries_.end(), [&](const Entry& e) { return e.key != first->key; });
      judge({first, end});
      first = end;
    }
    if (!wanted_.empty()) read([&](const Batch& batch) { name_keys(batch); });
  }

  void enter(Entry entry, Role role) {
    if (role == Role::deleted) return;
    entry.stored = role == Role::stored ? 1 : 0;
    entry.due = role == Role::due ? 1 : 0;
    entry.optional = role == Role::optional ? 1 : 0;
    entry.is_excused = role == Role::pending || role == Role::excused;
    entries_.push_back(entry);
  }

  void enter(const Batch& batch, size_t row) {
    const auto role = batch.columns[PrintLayout::role].value<Role>(row);
    const auto key = batch.columns[PrintLayout::key].value<uint64_t>(row);
    const auto value = batch.columns[layout_.value].value<uint64_t>(row);
    if (!shape_.merges || role == Role::stored || role == Role::pending || role == Role::excused)
      return enter({key, layout_.version ? batch.columns[*layout_.version].value<int64_t>(row) : 0, value},
                   role);
    LastRow other{layout_.order ? std::string(batch.columns[*layout_.order].bytes(row)) : "",
                  batch.columns[*layout_.sequence].value<int64_t>(row), value, role};
    const auto [place, is_first] = last_rows_.try_emplace(key, other);
    if (is_first) return;
    LastRow& last = place->second;
    if (std::tie(other.order, other.sequence) > std::tie(last.order, last.sequence)) std::swap(last, other);
    if (other.role != Role::deleted) found_.source.add(other.value, -1);
  }

  void combine() {
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) { return a.identity() < b.identity(); });
    size_t kept = 0;
    for (const Entry& entry : entries_) {
      if (kept == 0 || entries_[kept - 1].identity() != entry.identity()) {
        entries_[kept++] = entry;
        continue;
      }
      Entry& same = entries_[kept - 1];
      same.stored += entry.stored;
      same.due += entry.due;
      same.optional += entry.optional;
      same.is_excused |= entry.is_excused;
    }
    entries_.resize(kept);
  }

  void leave_unchecked(Total& side, const Entry& entry, int64_t count) {
    side.add(entry.value, -count);
    found_.unchecked += count;
  }

  /// Turns the optional rows that the destination has into due ones, and drops the others.
  void settle_optional(std::span<Entry> entries, bool is_stored) {
    const bool binds = is_stored && !shape_.key.empty() && !rules_.keeps_surplus;
    for (Entry& entry : entries) {
      const int64_t taken =
          binds ? entry.optional : std::clamp<int64_t>(entry.stored - entry.due, 0, entry.optional);
      leave_unchecked(found_.source, entry, entry.optional - taken);
      entry.due += taken;
    }
  }

  /// Takes out the stored rows that are rightly there although the source lacks them.
  void settle_surplus(std::span<Entry> entries) {
    std::optional<int64_t> latest;
    for (const Entry& entry : entries) {
      if (entry.due > 0) latest = entry.version;
    }
    const bool is_ordered = shape_.stamp && has_ordered_versions(shape_.columns[*shape_.stamp].type);
    for (Entry& entry : entries) {
      const int64_t surplus = std::max<int64_t>(entry.stored - entry.due, 0);
      const bool is_earlier = shape_.stamp && latest && entry.due == 0 &&
                              (is_ordered ? entry.version < *latest : entry.version != *latest);
      const bool may_stay = rules_.keeps_surplus && !(shape_.merges && latest);
      const int64_t kept = may_stay ? surplus : is_earlier ? std::min<int64_t>(surplus, 1) : 0;
      leave_unchecked(found_.stored, entry, kept);
      entry.stored -= kept;
    }
  }

  /// All the rows of one key.
  void judge(std::span<Entry> entries) {
    // Without a key, a pending row replaces none, so it cannot explain that one like it is lacking.
    const bool lacks_twin =
        rules_.has_pending_apart && shape_.key.empty() && entries[0].due > entries[0].stored;
    if (!lacks_twin && std::ranges::any_of(entries, &Entry::is_excused)) {
      for (const Entry& entry : entries) {
        found_.stored_ahead += std::max<int64_t>(entry.stored - entry.due, 0);
        found_.source.add(entry.value, -entry.due - entry.optional);
        found_.stored.add(entry.value, -entry.stored);
      }
      return;
    }
    int64_t stored = 0;
    for (const Entry& entry : entries) stored += entry.stored;
    settle_optional(entries, stored > 0);
    settle_surplus(entries);
    int64_t due = 0;
    int64_t lacking = 0;
    int64_t surplus = 0;
    for (const Entry& entry : entries) {
      due += entry.due;
      (entry.due > entry.stored ? lacking : surplus) += std::abs(entry.due - entry.stored);
      if (mending_ != nullptr) list(entry);
    }
    if (lacking + surplus == 0) return;
    const int64_t different = std::min(lacking, surplus);
    found_.different += different;
    found_.missing += lacking - different;
    found_.extra += surplus - different;
    if (due == 0) found_.gone += surplus;
    if (due == 0 && entries.front().version != entries.back().version) found_.gone_versions += surplus;

    const Fault fault = different > 0 ? Fault::different : lacking > 0 ? Fault::missing : Fault::extra;
    const bool is_example = examples_[static_cast<size_t>(fault)]++ < rules_.examples_max;
    const bool lists_key = mending_ != nullptr && !shape_.key.empty();
    if (is_example || lists_key) wanted_[entries[0].key] = {fault, is_example, stored > 0, due == 0};
    if (mending_ != nullptr) mending_->is_by_key &= lists_key && due <= 1 && stored <= 1 && stored == surplus;
  }

  void list(const Entry& entry) {
    const RowHash hash{entry.key, entry.value};
    RowSetBuilder& rows = entry.due > entry.stored ? mending_->wanted : mending_->unwanted;
    for (int64_t count = std::abs(entry.due - entry.stored); count > 0; --count) rows.add({&hash, 1});
  }

  /// A key is spelled as the destination has it, if it does.
  void name_keys(const Batch& batch) {
    const std::span<const uint64_t> keys = batch.columns[PrintLayout::key].values<uint64_t>();
    std::vector<uint32_t> rows;
    std::vector<uint32_t> groups(keys.size());
    for (uint32_t row = 0; row < keys.size() && !wanted_.empty(); ++row) {
      const auto found = wanted_.find(keys[row]);
      if (found == wanted_.end()) continue;
      const Wanted wanted = found->second;
      if (wanted.is_stored && batch.columns[PrintLayout::role].value<Role>(row) != Role::stored) continue;
      wanted_.erase(found);
      if (wanted.is_example) add_example(wanted.fault, batch, row);
      rows.push_back(row);
      groups[row] = wanted.is_gone ? Mending::gone : Mending::faulty;
    }
    if (mending_ == nullptr || shape_.key.empty() || rows.empty()) return;
    const ColumnViews columns = batch.views();
    mending_->keys.add(std::span(columns).subspan(layout_.shown), rows, groups);
  }

  void add_example(Fault fault, const Batch& batch, size_t row) {
    constexpr size_t value_bytes_max = 200;
    Json values = Json::object();
    for (size_t i = layout_.shown; i < batch.columns.size(); ++i) {
      const Column& column = batch.columns[i];
      std::string text;
      append_json(text, column, row);
      Json value =
          column.type().is_exact_number() && !column.is_null(row) ? Json::number(text) : Json::parse(text);
      if (text.size() > value_bytes_max) {
        text = text_of(column, row).substr(0, value_bytes_max);
        value = text.substr(0, valid_utf8_prefix(text)) + "...";
      }
      values.set(layout_.schema[i].name, std::move(value));
    }
    found_.examples.push_back(Json::object({{"fault", fault_names[static_cast<size_t>(fault)]},
                                            {shape_.key.empty() ? "row" : "key", std::move(values)}}));
  }

  const Shape& shape_;
  const PrintLayout& layout_;
  const MatchRules& rules_;
  Mending* mending_;
  const CancelToken& cancel_;
  Differences found_;
  size_t examples_[std::size(fault_names)] = {};

  // Of the part at hand.
  std::vector<Entry> entries_;
  std::unordered_map<uint64_t, LastRow> last_rows_;
  std::unordered_map<uint64_t, Wanted> wanted_;
};

}  // namespace

uint64_t Mending::write_deletes(Group group, const Schema& target, int64_t& sequence,
                                BatchWriter& writer) const {
  uint64_t written = 0;
  keys.read(group, [&](Batch& batch) {
    const size_t rows = batch.rows();
    Batch deletes(with_change_columns(target));
    for (size_t i = 0; i < key.size(); ++i)
      cast(batch.columns[i], deletes.columns[require_field(target, key[i].name, "key column")]);
    for (size_t i = 0; i < target.size(); ++i)
      deletes.columns[i].append_nulls(rows - deletes.columns[i].size());
    for (size_t row = 0; row < rows; ++row) {
      deletes.columns[target.size()].append(sequence++);
      deletes.columns.back().append(uint8_t{1});
    }
    writer.write(deletes);
    written += rows;
  });
  return written;
}

Differences match(const Prints& prints, const MatchRules& rules, Mending* mending,
                  const CancelToken& cancel) {
  return Matcher(prints, rules, mending, cancel).take();
}

}  // namespace inlet::verify
