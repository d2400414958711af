#include "delta/deletion_vector.h"

#include <roaring/roaring.h>

#include <algorithm>

#include "base/buffer.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "delta/bitmap_check.h"
#include "delta/paths.h"
#include "delta/z85.h"
#include "formats/typed/bytes.h"

namespace inlet::delta {
namespace {

constexpr uint32_t portable_magic = 1681511377;
/// An older form of Spark's, whose counts are big-endian.
constexpr uint32_t native_magic = 1681511376;

[[noreturn]] void fail(const std::string& reason) { throw Error(ErrorKind::data, reason); }

std::string decode(std::string_view text) {
  std::optional<std::string> bytes = decode_z85(text);
  if (!bytes) fail(fmt::format("{} is not Z85", quote(text)));
  return std::move(*bytes);
}

std::string read_checked(const ReadFile& file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() || offset + size + 8 > file.size()) {
    fail(fmt::format("it lies outside '{}'", file.name()));
  }
  std::string record(size + 8, '\0');
  file.read(offset, record.size(), record.data());
  const uint32_t checksum = typed::crc32_of({record.data() + 4, size});
  if (load_big_endian<uint32_t>(record.data()) != size ||
      load_big_endian<uint32_t>(&record[size + 4]) != checksum) {
    fail(fmt::format("its length or checksum in '{}' is wrong", file.name()));
  }
  return record.substr(4, size);
}

std::string bytes_of_uuid(const std::string& uuid) {
  const std::string hex = replace_all(uuid, "-", "");
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  return bytes;
}

}  // namespace

void DeletionVector::Free::operator()(roaring_bitmap_s* bitmap) const { roaring_bitmap_free(bitmap); }

std::optional<std::string> deletion_vector_uri(const Json& descriptor) {
  constexpr size_t uuid_length = 20;
  if (descriptor.is_null()) return std::nullopt;
  const std::string& kind = descriptor["storageType"].as_string();
  const std::string& name = descriptor["pathOrInlineDv"].as_string();
  if (kind == "i") return std::nullopt;
  if (kind == "p") return name;
  if (kind != "u" || name.size() < uuid_length)
    fail(fmt::format("its storage type {} is unknown", quote(kind)));
  const size_t uuid = name.size() - uuid_length;
  return uri_of(join_path(name.substr(0, uuid), vector_file_name(format_uuid(decode(name.substr(uuid))))));
}

DeletionVector DeletionVector::fetch(const Storage& table, const Json& descriptor) {
  try {
    const std::string& kind = descriptor["storageType"].as_string();
    const std::string& name = descriptor["pathOrInlineDv"].as_string();
    const uint64_t size = descriptor["sizeInBytes"].as_int();
    DeletionVector vector =
        parse(kind == "i" ? decode(name).substr(0, size)
                          : read_checked(*open_uri(table, deletion_vector_uri(descriptor).value()),
                                         descriptor["offset"].int_or(1), size));
    if (Json(vector.size()) != descriptor["cardinality"])
      fail("it does not hold as many rows as the log says");
    return vector;
  } catch (const Error& error) {
    throw error.within("cannot read its deletion vector");
  }
}

DeletionVector DeletionVector::parse(std::string_view data) {
  DeletionVector vector;
  typed::Cursor in(data);
  const auto take_bitmap = [&](uint32_t high_bits) {
    const std::string_view bytes = take_sound_bitmap(in);
    auto& bitmap = vector.bitmaps_[high_bits];
    if (bitmap) fail("it has a bitmap twice");
    bitmap.reset(roaring_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()));
    if (!bitmap) throw std::bad_alloc();
  };
  const auto magic = in.number<uint32_t>();
  if (magic == portable_magic) {
    for (auto left = in.number<uint64_t>(); left > 0; --left) take_bitmap(in.number<uint32_t>());
  } else if (__builtin_bswap32(magic) == native_magic) {
    const uint32_t count = __builtin_bswap32(in.number<uint32_t>());
    for (uint32_t high_bits = 0; high_bits < count; ++high_bits) {
      in.take(4);
      take_bitmap(high_bits);
    }
  } else {
    fail("its format is unknown");
  }
  return vector;
}

