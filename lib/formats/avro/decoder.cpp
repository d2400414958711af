#include "formats/avro/decoder.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "formats/typed/table.h"
#include "formats/typed/values.h"

namespace inlet::avro {
namespace {

using Action = Step::Action;
using typed::damaged;

constexpr uint64_t weightless_items_max = uint64_t{1} << 22;
constexpr int skipped_nesting_max = 1000;
constexpr std::string_view too_deep = "value below recursiveFieldMaxDepth left out";

size_t count_columns(const Schema& fields) {
  size_t count = fields.size();
  for (const Field& field : fields) count += count_columns(field.type.children);
  return count;
}

void check_texts(const Column& column) {
  if (column.type().id == TypeId::string) typed::check_text(column, 0);
  for (const Column& child : column.children()) check_texts(child);
}

/// The unscaled value as bytes, and then the scale.
void append_big_decimal(std::string_view bytes, Column& out) {
  constexpr int digits_max = 2000;
  typed::Cursor in(bytes);
  const std::string_view unscaled = in.take(static_cast<uint64_t>(in.zigzag()));
  const int64_t scale = in.zigzag();
  if (scale > digits_max || scale < -digits_max) typed::refuse_value(TypeId::string);
  Column text(TypeId::string);
  typed::append_big_endian(text, unscaled, digits_max, static_cast<int>(std::max<int64_t>(scale, 0)));
  const size_t zeros = scale < 0 && text.bytes(0) != "0" ? static_cast<size_t>(-scale) : 0;
  out.append_bytes(std::string(text.bytes(0)) + std::string(zeros, '0'));
}

Error not_in_schema(std::string_view what, std::string_view name) {
  return {ErrorKind::config, fmt::format("avroSchema lacks the {} {}", what, quote(name)),
          "add it to the schema, or leave the option out"};
}

}  // namespace

Decoder::Decoder(const Plan& plan, Findings& findings)
    : plan_(plan),
      findings_(findings),
      root_(Type::structure(plan.columns)),
      rows_max_(typed::batch_rows_for(count_columns(plan.columns))) {}

void Decoder::start_block(std::string_view bytes, uint64_t rows) {
  in_ = typed::Cursor(bytes);
  items_left_ = 4 * bytes.size() + weightless_items_max;
  spend(rows_left_ = rows);
}

bool Decoder::append_rows(Batch& batch) {
  const size_t start = in_.rest().size();
  const auto taken = [&] { return batch_bytes_ + start - in_.rest().size(); };
  const uint64_t items_start = items_left_;
  size_t rows = batch.rows();
  const auto has_room = [&] {
    return rows < rows_max_ && taken() < Batch::bytes_target &&
           items_start - items_left_ < Batch::bytes_target;
  };
  std::swap(root_.children(), batch.columns);
  try {
    Column& out = plan_.is_struct ? root_ : root_.children()[0];
    for (; rows_left_ > 0 && has_room(); --rows_left_, ++rows) read(plan_.root, out);
  } catch (const Error& error) {
    std::swap(root_.children(), batch.columns);
    if (failed_ == nullptr) throw;
    throw error.within(fmt::format("column {}", quote(failed_->path)));
  }
  std::swap(root_.children(), batch.columns);
  root_.clear();
  if (rows_left_ == 0 && !in_.rest().empty()) damaged("a block has more bytes than its records");
  const bool goes_on = has_room();
  batch_bytes_ = taken();
  return goes_on;
}

void Decoder::finish(const Batch& batch) {
  batch_bytes_ = 0;
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    try {
      check_texts(batch.columns[i]);
    } catch (const Error& error) {
      throw error.within(fmt::format("column {}", quote(plan_.columns[i].name)));
    }
  }
  for (const auto& [subject, count] : changes_) findings_.changed(subject.first->path, subject.second, count);
  changes_.clear();
}

size_t Decoder::read_index(size_t count) {
  const auto index = static_cast<uint64_t>(in_.zigzag());
  if (index >= count) [[unlikely]] {
    damaged("a union or an enum has no such choice");
  }
  return index;
}

void Decoder::read(const Step& outer, Column& out) {
  // No branch is a union itself.
  const Step& step =
      outer.action == Action::choice ? outer.children[read_index(outer.children.size())] : outer;
  switch (step.action) {
    case Action::null: return out.append_null();
    case Action::boolean: {
      const uint8_t value = in_.byte();
      if (value > 1) typed::refuse_value(out.type());
      return out.append(value);
    }
    case Action::int32: {
      const int64_t value = in_.zigzag();
      if (value != static_cast<int32_t>(value)) typed::refuse_value(out.type());
      return out.append(static_cast<int32_t>(value));
    }
    case Action::int64: return out.append(in_.zigzag());
    case Action::float32: return out.append(load<float>(in_.take(sizeof(float)).data()));
    case Action::float64: return out.append(load<double>(in_.take(sizeof(double)).data()));
    case Action::to_float: return read_to_float(step.node->kind, out);
    case Action::bytes: return out.append_bytes(read_bytes());
    case Action::fixed: return out.append_bytes(in_.take(step.node->size));
    case Action::symbol: {
      const size_t index = read_index(step.symbols.size());
      if (step.symbols[index] == nullptr) throw not_in_schema("symbol", step.node->symbols[index]);
      return out.append_bytes(*step.symbols[index]);
    }
    case Action::logical: return read_logical(step, out);
    case Action::record: read_fields(step, out); return out.end_struct();
    case Action::empty_record: read_fields(step, out); return out.append_bytes(typed::empty_struct);
    case Action::array:
    case Action::map: return read_entries(step, out);
    case Action::member: return read_member(step.children[0], out);
    default: throw not_in_schema("branch", step.node->name);
  }
}

