#include "engine/verify/expected.h"

#include <algorithm>
#include <numeric>

#include "engine/scan.h"
#include "engine/transfer.h"

namespace inlet::verify {
namespace {

class SourcePrints : public RowTaker {
 public:
  explicit SourcePrints(Prints& prints) : collector_(prints) {}

  void take(Batch& rows, std::span<const Role> roles, std::span<const int64_t> sequences) override {
    collector_.add(rows.views(), roles, sequences);
  }
  void finish() override { collector_.finish(); }

 private:
  Prints::Collector collector_;
};

/// As in a load, an incremental merge deletes the key of a row that fails its filter.
ReadSpec conditions(const ReadSpec& read, const Shape& shape, bool that_delete) {
  const bool filter_deletes = shape.merges && read.method != ReadMethod::full;
  return {.filter = filter_deletes == that_delete ? read.filter : "",
          .deleted_when = shape.merges == that_delete ? read.deleted_when : ""};
}

bool is_compared(Role role) { return role == Role::due || role == Role::optional; }

/// A batch's rows carry their first places in a last column, through steps that drop some.
void number_rows(Batch& batch) {
  const size_t rows = batch.rows();
  uint32_t* places = batch.columns.emplace_back(TypeId::int32).extend<uint32_t>(rows);
  std::iota(places, places + rows, 0);
}

std::span<const uint32_t> places_of(const Batch& batch) { return batch.columns.back().values<uint32_t>(); }

/// The rows that a step has dropped. Both lists rise.
std::vector<uint32_t> dropped(std::span<const uint32_t> before, std::span<const uint32_t> after) {
  std::vector<uint32_t> places;
  if (before.size() > after.size()) std::ranges::set_difference(before, after, std::back_inserter(places));
  return places;
}

}  // namespace

std::unique_ptr<RowTaker> take_prints(Prints& prints) { return std::make_unique<SourcePrints>(prints); }

Projection::Projection(const ReadSpec& read, const Schema& source, const MappedSchema& mapped,
                       const Shape& shape)
    : shape_(shape),
      filter_(conditions(read, shape, false), source),
      deleter_(conditions(read, shape, true), source),
      conformer_(source, mapped, shape.columns, {}) {
  std::vector<size_t> needed = shape.key.empty() ? shape.values : shape.key;
  needed.insert(needed.end(), shape.order.begin(), shape.order.end());
  MappedSchema names{.audit = mapped.audit, .rules = mapped.rules};
  for (const size_t place : needed) {
    const std::optional<size_t> offered = find_field(mapped.fields, shape.columns[place].name);
    if (!offered) continue;
    names.fields.push_back(mapped.fields[*offered]);
    names.origins.push_back(mapped.origins[*offered]);
    if (names.origins.back() < source.size()) naming_.push_back(names.origins.back());
  }
  // A batch has as many rows as its first column.
  if (naming_.empty()) naming_.push_back(0);
  Schema named;
  for (const size_t origin : naming_) named.push_back(source[origin]);
  for (size_t& origin : names.origins) {
    origin = origin < source.size() ? std::ranges::find(naming_, origin) - naming_.begin()
                                    : origin - source.size() + named.size();
  }
  Schema target = shape.columns;
  for (Field& field : target) field.nullable = true;
  namer_.emplace(std::move(named), names, std::move(target), std::vector<std::string>());
}

Batch Projection::copy_names(const Batch& batch) const {
  Batch names;
  for (const size_t origin : naming_)
    names.columns.emplace_back(batch.columns[origin].type())
        .append_range(batch.columns[origin], 0, batch.rows());
  number_rows(names);
  return names;
}

void Projection::give(Batch& rows, const std::vector<Role>& roles, Lane& lane) const {
  const std::span<const uint32_t> places = rows.columns[shape_.columns.size()].values<uint32_t>();
  if (places.empty()) return;
  std::vector<Role> own(places.size());
  std::vector<int64_t> sequences(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    own[i] = roles[places[i]];
    sequences[i] = lane.sequence + places[i];
  }
  lane.taker.take(rows, own, sequences);
}

void Projection::apply(Batch& batch, std::vector<Role>& roles, Lane& lane) const {
  Batch& out = lane.converted;
  const auto convert = [&](const Conformer& conformer, Batch& in, Findings& findings) {
    if (out.columns.empty()) {
      out = Batch(shape_.columns);
      out.columns.emplace_back(TypeId::int32);
      // The conformer takes the last column for marks of deletes.
      out.columns.emplace_back(TypeId::boolean);
    }
    out.clear();
    const size_t rows = in.rows();
    out.columns[shape_.columns.size()].append_range(in.columns.back(), 0, rows);
    std::fill_n(out.columns.back().extend<uint8_t>(rows), rows, 0);
    conformer.apply(in, out, findings, lane.provenance);
  };

  // Only where a key outlives its row does it matter which rows are deleted, or do not fit.
  const bool follows_keys = shape_.merges || shape_.stamp;
  const bool are_all_compared = std::ranges::all_of(roles, is_compared);
  Batch names = follows_keys || !are_all_compared ? copy_names(batch) : Batch();
  std::vector<uint32_t> named;
  number_rows(batch);
  filter_.apply(batch);
  if (!are_all_compared) {
    std::vector<uint32_t> kept;
    const std::span<const uint32_t> places = places_of(batch);
    for (uint32_t row = 0; row < places.size(); ++row)
      is_compared(roles[places[row]]) ? kept.push_back(row) : named.push_back(places[row]);
    batch.keep(kept);
  }
  const auto name_dropped = [&](std::span<const uint32_t> before, std::span<const uint32_t> after,
                                Role role) {
    for (const uint32_t place : follows_keys ? dropped(before, after) : std::vector<uint32_t>()) {
      roles[place] = role;
      named.push_back(place);
    }
  };
  const std::vector<uint32_t> wanted(places_of(batch).begin(), places_of(batch).end());
  deleter_.apply(batch);
  name_dropped(wanted, places_of(batch), Role::deleted);
  convert(conformer_, batch, lane.findings);
  if (lane.screen && out.rows() > 0) lane.screen->screen(out);
  name_dropped(places_of(batch), out.columns[shape_.columns.size()].values<uint32_t>(), Role::excused);
  batch.columns.pop_back();
  give(out, roles, lane);

  if (!named.empty()) {
    // A key that does not fit is not in the destination.
    Findings overlooked(overlook_faults());
    names.keep(named);
    convert(*namer_, names, overlooked);
    give(out, roles, lane);
  }
  lane.sequence += static_cast<int64_t>(roles.size());
}

void scan_source(const SourceScan& scan, Cores& cores, const LoadContext& context) {
  const auto work = [&](const NextSplit& next, const CancelToken& cancel) {
    const std::unique_ptr<RowTaker> taker = scan.open_taker();
    const LoadContext reading{context.findings, cancel};
    const LoadContext screening{scan.misfits, cancel};
    Projection::Lane lane{*taker, scan.misfits,
                          scan.screen != nullptr ? scan.screen->open_writer(screening) : nullptr,
                          scan.provenance};
    Batch batch(scan.schema);
    std::vector<Role> roles;
    while (const std::optional<size_t> index = next()) {
      const Json& split = scan.splits[*index];
      lane.provenance.file = scan.source.file_of(split);
      lane.provenance.origin = scan.source.origin_of(split);
      lane.sequence = first_sequence_of(*index);
      if (scan.keeps_order) taker->begin_split(lane.provenance.file);
      for (const auto reader = scan.source.open(split, reading); reader->read(batch); batch.clear()) {
        cancel.check();
        if (scan.rows_seen != nullptr) *scan.rows_seen += batch.rows();
        roles.assign(batch.rows(), Role::due);
        if (scan.judge) scan.judge(batch, split, roles);
        scan.projection.apply(batch, roles, lane);
      }
    }
    taker->finish();
  };
  share_splits(scan.splits.size(), scan.keeps_order ? 1 : cores.count(), cores, context.cancel, work);
}

}  // namespace inlet::verify
