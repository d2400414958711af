#include "connectors/postgres/copy_decoder.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::postgres {
namespace {

using namespace std::string_view_literals;

/// The signature, no flags and no extension.
constexpr std::string_view header = "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"sv;

std::string_view fault_of(Mishap::Kind kind) {
  switch (kind) {
    case Mishap::Kind::far_date: return "is outside the years 1 to 9999";
    case Mishap::Kind::too_many_digits: return "has more digits than its column declares";
    case Mishap::Kind::invalid_text: return "is not UTF-8";
    default: return "is not an array of one dimension that starts at 1";
  }
}

}  // namespace

void CopyDecoder::flush(Batch& batch) {
  INLET_CHECK(batch.columns.size() == layout_.types.size());
  find_rows();
  cursors_ = starts_;
  mishaps_.resize(layout_.types.size());
  bool exact = true;
  for (size_t i = 0; i < layout_.types.size(); ++i) {
    mishaps_[i].clear();
    decode_fields(layout_.types[i], cursors_, input_.data() + input_.size(), batch.columns[i], mishaps_[i]);
    exact &= mishaps_[i].empty();
  }
  for (size_t row = 0; row < cursors_.size(); ++row) {
    if (cursors_[row] != input_.data() + ends_[row]) throw malformed_data();
  }
  if (!exact) report(batch);
  input_.clear();
  ends_.clear();
}

void CopyDecoder::find_rows() {
  starts_.clear();
  size_t start = 0;
  if (!started_ && !ends_.empty()) {
    if (!input_.view().starts_with(header)) throw malformed_data();
    start = header.size();
    started_ = true;
  }
  for (const size_t end : ends_) {
    if (complete_ || end < start + 2) throw malformed_data();
    const auto fields = load_big_endian<int16_t>(input_.data() + start);
    complete_ = fields == -1;
    if (!complete_) {
      if (static_cast<size_t>(fields) != layout_.types.size()) throw malformed_data();
      starts_.push_back(input_.data() + start + 2);
    }
    start = end;
  }
}

void CopyDecoder::report(Batch& batch) {
  std::vector<bool> bad(starts_.size());
  for (size_t column = 0; column < layout_.names.size(); ++column) {
    for (const Mishap& mishap : mishaps_[column]) {
      if (!mishap.spoils_row() || bad[mishap.row]) continue;
      bad[mishap.row] = true;
      reject(column, mishap);
    }
  }
  for (size_t column = 0; column < layout_.names.size(); ++column) {
    const std::vector<Mishap>& mishaps = mishaps_[column];
    // A column's type allows only one kind of change.
    findings_.changed(
        layout_.names[column],
        layout_.types[column].wire == Wire::decimal ? change::not_a_number : change::infinite_date,
        std::ranges::count_if(mishaps, [&](const Mishap& mishap) { return !bad[mishap.row]; }));
  }
  if (std::find(bad.begin(), bad.end(), true) == bad.end()) return;
  const size_t first = batch.rows() - bad.size();
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < batch.rows(); ++row) {
    if (row < first || !bad[row - first]) kept.push_back(row);
  }
  batch.keep(kept);
}

sql::RowText CopyDecoder::row_text(size_t row) const {
  sql::RowText text{layout_.names, {}};
  const char* cursor = starts_[row];
  for (size_t i = 0; i < layout_.names.size(); ++i) {
    std::string_view value;
    text.values.emplace_back();
    if (take_field(cursor, input_.data() + ends_[row], value)) {
      text.values.back() = value_text(layout_.types[i], value);
    }
  }
  return text;
}

void CopyDecoder::reject(size_t column, const Mishap& mishap) const {
  const std::string name = enclose(layout_.names[column], '"');
  const std::string hint = mishap.kind == Mishap::Kind::invalid_text
                               ? fmt::format("select textsend({}) in a query to load its bytes", name)
                               : fmt::format("select {}::text in a query", name);
  findings_.reject(row_text(mishap.row).bad_row(layout_.key, column, fault_of(mishap.kind), hint));
}

}  // namespace inlet::postgres
