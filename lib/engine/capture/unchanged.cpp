#include "engine/capture/unchanged.h"

#include <algorithm>

#include "base/text.h"
#include "columns/pack.h"
#include "columns/predicate.h"
#include "columns/serialize.h"
#include "delta/merge/key_table.h"
#include "engine/row_hasher.h"
#include "engine/stored_rows.h"

namespace inlet::capture {
namespace {

/// Chunks are worked through in windows, of which each takes about this much memory and one look at the
/// destination.
constexpr size_t window_bytes_max = size_t{48} << 20;
constexpr size_t window_bytes_per_value = 112;

using ValuePlace = UnchangedValues::Place;
using ValuePatch = UnchangedValues::Patch;

/// Until the destination has been read, a place may stand for the value that one of the window's keys has
/// there.
constexpr uint64_t in_destination = UINT64_MAX;

delta::Digest digest_of_key(const Batch& batch, const std::vector<size_t>& key, size_t row, Buffer& bytes) {
  bytes.clear();
  for (const size_t column : key) serialize(bytes, batch.columns[column], row);
  const RowHash hash = hash_bytes(bytes.view());
  return UInt128{hash.high} << 64 | hash.low;
}

/// None if the condition is empty or needs one of these columns.
std::optional<RowTest> test_without(const std::string& condition, Schema columns,
                                    const std::vector<size_t>& hidden) {
  if (condition.empty()) return std::nullopt;
  for (const size_t column : hidden) columns[column].name.clear();
  try {
    return RowTest(Predicate::parse(condition), columns);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

class UnchangedValues::Finder {
 public:
  Finder(UnchangedValues& values, const PassInput& input)
      : values_(values),
        input_(input),
        task_(input.open.task),
        segment_(values.segment_),
        width_(segment_.columns.size()),
        mapped_(map_schema(task_, input.schema)) {
    for (const std::string& name :
         values.spool_.table().key.empty() ? input.source_key : values.spool_.table().key) {
      const size_t column = require_field(segment_.columns, name, "key column");
      if (std::ranges::count(key_, column) == 0) key_.push_back(column);
    }
  }

  void find() {
    const size_t end = find_loose_columns();
    for (size_t first = 0; first < end; first = values_.patches_.size()) {
      window_ = {};
      removed_.assign(loose_.size(), {});
      const size_t window_end = choose_window(first, end);
      for (size_t chunk = 0; chunk < window_end; ++chunk) replay(chunk, chunk >= first);
      read_destination();
      for (size_t chunk = first; chunk < window_end; ++chunk) conclude(chunk, window_.patches[chunk - first]);
    }
  }

 private:
  /// The patches of one row.
  struct PatchRange {
    uint32_t chunk = 0;
    uint32_t first = 0;
    uint32_t end = 0;
  };

  struct Window {
    /// The keys from whose rows its changes take values. The vectors are by their numbers.
    delta::KeyIndex index;
    /// For each key, a place for each loose column: as of the change being replayed, and in the destination.
    std::vector<ValuePlace> latest;
    std::vector<ValuePlace> stored;
    std::vector<bool> is_fetched;
    std::vector<PatchRange> latest_patches;
    /// The keys themselves.
    Batch keys;
    /// For each of its chunks.
    std::vector<std::vector<ValuePatch>> patches;
  };

  Batch read_chunk(size_t chunk) const {
    input_.context.cancel.check();
    return values_.spool_.read(segment_, segment_.chunks[chunk]);
  }
  ChangeKind kind_at(const Batch& batch, size_t row) const {
    return batch.columns[width_ + spool_field::kind].value<ChangeKind>(row);
  }
  bool lacks(const Batch& batch, size_t row, size_t column) const {
    const Column& flags = batch.columns[width_ + spool_field::unchanged];
    return !flags.is_null(row) && flags.bytes(row)[column] != 0;
  }
  /// What the destination calls one of the source's columns, if it has it.
  std::optional<std::string> stored_name(size_t column) const {
    for (size_t i = 0; i < mapped_.fields.size(); ++i) {
      if (mapped_.origins[i] == column && find_field(input_.destination.schema, mapped_.fields[i].name))
        return mapped_.fields[i].name;
    }
    return std::nullopt;
  }

  bool matters(size_t column) const {
    const auto is_tested = [&](const std::string& condition) {
      return !condition.empty() && !test_without(condition, segment_.columns, {column});
    };
    return std::ranges::count(mapped_.origins, column) > 0 || is_tested(task_.read.filter) ||
           is_tested(task_.read.deleted_when);
  }

  /// Returns the end of the chunks that lack any value.
  size_t find_loose_columns() {
    std::vector<char> is_lacking(width_);
    size_t end = 0;
    for (size_t chunk = 0; chunk < segment_.chunks.size(); ++chunk) {
      const Batch batch = read_chunk(chunk);
      const std::string_view flags = batch.columns[width_ + spool_field::unchanged].data().view();
      for (size_t i = 0; i < flags.size(); ++i) is_lacking[i % width_] |= flags[i];
      if (!flags.empty()) end = chunk + 1;
    }
    for (size_t column = 0; column < width_; ++column) {
      if (is_lacking[column] == 0 || !matters(column)) continue;
      if (key_.empty() || std::ranges::count(key_, column) > 0)
        throw unknown(column, "the table has no key to find it by");
      loose_.push_back(column);
    }
    return loose_.empty() ? 0 : end;
  }

  /// Numbers the keys that the chunks from `first` on take values from. Returns where the window ends.
  size_t choose_window(size_t first, size_t end) {
    for (const size_t column : key_) window_.keys.columns.emplace_back(segment_.columns[column].type);
    // A new key's row follows the removal of the old key, which may have ended the chunk before.
    Batch before = first > 0 ? read_chunk(first - 1) : Batch();
    size_t rows = 0;
    for (; first < end &&
           rows * loose_.size() * window_bytes_per_value + window_.keys.byte_size() < window_bytes_max;
         ++first) {
      Batch batch = read_chunk(first);
      for (size_t row = 0; row < batch.rows(); ++row) {
        if (std::ranges::none_of(loose_, [&](size_t column) { return lacks(batch, row, column); })) continue;
        ++rows;
        if (kind_at(batch, row) != ChangeKind::rekey) {
          want_key(batch, row);
        } else if (const Batch& removal = row > 0 ? batch : before; removal.rows() > 0) {
          want_key(removal, (row > 0 ? row : before.rows()) - 1);
        }
      }
      before = std::move(batch);
    }
    const size_t keys = window_.index.size();
    const bool is_stored = task_.write.merges() && !segment_.truncated_micros;
    for (size_t key = 0; key < keys; ++key)
      window_.latest.insert(window_.latest.end(), loose_.size(),
                            is_stored ? ValuePlace{key, in_destination} : ValuePlace());
    window_.stored.resize(window_.latest.size());
    window_.is_fetched.resize(keys);
    window_.latest_patches.resize(keys);
    return first;
  }

  void want_key(const Batch& batch, size_t row) {
    if (window_.index.add(digest_of_key(batch, key_, row, bytes_)) < window_.keys.rows()) return;
    for (size_t i = 0; i < key_.size(); ++i)
      window_.keys.columns[i].append_range(batch.columns[key_[i]], row, 1);
  }

  /// Follows the values of the window's keys through a chunk, and notes the patches of one in the window.
  void replay(size_t chunk, bool is_in_window) {
    const Batch batch = read_chunk(chunk);
    const std::vector<ValuePatch> known = values_.patches_of(chunk);
    if (is_in_window) window_.patches.emplace_back();
    std::vector<ValuePlace> places(loose_.size());
    auto next_known = known.begin();
    for (uint32_t row = 0; row < batch.rows(); ++row) {
      const uint32_t key = window_.index.find(digest_of_key(batch, key_, row, bytes_));
      const bool is_wanted = key != delta::KeyIndex::absent;
      const std::span<ValuePlace> latest =
          is_wanted ? std::span(window_.latest).subspan(key * loose_.size(), loose_.size())
                    : std::span<ValuePlace>();
      const ChangeKind kind = kind_at(batch, row);
      if (kind == ChangeKind::rekey || is_wanted)
        std::ranges::copy(kind == ChangeKind::rekey ? std::span(removed_) : latest, places.begin());
      std::ranges::fill(removed_, ValuePlace());
      if (kind == ChangeKind::remove) std::ranges::copy(latest, removed_.begin());
      const size_t first_patch = is_in_window ? window_.patches.back().size() : 0;
      for (size_t i = 0; i < loose_.size(); ++i) {
        if (!lacks(batch, row, loose_[i])) {
          if (is_wanted)
            places[i] = kind == ChangeKind::remove ? ValuePlace() : keep(batch.columns[loose_[i]], row);
        } else if (is_in_window) {
          window_.patches.back().push_back({places[i], row, static_cast<uint16_t>(loose_[i]), false});
        } else {
          places[i] = next_known++->place;
        }
      }
      if (!is_wanted) continue;
      std::ranges::copy(places, latest.begin());
      if (is_in_window) supersede(key, first_patch);
    }
  }

  /// Where only a key's last change counts, a row that is updated often need not repeat its large values.
  void supersede(uint32_t key, size_t first_patch) {
    if (task_.write.mode != WriteMode::upsert || !task_.write.sequence_by.empty() || task_.policy.quarantine)
      return;
    const PatchRange earlier =
        std::exchange(window_.latest_patches[key],
                      {static_cast<uint32_t>(window_.patches.size() - 1), static_cast<uint32_t>(first_patch),
                       static_cast<uint32_t>(window_.patches.back().size())});
    for (size_t i = earlier.first; i < earlier.end; ++i) window_.patches[earlier.chunk][i].is_moot = true;
  }

  ValuePlace keep(const Column& column, size_t row) {
    Column value(column.type());
    value.append_range(column, row, 1);
    bytes_.clear();
    pack(value, bytes_);
    return keep(bytes_.view());
  }
  ValuePlace keep(std::string_view bytes) {
    values_.file_.write(bytes);
    return {values_.file_.size() - bytes.size(), bytes.size()};
  }

  /// None if the destination has nothing that the patches need.
  std::optional<Lookup> plan_lookup() {
    std::vector<bool> is_needed(width_);
    for (const std::vector<ValuePatch>& patches : window_.patches) {
      for (const ValuePatch& patch : patches) {
        if (patch.place.size == in_destination)
          is_needed[patch.column] = window_.is_fetched[patch.place.offset] = true;
      }
    }
    Lookup lookup{.end = task_.write.mode == WriteMode::scd2 ? task_.write.history.end : ""};
    for (const size_t column : key_) {
      if (!stored_name(column)) return std::nullopt;
      lookup.key.push_back(*stored_name(column));
    }
    lookup.columns = lookup.key;
    for (const size_t column : loose_) {
      if (is_needed[column] && stored_name(column)) lookup.columns.push_back(*stored_name(column));
    }
    if (lookup.columns == lookup.key) return std::nullopt;
    std::vector<uint32_t> fetched;
    for (uint32_t key = 0; key < window_.is_fetched.size(); ++key) {
      if (window_.is_fetched[key]) fetched.push_back(key);
    }
    lookup.keys = std::move(window_.keys);
    lookup.keys.keep(fetched);
    return lookup;
  }

  void read_destination() {
    const std::optional<Lookup> lookup = plan_lookup();
    if (!lookup) return;
    StoredRows rows(input_.open, input_.schema, *lookup, input_.context.cancel);
    std::vector<size_t> key_columns;
    std::vector<std::optional<size_t>> loose_columns;
    key_columns.reserve(key_.size());
    loose_columns.reserve(loose_.size());
    for (const size_t column : key_)
      key_columns.push_back(require_field(rows.schema(), segment_.columns[column].name, "key column"));
    for (const size_t column : loose_)
      loose_columns.push_back(find_field(rows.schema(), segment_.columns[column].name));
    size_t left = lookup->keys.rows();
    rows.scan([&](const Batch& batch) {
      for (size_t row = 0; row < batch.rows(); ++row) {
        const uint32_t key = window_.index.find(digest_of_key(batch, key_columns, row, bytes_));
        if (key == delta::KeyIndex::absent || !window_.is_fetched[key]) continue;
        window_.is_fetched[key] = false;
        --left;
        for (size_t i = 0; i < loose_.size(); ++i) {
          if (loose_columns[i])
            window_.stored[key * loose_.size() + i] = keep(batch.columns[*loose_columns[i]], row);
        }
      }
      return left > 0;
    });
  }

  void conclude(size_t chunk, std::vector<ValuePatch>& patches) {
    std::vector<const ValuePatch*> missing;
    for (ValuePatch& patch : patches) {
      const size_t loose = std::ranges::find(loose_, patch.column) - loose_.begin();
      if (patch.place.size == in_destination)
        patch.place = window_.stored[patch.place.offset * loose_.size() + loose];
      if (patch.place.size == 0 && !patch.is_moot) missing.push_back(&patch);
    }
    if (!missing.empty()) require_left_out(read_chunk(chunk), missing);
    values_.patches_.push_back(
        keep({reinterpret_cast<const char*>(patches.data()), patches.size() * sizeof(ValuePatch)}));
  }

  /// A row that the task's conditions keep from the destination needs no values.
  void require_left_out(const Batch& batch, const std::vector<const ValuePatch*>& missing) const {
    const auto verdicts = [&](const std::string& condition, uint8_t otherwise) {
      const std::optional<RowTest> test = test_without(condition, segment_.columns, loose_);
      return test ? test->run(batch) : std::vector<uint8_t>(batch.rows(), otherwise);
    };
    const std::vector<uint8_t> passes = verdicts(task_.read.filter, 1);
    const std::vector<uint8_t> is_deleted = verdicts(task_.read.deleted_when, 0);
    for (const ValuePatch* patch : missing) {
      if (passes[patch->row] == 0 || is_deleted[patch->row] != 0) continue;
      throw unknown(patch->column, task_.write.merges()
                                       ? "the destination does not have it"
                                       : "an append cannot tell which of its rows is the latest");
    }
  }

  Error unknown(size_t column, std::string_view reason) const {
    return {ErrorKind::gap,
            fmt::format("an update leaves out the unchanged value of column {}, and {}",
                        quote(segment_.columns[column].name), reason),
            "make the source log whole rows (ALTER TABLE ... REPLICA IDENTITY FULL), then load the table "
            "afresh with "
            "`inlet refresh JOB --table NAME`"};
  }

  UnchangedValues& values_;
  const PassInput& input_;
  const Task& task_;
  const Segment& segment_;
  size_t width_;
  MappedSchema mapped_;
  std::vector<size_t> key_;
  /// The columns that some row lacks, and that matter to the task.
  std::vector<size_t> loose_;
  Window window_;
  /// If the change before the one being replayed was a removal, the values that its row had.
  std::vector<ValuePlace> removed_;
  Buffer bytes_;
};

class UnchangedValues::Filler : public BatchReader {
 public:
  Filler(const UnchangedValues& values, size_t chunk)
      : file_(values.file_),
        changes_(values.spool_.read(values.segment_, values.segment_.chunks[chunk])),
        patches_(values.patches_of(chunk)) {}

  bool read(Batch& batch) override {
    if (row_ == changes_.rows()) return false;
    batch = {};
    if (patches_.empty()) {
      std::swap(batch, changes_);
      return true;
    }
    for (const Column& column : changes_.columns) batch.columns.emplace_back(column.type());
    for (uint64_t added = 0; row_ < changes_.rows() && added < Batch::bytes_target; ++row_) {
      if (!has_patch() || !patches_[next_].is_moot) added += append_row(batch);
      while (has_patch()) ++next_;
    }
    return true;
  }

 private:
  bool has_patch() const { return next_ < patches_.size() && patches_[next_].row == row_; }

  /// Returns the bytes that it has filled in.
  uint64_t append_row(Batch& batch) {
    uint64_t added = 0;
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      const ValuePlace place =
          has_patch() && patches_[next_].column == i ? patches_[next_++].place : ValuePlace();
      if (place.size == 0) {
        batch.columns[i].append_range(changes_.columns[i], row_, 1);
        continue;
      }
      bytes_.resize(place.size);
      file_.read(place.offset, place.size, bytes_.data());
      Column value(batch.columns[i].type());
      unpack(bytes_.view(), value);
      batch.columns[i].append_range(value, 0, 1);
      added += place.size;
    }
    return added;
  }

  const ScratchFile& file_;
  Batch changes_;
  std::vector<ValuePatch> patches_;
  size_t row_ = 0;
  size_t next_ = 0;
  Buffer bytes_;
};

void UnchangedValues::find(const PassInput& input) {
  if (spool_.has_unchanged()) Finder(*this, input).find();
}

std::unique_ptr<BatchReader> UnchangedValues::read(size_t chunk) const {
  return std::make_unique<Filler>(*this, chunk);
}

std::vector<ValuePatch> UnchangedValues::patches_of(size_t chunk) const {
  if (chunk >= patches_.size()) return {};
  std::vector<ValuePatch> patches(patches_[chunk].size / sizeof(ValuePatch));
  file_.read(patches_[chunk].offset, patches_[chunk].size, reinterpret_cast<char*>(patches.data()));
  return patches;
}

}  // namespace inlet::capture