bool DeletionVector::contains(uint64_t row) const {
  const auto bitmap = bitmaps_.find(static_cast<uint32_t>(row >> 32));
  return bitmap != bitmaps_.end() &&
         roaring_bitmap_contains(bitmap->second.get(), static_cast<uint32_t>(row));
}

uint64_t DeletionVector::size() const {
  uint64_t total = 0;
  for (const auto& [high_bits, bitmap] : bitmaps_) total += roaring_bitmap_get_cardinality(bitmap.get());
  return total;
}

std::vector<uint32_t> DeletionVector::list(uint64_t first, size_t count) const {
  std::vector<uint32_t> rows;
  for (const auto& [high_bits, bitmap] : bitmaps_) {
    const uint64_t base = uint64_t{high_bits} << 32;
    const uint64_t low = std::max(first, base);
    const uint64_t high = std::min(first + count, base + (uint64_t{1} << 32));
    if (low >= high) continue;
    const std::unique_ptr<roaring_bitmap_s, Free> part(roaring_bitmap_from_range(low - base, high - base, 1));
    roaring_bitmap_and_inplace(part.get(), bitmap.get());
    const size_t start = rows.size();
    rows.resize(start + roaring_bitmap_get_cardinality(part.get()));
    roaring_bitmap_to_uint32_array(part.get(), rows.data() + start);
    for (size_t i = start; i < rows.size(); ++i) rows[i] = static_cast<uint32_t>(base + rows[i] - first);
  }
  return rows;
}

roaring_bitmap_s* DeletionVector::bitmap_for(uint32_t high_bits) {
  auto& bitmap = bitmaps_[high_bits];
  if (!bitmap) bitmap.reset(roaring_bitmap_create());
  return bitmap.get();
}

void DeletionVector::add(uint64_t row) {
  roaring_bitmap_add(bitmap_for(static_cast<uint32_t>(row >> 32)), static_cast<uint32_t>(row));
}

void DeletionVector::add(const DeletionVector& other) {
  for (const auto& [high_bits, bitmap] : other.bitmaps_)
    roaring_bitmap_or_inplace(bitmap_for(high_bits), bitmap.get());
}

std::string DeletionVector::serialize() const {
  Buffer data;
  data.push(portable_magic);
  data.push<uint64_t>(bitmaps_.size());
  for (const auto& [high_bits, bitmap] : bitmaps_) {
    const std::unique_ptr<roaring_bitmap_s, Free> packed(roaring_bitmap_copy(bitmap.get()));
    roaring_bitmap_run_optimize(packed.get());
    data.push(high_bits);
    roaring_bitmap_portable_serialize(packed.get(),
                                      data.extend(roaring_bitmap_portable_size_in_bytes(packed.get())));
  }
  return std::string(data.view());
}

std::string vector_file_name(std::string_view uuid) { return fmt::format("deletion_vector_{}.bin", uuid); }

Json DeletionVectorWriter::write(const DeletionVector& vector) {
  Buffer record;
  if (!file_) {
    constexpr uint8_t format_version = 1;
    file_ = table_.create(vector_file_name(uuid_));
    record.push(format_version);
  }
  const uint64_t offset = offset_ + record.size();
  const std::string data = vector.serialize();
  if (offset + data.size() > INT32_MAX) {
    throw Error(ErrorKind::unsupported, "the deletion vectors of one commit cannot pass 2 GiB",
                "give the option delta.enableDeletionVectors=false");
  }
  record.push(__builtin_bswap32(static_cast<uint32_t>(data.size())));
  record.append(data);
  record.push(__builtin_bswap32(typed::crc32_of(data)));
  file_->write(record.view());
  offset_ += record.size();
  return Json::object({{"storageType", "u"},
                       {"pathOrInlineDv", encode_z85(bytes_of_uuid(uuid_))},
                       {"offset", offset},
                       {"sizeInBytes", data.size()},
                       {"cardinality", vector.size()}});
}

void DeletionVectorWriter::finish() {
  if (file_) file_->publish(IfExists::keep);
}

}  // namespace inlet::delta
