#include "connectors/postgres/changes/change_rows.h"

#include "base/text.h"
#include "connectors/postgres/changes/table_layout.h"
#include "connectors/postgres/field_writer.h"

namespace inlet::postgres {
namespace {

using ValueForm = TupleValue::Form;

constexpr size_t held_rows_max = 1024;

}  // namespace

ChangeRows::ChangeRows(std::vector<SourceColumn> columns, std::vector<size_t> key, Follower& follower,
                       StreamControl& control)
    : columns_(std::move(columns)),
      follower_(follower),
      control_(control),
      decoder_(layout_, follower.findings()) {
  layout_.key = std::move(key);
  for (const SourceColumn& column : columns_) {
    layout_.names.push_back(column.name);
    layout_.types.push_back(column.type);
    schema_.push_back(field_of(column));
    has_conversions_ |= column.type.conversion != ColumnType::Conversion::none;
  }
  constexpr Wire wires[change_field::count] = {Wire::byte, Wire::bytes, Wire::timestamp, Wire::bytes};
  const Schema fields = change_field::schema();
  for (size_t i = 0; i < fields.size(); ++i) {
    layout_.types.push_back({wires[i], fields[i].type});
    schema_.push_back(fields[i]);
  }
  batch_ = Batch(schema_);
  decoder_.expect_no_header();
}

bool ChangeRows::needs_server(size_t column, ValueForm form) const {
  const ColumnType& type = columns_[column].type;
  if (form == ValueForm::binary) return has_conversions_ && type.conversion != ColumnType::Conversion::none;
  return form == ValueForm::text && (type.wire != Wire::bytes || type.type.id != TypeId::string);
}

void ChangeRows::add(ChangeKind kind, const Tuple& row, const CommitStamp& commit) {
  bool waits = !held_.empty();
  for (size_t i = 0; i < row.size() && !waits; ++i) waits = needs_server(i, row[i].form);
  if (waits) return hold(kind, row, commit);
  write(kind, row, commit);
}

void ChangeRows::flush() {
  release_held();
  decoder_.flush(batch_);
  hand_over();
}

void ChangeRows::hold(ChangeKind kind, const Tuple& row, const CommitStamp& commit) {
  Held held{kind, commit};
  for (const TupleValue& value : row) {
    held.forms.push_back(value.form);
    held.values.emplace_back(value.bytes);
    held_bytes_ += sizeof(std::string) + value.bytes.size();
  }
  held_.push_back(std::move(held));
  if (held_.size() >= held_rows_max || held_bytes_ >= Batch::bytes_target) release_held();
}

void ChangeRows::release_held() {
  if (held_.empty()) return;
  for (size_t column = 0; column < columns_.size(); ++column) convert(column);
  Tuple row(columns_.size());
  for (const Held& held : held_) {
    for (size_t i = 0; i < row.size(); ++i) row[i] = {held.forms[i], held.values[i]};
    write(held.kind, row, held.commit);
  }
  held_.clear();
  held_bytes_ = 0;
}

void ChangeRows::convert(size_t column) {
  std::vector<std::string*> values;
  std::vector<Parameter> parameters;
  std::vector<std::string> rows;
  for (Held& held : held_) {
    if (!needs_server(column, held.forms[column])) continue;
    values.push_back(&held.values[column]);
    parameters.push_back(
        {std::move(held.values[column]), columns_[column].type_oid, held.forms[column] == ValueForm::binary});
    rows.push_back(fmt::format("(${})", parameters.size()));
  }
  if (values.empty()) return;
  const std::string statement = fmt::format("SELECT {} FROM (VALUES {}) AS logged(v)",
                                            columns_[column].type.select("v"), join(rows, ","));
  try {
    const Result converted = control_.use([&](Connection& connection) {
      return connection.execute_typed(statement, parameters, true, control_.cancel());
    });
    if (converted.rows() != values.size()) throw malformed_data();
    for (size_t row = 0; row < values.size(); ++row) *values[row] = converted.bytes(row, 0);
  } catch (const Error& error) {
    if (error.retryable() || error.code().empty()) throw;
    throw gap_error(fmt::format("the type of the column {} no longer reads a logged value: {}",
                                quote(columns_[column].name), error.message()));
  }
}

void ChangeRows::write(ChangeKind kind, const Tuple& row, const CommitStamp& commit) {
  size_t size = 2 + 4 * layout_.types.size() + sizeof kind + commit.position.size() + sizeof commit.time;
  bool has_unchanged = false;
  for (const TupleValue& value : row) {
    size += value.bytes.size();
    has_unchanged |= value.form == ValueForm::unchanged;
  }
  FieldWriter out{decoder_.input().extend(size + (has_unchanged ? row.size() : 0))};
  out.put(static_cast<uint16_t>(layout_.types.size()));
  for (const TupleValue& value : row) value.is_present() ? out.put_bytes(value.bytes) : out.put_null();
  *out.start_field(sizeof kind) = static_cast<char>(kind);
  out.put_bytes(commit.position);
  out.put_number(commit.time);
  if (has_unchanged) {
    char* flags = out.start_field(row.size());
    for (const TupleValue& value : row) *flags++ = value.form == ValueForm::unchanged ? 1 : 0;
  } else {
    out.put_null();
  }
  decoder_.end_message();
  if (!decoder_.is_full()) return;
  decoder_.flush(batch_);
  if (batch_.rows() >= Batch::rows_target || batch_.byte_size() >= Batch::bytes_target) hand_over();
}

void ChangeRows::hand_over() {
  if (batch_.rows() == 0) return;
  follower_.add(batch_);
  batch_.clear();
}

}  // namespace inlet::postgres
