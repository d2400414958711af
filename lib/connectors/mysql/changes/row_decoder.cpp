#include "connectors/mysql/changes/row_decoder.h"

#include <algorithm>
#include <bit>

#include "base/ids.h"
#include "columns/format.h"
#include "connectors/mysql/changes/binary_json.h"
#include "connectors/mysql/changes/cells.h"
#include "connectors/mysql/types.h"
#include "connectors/mysql/values.h"
#include "connectors/sql/naming.h"

namespace inlet::mysql::binlog {
namespace {

constexpr size_t no_cell = SIZE_MAX;

/// The server keeps them for indexes and for a missing key, and may show them to no query.
bool is_servers_column(std::string_view name) {
  return name.starts_with("DB_ROW_HASH_") || name.starts_with("!hidden!") || name == "my_row_id";
}

Error unlogged_alteration(std::string_view column, std::string_view what) {
  return gap_error(fmt::format("column {} {}, and no statement in the log says why", quote(column), what));
}

Type type_logged(const LoggedColumn& column) {
  switch (column.form) {
    case Form::integer: return integer_type(column.size, column.is_unsigned);
    case Form::year: return TypeId::int16;
    case Form::bits: return bit_type(column.precision);
    case Form::float32: return TypeId::float32;
    case Form::float64: return TypeId::float64;
    case Form::decimal: return decimal_type(column.precision, column.scale);
    case Form::date: return TypeId::date;
    case Form::datetime: return TypeId::timestamp_ntz;
    case Form::timestamp: return TypeId::timestamp;
    case Form::time:
    case Form::json: return TypeId::string;
    default: return column.collation == LoggedColumn::binary_collation ? TypeId::binary : TypeId::string;
  }
}

void append_logged_integer(const LoggedColumn& logged, std::string_view bytes, Column& column) {
  const uint64_t bits = Bytes(bytes).little(bytes.size());
  const size_t shift = 64 - 8 * bytes.size();
  column.append_integer(logged.is_unsigned ? Int128{bits}
                                           : Int128{static_cast<int64_t>(bits << shift) >> shift});
}

void set_members(const LoggedColumn& logged, uint64_t bits, std::string& text) {
  if (static_cast<size_t>(std::bit_width(bits)) > logged.labels.size())
    throw_damaged("a SET has an unknown member");
  text.clear();
  for (; bits != 0; bits &= bits - 1) {
    if (!text.empty()) text += ',';
    text += logged.labels[std::countr_zero(bits)];
  }
}

}  // namespace

ChangeDecoder::ChangeDecoder(TableMap map, const Layout& layout, const std::vector<std::string>& key,
                             const FindCharset& find_charset, Findings& findings)
    : logged_(std::move(map.columns)),
      schema_(layout.schema({})),
      readings_(schema_.size(), {no_cell}),
      findings_(findings) {
  for (size_t cell = 0; cell < logged_.size(); ++cell) match(cell, layout, find_charset);
  for (size_t i = 0; i < readings_.size(); ++i) {
    if (readings_[i].cell == no_cell) throw unlogged_alteration(schema_[i].name, "is gone");
    readings_[i].is_key = key.empty();
  }
  for (const std::string& name : key) {
    const std::optional<size_t> column = find_field(schema_, name);
    if (!column) throw gap_error(fmt::format("the key's column {} is gone", quote(name)));
    key_.push_back(*column);
    readings_[*column].is_key = true;
  }
  before_.cells.resize(logged_.size());
  before_.edits.resize(logged_.size());
  after_ = before_;
}

void ChangeDecoder::match(size_t cell, const Layout& layout, const FindCharset& find_charset) {
  LoggedColumn& logged = logged_[cell];
  const LayoutColumn* known = layout.find(logged.name);
  if (known == nullptr && is_servers_column(logged.name)) return;
  if (known == nullptr) throw unlogged_alteration(logged.name, "is new");
  const size_t index = known - layout.columns.data();
  Reading& reading = readings_[index] = {cell};
  Type type = type_logged(logged);
  if (type.id == TypeId::string && logged.form >= Form::enumeration && logged.form <= Form::string) {
    reading.charset = &find_charset(logged.collation);
    for (std::string& label : logged.labels) label = reading.charset->to_utf8(label);
  }
  if (known->type.ends_with("zerofill")) reading.shown = Shown::with_zeros;
  if (logged.padded_size == 16 && known->type == "uuid") reading.shown = Shown::as_uuid;
  if ((logged.padded_size == 16 && known->type == "inet6") ||
      (logged.padded_size == 4 && known->type == "inet4"))
    reading.shown = Shown::as_address;
  if (reading.shown == Shown::as_uuid || reading.shown == Shown::as_address) type = TypeId::string;
  if (type != schema_[index].type) throw unlogged_alteration(logged.name, "is now a " + to_string(type));
}

void ChangeDecoder::append(const Rows& rows, const Stamp& stamp, Batch& batch) {
  if (rows.columns != logged_.size()) throw_damaged("rows do not have their table's columns");
  require_columns(rows.present);
  if (rows.kind == Rows::Kind::update) require_columns(rows.present_after);
  for (Bytes in(rows.images); !in.empty();) {
    take_image(in, rows.present, before_);
    if (rows.kind != Rows::Kind::update) {
      append_row(before_, rows.kind == Rows::Kind::insert ? ChangeKind::insert : ChangeKind::remove, stamp,
                 batch);
      continue;
    }
    if (rows.is_partial) {
      take_edited_image(in, rows.present_after);
    } else {
      take_image(in, rows.present_after, after_);
    }
    ChangeKind kind = ChangeKind::update;
    if (changes_key())
      kind = append_row(before_, ChangeKind::remove, stamp, batch) ? ChangeKind::rekey : ChangeKind::insert;
    append_row(after_, kind, stamp, batch);
    if (rows.is_partial) std::ranges::fill(after_.edits, std::string_view());
  }
  report_impossible_dates(impossible_, schema_, findings_);
}

void ChangeDecoder::require_columns(std::string_view present) const {
  if (std::ranges::all_of(readings_, [&](const Reading& reading) { return has_bit(present, reading.cell); }))
    return;
  throw gap_error("a change was logged without all its columns, since binlog_row_image was not FULL",
                  "make sure that binlog_row_image is FULL for every session");
}

void ChangeDecoder::take_image(Bytes& in, std::string_view present, Image& image) const {
  size_t count = 0;
  for (size_t i = 0; i < logged_.size(); ++i) count += has_bit(present, i) ? 1 : 0;
  if (count == 0) throw_damaged("a row has no columns");
  const std::string_view nulls = in.bitmap(count);
  for (size_t i = 0, seen = 0; i < logged_.size(); ++i) {
    const LoggedColumn& column = logged_[i];
    const bool is_null = !has_bit(present, i) || has_bit(nulls, seen++);
    image.cells[i] = is_null ? std::string_view() : in.take(column.size + in.little(column.length_bytes));
  }
}

void ChangeDecoder::take_edited_image(Bytes& in, std::string_view present) {
  const uint64_t options = in.packed();
  if (options > 1)
    throw gap_error("a change was logged with binlog_row_value_options that inlet does not know");
  const std::string_view edited =
      in.bitmap(options * std::ranges::count(logged_, Form::json, &LoggedColumn::form));
  take_image(in, present, after_);
  for (size_t i = 0, seen = 0; i < logged_.size() && options == 1; ++i) {
    if (logged_[i].form != Form::json || !has_bit(edited, seen++) || after_.cells[i].data() == nullptr)
      continue;
    after_.edits[i] = std::exchange(after_.cells[i], before_.cells[i]);
  }
}

bool ChangeDecoder::changes_key() const {
  return std::ranges::any_of(key_, [&](size_t column) {
    const size_t cell = readings_[column].cell;
    const std::string_view before = before_.cells[cell], after = after_.cells[cell];
    return before != after || (before.data() == nullptr) != (after.data() == nullptr) ||
           !after_.edits[cell].empty();
  });
}

bool ChangeDecoder::append_row(const Image& image, ChangeKind kind, const Stamp& stamp, Batch& batch) {
  const size_t rows_before = batch.rows();
  const size_t impossible_before = impossible_.size();
  const size_t count = readings_.size();
  for (size_t i = 0; i < count; ++i) {
    const Reading& reading = readings_[i];
    if (image.cells[reading.cell].data() != nullptr && (kind != ChangeKind::remove || reading.is_key)) {
      const Outcome outcome = append_cell(reading, image, batch.columns[i]);
      if (outcome == Outcome::exact) [[likely]] {
        continue;
      }
      if (outcome == Outcome::not_text) {
        batch.truncate(rows_before);
        impossible_.resize(impossible_before);
        reject(image, i);
        return false;
      }
      impossible_.push_back(i);
    }
    batch.columns[i].append_null();
  }
  batch.columns[count + change_field::kind].append(kind);
  batch.columns[count + change_field::position].append_bytes(stamp.position);
  batch.columns[count + change_field::time].append(stamp.micros);
  batch.columns[count + change_field::unchanged].append_null();
  return true;
}

ChangeDecoder::Outcome ChangeDecoder::append_cell(const Reading& reading, const Image& image,
                                                  Column& column) {
  const LoggedColumn& logged = logged_[reading.cell];
  const std::string_view bytes = image.cells[reading.cell];
  switch (logged.form) {
    case Form::integer: append_logged_integer(logged, bytes, column); break;
    case Form::year: column.append<int16_t>(bytes[0] == 0 ? 0 : 1900 + static_cast<uint8_t>(bytes[0])); break;
    case Form::bits:
      column.append_integer(Bytes(bytes).big(bytes.size()) & ~uint64_t{0} >> (64 - logged.precision));
      break;
    case Form::float32: column.append(load<float>(bytes.data())); break;
    case Form::float64: column.append(load<double>(bytes.data())); break;
    case Form::decimal:
      if (column.type().id == TypeId::decimal) {
        column.append_integer(decimal_value(bytes, logged.precision, logged.scale));
      } else {
        column.append_bytes(
            decimal_text(bytes, logged.precision, logged.scale, reading.shown == Shown::with_zeros));
      }
      break;
    case Form::date:
    case Form::datetime: {
      const StoredTime time = logged.form == Form::date ? date_value(bytes) : datetime_value(bytes);
      int32_t days = 0;
      if (!to_days(time.year, time.month, time.day, days)) return Outcome::impossible_date;
      column.append_integer(logged.form == Form::date ? days : days * micros_per_day + time.micros);
      break;
    }
    case Form::timestamp: {
      const int64_t micros = timestamp_value(bytes);
      if (micros == 0) return Outcome::impossible_date;
      column.append(micros);
      break;
    }
    case Form::time: column.append_bytes(time_text(bytes, logged.scale)); break;
    case Form::json: print_json(bytes, image.edits[reading.cell], text_); [[fallthrough]];
    default: return append_string(reading, logged.form == Form::json ? text_ : bytes, column);
  }
  return Outcome::exact;
}

ChangeDecoder::Outcome ChangeDecoder::append_string(const Reading& reading, std::string_view bytes,
                                                    Column& column) {
  const LoggedColumn& logged = logged_[reading.cell];
  if (logged.is_compressed && !bytes.empty()) {
    // A value that would not shrink follows a zero.
    if (bytes[0] != 0) expand_zlib(bytes, expanded_);
    bytes = bytes[0] != 0 ? expanded_.view() : bytes.substr(1);
  }
  if (logged.form == Form::enumeration) {
    const uint64_t number = Bytes(bytes).little(bytes.size());
    if (number > logged.labels.size()) throw_damaged("an ENUM has an unknown label");
    bytes = number == 0 ? std::string_view() : logged.labels[number - 1];
  } else if (logged.form == Form::set) {
    set_members(logged, Bytes(bytes).little(bytes.size()), text_);
    bytes = text_;
  } else if (reading.charset != nullptr) {
    bytes = reading.charset->to_utf8(bytes);
  } else if (logged.padded_size > 0) {
    text_ = bytes;
    text_.resize(logged.padded_size);
    if (reading.shown == Shown::as_uuid) text_ = format_uuid(text_);
    if (reading.shown == Shown::as_address) text_ = address_text(text_);
    bytes = text_;
  }
  if (column.type().id == TypeId::string && !is_text(bytes)) return Outcome::not_text;
  column.append_bytes(bytes);
  return Outcome::exact;
}

void ChangeDecoder::reject(const Image& image, size_t column) {
  sql::RowText row{names_of(schema_), {}};
  for (size_t i = 0; i < schema_.size(); ++i) {
    std::optional<std::string>& text = row.values.emplace_back();
    const std::string_view bytes = image.cells[readings_[i].cell];
    if (bytes.data() == nullptr) continue;
    Column value(schema_[i].type);
    const bool is_exact = append_cell(readings_[i], image, value) == Outcome::exact;
    text = !is_exact                           ? "0x" + to_hex(bytes)
           : value.type().id == TypeId::binary ? "0x" + to_hex(value.bytes(0))
                                               : text_of(value, 0);
  }
  findings_.reject(row.bad_row(key_, column, "is not UTF-8", "correct the row and refresh the table"));
}

}  // namespace inlet::mysql::binlog
