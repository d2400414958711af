#include "engine/capture/spool.h"

#include <algorithm>

#include "base/text.h"
#include "columns/cast.h"
#include "columns/pack.h"
#include "columns/widen.h"
#include "engine/mapping.h"

namespace inlet::capture {
namespace {

constexpr size_t spool_memory_max = size_t{32} << 20;
constexpr size_t spooled_change_fields[] = {change_field::kind, change_field::time, change_field::unchanged};

Schema with_spool_fields(Schema columns) {
  const Schema fields = change_field::schema();
  for (const size_t field : spooled_change_fields) columns.push_back(fields[field]);
  return columns;
}

/// change_field::unchanged for other columns. `origins` has the old index of each.
Column rearranged_flags(const Column& flags, const std::vector<std::optional<size_t>>& origins) {
  Column out(TypeId::binary);
  for (size_t row = 0; row < flags.size(); ++row) {
    if (flags.is_null(row)) {
      out.append_null();
      continue;
    }
    for (const std::optional<size_t>& origin : origins)
      out.data().push(origin ? flags.bytes(row)[*origin] : '\0');
    out.end_bytes();
  }
  return out;
}

Batch with_columns(Batch batch, const Schema& from, const Schema& to) {
  const size_t rows = batch.rows();
  Batch out(to);
  std::vector<std::optional<size_t>> origins;
  for (size_t i = 0; i < to.size(); ++i) {
    const std::optional<size_t> origin = origins.emplace_back(find_field(from, to[i].name));
    if (!origin) {
      out.columns[i].append_nulls(rows);
    } else if (from[*origin].type == to[i].type) {
      out.columns[i] = std::move(batch.columns[*origin]);
    } else {
      cast(batch.columns[*origin], out.columns[i]);
    }
  }
  out.columns.push_back(std::move(batch.columns[from.size() + spool_field::kind]));
  out.columns.push_back(std::move(batch.columns[from.size() + spool_field::time]));
  out.columns.push_back(rearranged_flags(batch.columns[from.size() + spool_field::unchanged], origins));
  return out;
}

}  // namespace

Buffer pack_bad_row(const BadRow& row) {
  Column parts(TypeId::binary);
  for (const std::string* part : {&row.where, &row.column, &row.reason, &row.hint, &row.raw})
    parts.append_bytes(*part);
  Buffer bytes;
  pack(parts, bytes);
  return bytes;
}

BadRow unpack_bad_row(std::string_view bytes) {
  Column parts(TypeId::binary);
  unpack(bytes, parts);
  const auto part = [&](size_t index) { return std::string(parts.bytes(index)); };
  return {part(0), part(1), part(2), part(3), part(4)};
}

ScratchFile make_spool_file() { return ScratchFile("captured changes", spool_memory_max); }

Spool::Spool(ScratchFile& file, const CapturedTable& table, const WriteSpec& write, TableMark mark,
             int64_t clock_micros)
    : file_(file),
      table_(table),
      write_(write),
      start_(std::move(mark)),
      layout_(start_.layout),
      findings_({.set_aside = [this](const BadRow& row) { return keep_bad_row(row); }}),
      latest_(start_),
      clock_micros_(clock_micros) {}

void Spool::set_columns(const Schema& columns, const std::vector<std::string>& primary_key) {
  if (shapes_.empty() || !are_alike(shapes_.back(), columns)) shapes_.push_back(columns);
  primary_key_ = primary_key;
}

void Spool::add(Batch& changes) {
  if (error_ || changes.rows() == 0) return;
  INLET_CHECK(!shapes_.empty() && changes.columns.size() == shapes_.back().size() + change_field::count);
  const size_t width = shapes_.back().size();
  if (keeps_history())
    stamp(changes.columns[width + change_field::position], changes.columns[width + change_field::time]);
  has_unchanged_ |= changes.columns[width + change_field::unchanged].null_count() < changes.rows();
  Buffer bytes;
  bytes.reserve(changes.byte_size());
  for (size_t i = 0; i < width; ++i) pack(changes.columns[i], bytes);
  for (const size_t field : spooled_change_fields) pack(changes.columns[width + field], bytes);
  segments_.back().chunks.push_back(store(bytes.view(), changes.rows()));
}

void Spool::truncate(const LogPosition& position, int64_t time_micros) {
  if (error_) return;
  if (!write_.merges())
    return findings_.warn("the source's table was truncated, and an append keeps its rows");
  if (!keeps_history()) {
    segments_.back() = {time_micros};
    return;
  }
  if (position != latest_.position) previous_.layout = latest_.layout;
  enter_transaction(position, time_micros);
  drop_last_rows(std::exchange(latest_rows_, 0));
  if (!segments_.back().chunks.empty()) {
    segments_.back().mark = previous_;
    segments_.back().clock_micros = clock_micros_ - 1;
    segments_.emplace_back();
  }
  // If there is an earlier one, it has ended every version already.
  if (!segments_.back().truncated_micros) segments_.back().truncated_micros = clock_micros_;
}

void Spool::stop(const Error& error) {
  if (!error_) error_ = error;
}

void Spool::finish(const LogPosition& end) {
  end_ = {std::max(end, start_.position), layout_};
  Segment& last = segments_.back();
  last.mark = end_;
  last.clock_micros = clock_micros_;
  const bool has_news = !findings_.report().empty() || !bad_rows_.empty();
  if (last.chunks.empty() && !last.truncated_micros && !has_news) return segments_.clear();
  for (Segment& segment : segments_) unite_columns(segment);
  if (write_.marks_dropped && !shapes_.empty() && last.columns.size() > shapes_.back().size())
    segments_.push_back({{}, {}, shapes_.back(), end_, clock_micros_, true});
}

Batch Spool::read(const Segment& segment, const Chunk& chunk) const {
  Buffer bytes;
  file_.read(chunk.offset, chunk.size, bytes.extend(chunk.size));
  const Schema& shape = shapes_[chunk.shape];
  Batch batch(with_spool_fields(shape));
  unpack(bytes.view(), batch);
  if (batch.rows() > chunk.rows) batch.truncate(chunk.rows);
  if (are_alike(shape, segment.columns)) return batch;
  return with_columns(std::move(batch), shape, segment.columns);
}

void Spool::replay_findings(Findings& findings) const {
  findings.add(findings_);
  for (const Chunk& chunk : bad_rows_) {
    Buffer bytes;
    file_.read(chunk.offset, chunk.size, bytes.extend(chunk.size));
    findings.reject(unpack_bad_row(bytes.view()));
  }
}

Chunk Spool::store(std::string_view bytes, size_t rows) {
  const Chunk chunk{file_.size(), bytes.size(), rows, shapes_.size() - 1};
  file_.write(bytes);
  return chunk;
}

bool Spool::keep_bad_row(const BadRow& row) {
  bad_rows_.push_back(store(pack_bad_row(row).view(), 1));
  return true;
}

void Spool::enter_transaction(std::string_view position, int64_t time_micros) {
  if (position == latest_.position) return;
  std::swap(previous_.position, latest_.position);
  latest_.position = position;
  latest_rows_ = 0;
  // Commit times may be whole seconds, and need not rise with the log.
  clock_micros_ = std::max(time_micros, clock_micros_ + 1);
}

void Spool::stamp(const Column& positions, Column& times) {
  // The layout after a transaction is taken to be that under which its last batch came.
  const LogPosition before = latest_.position;
  const Json earlier_layout = std::exchange(latest_.layout, layout_);
  auto* stamps = times.data().as<int64_t>();
  for (size_t row = 0; row < positions.size(); ++row) {
    enter_transaction(positions.bytes(row), stamps[row]);
    stamps[row] = clock_micros_;
    ++latest_rows_;
  }
  if (latest_.position != before) previous_.layout = previous_.position == before ? earlier_layout : layout_;
}

void Spool::drop_last_rows(size_t count) {
  for (std::vector<Chunk>& chunks = segments_.back().chunks; count > 0;) {
    const size_t dropped = std::min(count, chunks.back().rows);
    count -= dropped;
    chunks.back().rows -= dropped;
    if (chunks.back().rows == 0) chunks.pop_back();
  }
}

void Spool::unite_columns(Segment& segment) {
  if (shapes_.empty()) return;
  const bool is_last = &segment == &segments_.back();
  const size_t last = is_last ? shapes_.size() - 1 : segment.chunks.back().shape;
  segment.columns = shapes_[last];
  for (size_t shape = segment.chunks.empty() ? last : segment.chunks.front().shape; shape < last; ++shape) {
    for (const Field& field : shapes_[shape]) {
      const std::optional<size_t> known = find_field(segment.columns, field.name);
      if (!known) {
        segment.columns.push_back(field);
        continue;
      }
      Type& type = segment.columns[*known].type;
      const std::optional<Type> both = type == field.type ? type : widened(field.type, type);
      if (!both) {
        return stop({ErrorKind::gap, fmt::format("column {} has changed from {} to {}", quote(field.name),
                                                 to_string(field.type), to_string(type))});
      }
      type = *both;
    }
  }
}

}  // namespace inlet::capture