void Decoder::read_fields(const Step& step, Column& out) {
  for (const Step& field : step.children) {
    try {
      if (field.action < Action::constant) [[likely]] {
        read(field, out.children()[field.column]);
      } else {
        read_field(field, out);
      }
    } catch (const Error&) {
      if (failed_ == nullptr) failed_ = &field;
      throw;
    }
  }
}

void Decoder::read_field(const Step& field, Column& parent) {
  if (field.action == Action::skip || field.action == Action::too_deep) {
    if (skip(*field.node, 0) && field.action == Action::too_deep) ++changes_[{&field, too_deep}];
  } else if (field.action == Action::constant) {
    const typed::Cursor block = std::exchange(in_, typed::Cursor(field.constant.view()));
    const uint64_t items_left = std::exchange(items_left_, weightless_items_max);
    read(field.children[0], parent.children()[field.column]);
    in_ = block;
    items_left_ = items_left;
  } else {
    read(field, parent.children()[field.column]);
  }
}

void Decoder::read_member(const Step& member, Column& out) {
  read_field(member, out);
  for (size_t i = 0; i < out.children().size(); ++i) {
    if (i != member.column || member.action == Action::too_deep) out.children()[i].append_null();
  }
  out.end_struct();
}

void Decoder::spend(uint64_t items) {
  if (items > items_left_) damaged("a block has more values than its size allows");
  items_left_ -= items;
}

uint64_t Decoder::next_items() {
  const int64_t count = in_.zigzag();
  // A negative count has the items' size after it.
  if (count < 0) in_.zigzag();
  const uint64_t items = count < 0 ? 0 - static_cast<uint64_t>(count) : count;
  spend(items);
  return items;
}

void Decoder::read_entries(const Step& step, Column& out) {
  while (uint64_t items = next_items()) {
    const auto read_item = [&] {
      if (step.action == Action::map) out.children()[0].append_bytes(read_bytes());
      read(step.children[0], out.children().back());
    };
    const size_t before = in_.rest().size();
    read_item();
    // An item of no bytes still takes memory in each of its columns.
    if (in_.rest().size() == before) spend(items * (count_columns(out.type().children) - 1));
    while (--items > 0) read_item();
  }
  out.end_list();
}

void Decoder::read_to_float(Kind kind, Column& out) {
  if (kind == Kind::float32) return out.append<double>(load<float>(in_.take(sizeof(float)).data()));
  const int64_t value = in_.zigzag();
  const bool is_double = out.type().id == TypeId::float64;
  const double near = is_double ? static_cast<double>(value) : static_cast<float>(value);
  if (static_cast<Int128>(near) != value) {
    throw Error(ErrorKind::config, fmt::format("{} would lose digits as a {}", value, to_string(out.type())),
                "give the field its own type in avroSchema");
  }
  is_double ? out.append(near) : out.append(static_cast<float>(near));
}

void Decoder::read_logical(const Step& step, Column& out) {
  const Node& node = *step.node;
  if (node.logical == Logical::uuid) return out.append_bytes(format_uuid(in_.take(node.size)));
  if (node.logical == Logical::big_decimal) return append_big_decimal(read_bytes(), out);
  if (node.logical == Logical::decimal) {
    const std::string_view bytes = node.kind == Kind::fixed ? in_.take(node.size) : read_bytes();
    return typed::append_big_endian(out, bytes, node.precision, node.scale);
  }
  int64_t value = in_.zigzag();
  if (node.logical == Logical::time) return out.append_bytes(typed::time_text(value, node.nanos_per_unit));
  if (node.nanos_per_unit == 1) {
    if (value % 1000 != 0) ++changes_[{&step, change::digits_cut}];
    value = floor_div(value, 1000);
  } else if (__builtin_mul_overflow(value, 1000, &value)) {
    typed::refuse_value(out.type());
  }
  out.append(value);
}

bool Decoder::skip(const Node& node, int depth) {
  if (depth > skipped_nesting_max) {
    throw Error(ErrorKind::unsupported,
                fmt::format("a value is nested more than {} deep", skipped_nesting_max));
  }
  switch (node.kind) {
    case Kind::null: return false;
    case Kind::boolean: in_.byte(); break;
    case Kind::float32: in_.take(sizeof(float)); break;
    case Kind::float64: in_.take(sizeof(double)); break;
    case Kind::bytes:
    case Kind::string: read_bytes(); break;
    case Kind::fixed: in_.take(node.size); break;
    case Kind::choice: return skip(*node.children[read_index(node.children.size())], depth);
    case Kind::record: {
      const size_t before = in_.rest().size();
      for (const Member& member : node.members) skip(*member.type, depth + 1);
      if (in_.rest().size() == before) spend(1);
      break;
    }
    case Kind::array:
    case Kind::map: {
      bool has_items = false;
      while (uint64_t items = next_items()) {
        for (has_items = true; items > 0; --items) {
          if (node.kind == Kind::map) read_bytes();
          skip(*node.children[0], depth + 1);
        }
      }
      return has_items;
    }
    default: in_.varint();
  }
  return true;
}

}  // namespace inlet::avro
