#include "connectors/sql/chunks.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "columns/cast.h"
#include "connectors/sql/layout.h"

namespace inlet::sql {
namespace {

constexpr size_t block_bytes = size_t{1} << 20;

std::string read_block(const ReadFile& file, uint64_t offset) {
  std::string block(std::min<uint64_t>(block_bytes, file.size() - offset), '\0');
  file.read(offset, block.size(), block.data());
  return block;
}

}  // namespace

std::string to_ascii(std::string_view json) {
  std::string ascii;
  for (size_t at = 0; at < json.size();) {
    const auto lead = static_cast<uint8_t>(json[at++]);
    const int length = std::countl_one(lead);
    if (length == 0) {
      ascii += static_cast<char>(lead);
      continue;
    }
    uint32_t code = lead & (0xFFU >> length);
    for (int i = 1; i < length && at < json.size(); ++i) code = code << 6 | (json[at++] & 0x3F);
    if (code > 0xFFFF) {
      ascii += fmt::format("\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10));
      code = 0xDC00 + (code & 0x3FF);
    }
    ascii += fmt::format("\\u{:04x}", code);
  }
  return ascii;
}

std::string from_hex(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const auto byte = whole_number<uint8_t>(text.substr(0, 2), 16);
    if (!byte) break;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

ChunkWriter::ChunkWriter(SinkSession& session, const TableDescription& ledger, std::string table_key,
                         std::string task_key)
    : table_key_(std::move(table_key)),
      task_key_(std::move(task_key)),
      chunk_length_(session.dialect().traits.chunk_length & ~1U),
      stored_(fields_of(ledger.columns)),
      rows_(Schema{{"", {}}, {"", {}}, {"", {}}, {"", TypeId::int32}, {"", {}}}) {
  if (stored_.size() != rows_.columns.size()) {
    throw Error(ErrorKind::destination, "the columns of _inlet_positions have been changed",
                "put them back as inlet-databases(7) describes them");
  }
  loader_ = session.load(ledger.name, ledger.columns);
}

void ChunkWriter::add_text(const std::string& item, std::string_view json) {
  int32_t part = 1;
  add_parts(item, to_ascii(json), part);
}

void ChunkWriter::add_text(const std::string& item, const ReadFile& json) {
  int32_t part = 1;
  for (uint64_t offset = 0; offset < json.size();) {
    std::string block = read_block(json, offset);
    // The next block starts with any character that this one cuts.
    block.resize(std::max<size_t>(valid_utf8_prefix(block), 1));
    offset += block.size();
    add_parts(item, to_ascii(block), part);
  }
}

void ChunkWriter::add_bytes(const std::string& item, const ReadFile& bytes) {
  int32_t part = 0;
  add_parts(item, std::to_string(bytes.size()), part);
  for (uint64_t offset = 0; offset < bytes.size(); offset += block_bytes)
    add_parts(item, to_hex(read_block(bytes, offset)), part);
}

void ChunkWriter::finish() {
  flush();
  loader_->finish();
}

void ChunkWriter::add_parts(const std::string& item, std::string_view ascii, int32_t& part) {
  for (size_t at = 0; at < ascii.size(); at += chunk_length_) {
    rows_.columns[0].append_bytes(table_key_);
    rows_.columns[1].append_bytes(task_key_);
    rows_.columns[2].append_bytes(item);
    rows_.columns[3].append(part++);
    rows_.columns[4].append_bytes(ascii.substr(at, chunk_length_));
    if (rows_.byte_size() >= Batch::bytes_target) flush();
  }
}

void ChunkWriter::flush() {
  if (rows_.rows() == 0) return;
  Batch converted(stored_);
  for (size_t i = 0; i < stored_.size(); ++i) cast(rows_.columns[i], converted.columns[i]);
  loader_->write(converted);
  rows_.clear();
}

}  // namespace inlet::sql
