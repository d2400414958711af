#include "connectors/sql/screen.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "columns/format.h"
#include "connectors/sql/layout.h"
#include "connectors/sql/naming.h"

namespace inlet::sql {
namespace {

/// Is told the index of a value, and what completes "'value' ...".
using Report = std::function<void(size_t, std::string)>;

void check_bytes(const TableColumn& column, const Column& values, const Report& report) {
  const bool is_text = values.type().id == TypeId::string;
  const uint64_t length = column.field.length > 0 ? column.field.length : UINT64_MAX;
  const uint64_t bytes_max = column.limits.bytes_max > 0 ? column.limits.bytes_max : UINT64_MAX;
  const uint64_t safe = std::min(length, bytes_max);
  for (size_t row = 0; safe < values.data().size() && row < values.size(); ++row) {
    const std::string_view value = values.bytes(row);
    if (value.size() <= safe) continue;
    if (value.size() > bytes_max || !is_text || count_characters(value) > length) report(row, "is too long");
  }
  if (!is_text || !column.limits.refuses_nul || values.data().view().find('\0') == std::string_view::npos)
    return;
  for (size_t row = 0; row < values.size(); ++row) {
    if (values.bytes(row).find('\0') != std::string_view::npos) report(row, "holds a NUL character");
  }
}

void check_floats(const ColumnLimits& limits, const Column& values, const Report& report) {
  for (size_t row = 0; (limits.refuses_nan || limits.refuses_infinity) && row < values.size(); ++row) {
    const double value =
        values.type().id == TypeId::float32 ? values.value<float>(row) : values.value<double>(row);
    if ((limits.refuses_nan && std::isnan(value)) || (limits.refuses_infinity && std::isinf(value)))
      report(row, "cannot be stored");
  }
}

void check_integers(const ColumnLimits& limits, const Column& values, const Report& report) {
  for (size_t row = 0; (limits.lowest || limits.highest || limits.step > 1) && row < values.size(); ++row) {
    const Int128 value = values.integer(row);
    if (value < limits.lowest.value_or(value) || value > limits.highest.value_or(value))
      report(row, "is out of range");
    if (limits.step > 1 && value % limits.step != 0) report(row, "has too many digits");
  }
}

void check_values(const TableColumn& column, const Column& values, const Report& to) {
  // The slot of a NULL may hold anything.
  const Report report = [&](size_t row, std::string fault) {
    if (!values.is_null(row)) to(row, std::move(fault));
  };
  if (values.type().id == TypeId::list) {
    const std::span<const uint32_t> ends = values.offsets().subspan(1);
    return check_values(column, values.children()[0], [&](size_t element, const std::string& fault) {
      report(std::ranges::upper_bound(ends, element) - ends.begin(), "has an element that " + fault);
    });
  }
  if (values.type().is_bytes()) {
    check_bytes(column, values, report);
  } else if (values.type().is_float()) {
    check_floats(column.limits, values, report);
  } else if (!values.type().is_nested()) {
    check_integers(column.limits, values, report);
  }
  for (size_t row = 0; column.limits.check && row < values.size(); ++row) {
    if (values.is_null(row)) continue;
    if (std::string fault = column.limits.check(values, row); !fault.empty()) to(row, std::move(fault));
  }
}

struct Misfit {
  size_t column;
  std::string fault;
};

BadRow bad_row(const std::vector<TableColumn>& columns, const std::vector<size_t>& key, const Batch& batch,
               size_t row, const Misfit& misfit) {
  const Schema schema = fields_of(columns);
  RowText text{names_of(schema), {}};
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& values = batch.columns[i];
    text.values.push_back(values.is_null(row) ? std::nullopt : std::optional(text_of(values, row)));
  }
  BadRow bad{text.label(key), schema[misfit.column].name,
             fmt::format("{} {} (the column is {})", quote(*text.values[misfit.column]), misfit.fault,
                         columns[misfit.column].type),
             "correct the value or change the destination's column"};
  append_json(bad.raw, schema, batch, row);
  return bad;
}

}  // namespace

void screen_rows(const std::vector<TableColumn>& columns, const std::vector<size_t>& key, Batch& batch,
                 Findings& findings) {
  std::map<size_t, Misfit> misfits;
  for (size_t i = 0; i < columns.size(); ++i) {
    check_values(columns[i], batch.columns[i],
                 [&](size_t row, std::string fault) { misfits.emplace(row, Misfit{i, std::move(fault)}); });
  }
  if (misfits.empty()) return;
  for (const auto& [row, misfit] : misfits) findings.reject(bad_row(columns, key, batch, row, misfit));
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < batch.rows(); ++row) {
    if (!misfits.contains(row)) kept.push_back(row);
  }
  batch.keep(kept);
}

}  // namespace inlet::sql
