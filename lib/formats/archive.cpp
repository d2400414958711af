#include "formats/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <map>
#include <new>

#include "base/buffer.h"
#include "base/text.h"
#include "formats/packing.h"

namespace inlet {
namespace {

/// libarchive does not recognise one, since it is only the record that ends a directory.
bool is_empty_zip(const ReadFile& file) {
  constexpr size_t record_bytes = 22;
  return head_of(file, record_bytes + 1) == "PK\x05\x06" + std::string(record_bytes - 4, '\0');
}

bool is_zip(const ReadFile& file) { return head_of(file, 4) == "PK\x03\x04" || is_empty_zip(file); }

/// libarchive gives names in the encoding of the thread's locale, and none at all if they do not fit it.
class Utf8Locale {
 public:
  Utf8Locale() {
    static locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    former_ = uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(former_); }

 private:
  locale_t former_;
};

/// Steps through an archive's entries, and is the stream of the current one's bytes.
class EntryReader : public ByteStream {
 public:
  /// `given` may name the compression around a tar archive.
  EntryReader(std::shared_ptr<const ReadFile> file, std::optional<Compression> given)
      : file_(std::move(file)), is_zip_(is_zip(*file_)) {
    if (!archive_) throw std::bad_alloc();
    buffer_.resize(size_t{128} << 10);
    if (is_zip_) {
      // Only the directory at its end shows that a zip archive is whole.
      archive_read_support_format_zip_seekable(archive_.get());
      archive_read_set_seek_callback(archive_.get(), seek);
      bytes_ = stream_from(file_, 0);
    } else {
      archive_read_support_format_tar(archive_.get());
      archive_read_set_format_option(archive_.get(), "tar", "read_concatenated_archives", "1");
      if (given && is_archive(*given)) given.reset();
      bytes_ = decompress(file_, compression_of(*file_, given));
    }
    check(archive_read_open(archive_.get(), this, nullptr, fill, nullptr));
  }

  /// Null at the end.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(archive_.get(), &entry);
    // A warning is about a name's encoding or an attribute.
    if (result != ARCHIVE_WARN || failure_) check(result);
    if (result != ARCHIVE_EOF) return entry;
    const bool has_trailer =
        archive_filter_bytes(archive_.get(), 0) > archive_read_header_position(archive_.get());
    if (!is_zip_ && !has_trailer) throw damaged("it is cut short");
    return nullptr;
  }

  size_t read(char* out, size_t count) override {
    const size_t got = check(archive_read_data(archive_.get(), out, count));
    expanded_ += got;
    check_expansion(file_->name(), file_->size(), expanded_);
    return got;
  }
  uint64_t file_offset() const override { return bytes_->file_offset(); }

  Error damaged(std::string_view reason) const {
    return {ErrorKind::data,
            fmt::format("cannot unpack '{}' as a {} archive: {}", file_->name(), is_zip_ ? "zip" : "tar",
                        trim(reason)),
            std::string(damage_hint)};
  }

 private:
  static la_ssize_t fill(archive* /*archive*/, void* data, const void** block) {
    auto& self = *static_cast<EntryReader*>(data);
    try {
      *block = self.buffer_.data();
      return static_cast<la_ssize_t>(self.bytes_->read(self.buffer_.data(), self.buffer_.size()));
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t seek(archive* /*archive*/, void* data, la_int64_t offset, int whence) {
    auto& self = *static_cast<EntryReader*>(data);
    const uint64_t base = whence == SEEK_END   ? self.file_->size()
                          : whence == SEEK_CUR ? self.file_offset()
                                               : 0;
    self.bytes_ = stream_from(self.file_, base + offset);
    return static_cast<la_int64_t>(self.file_offset());
  }

  size_t check(la_ssize_t result) const {
    if (failure_) std::rethrow_exception(failure_);
    if (result >= 0) return static_cast<size_t>(result);
    const char* text = archive_error_string(archive_.get());
    const std::string_view reason = text != nullptr ? text : "it is damaged";
    const bool is_open = archive_format(archive_.get()) != 0;
    throw damaged(is_open ? reason : is_zip_ ? "it is cut short or damaged" : "it is no such archive");
  }

  Utf8Locale locale_;
  std::shared_ptr<const ReadFile> file_;
  bool is_zip_;
  std::unique_ptr<ByteStream> bytes_;
  Buffer buffer_;
  uint64_t expanded_ = 0;
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

class Slice : public ReadFile {
 public:
  struct Span {
    uint64_t start = 0;
    uint64_t size = 0;
  };

  Slice(std::shared_ptr<const ReadFile> whole, Span span, std::string name)
      : whole_(std::move(whole)), span_(span), name_(std::move(name)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return span_.size; }
  void read(uint64_t offset, size_t count, char* out) const override {
    require_range(offset, count);
    whole_->read(span_.start + offset, count, out);
  }

 private:
  std::shared_ptr<const ReadFile> whole_;
  Span span_;
  std::string name_;
};

/// A file destination makes folders of these parts, so none may lead out of it.
std::string confined_path(std::string_view name) {
  std::string path;
  for (const std::string_view part : split(name, '/')) {
    if (part != ".") path = join_path(path, part == ".." ? "~2E~2E" : part);
  }
  return path.empty() ? "unnamed" : path;
}

void refuse_office_file(const std::string& name, std::string_view member) {
  if (member != "[Content_Types].xml" && member != "META-INF/manifest.xml") return;
  throw Error(ErrorKind::unsupported, fmt::format("'{}' is a spreadsheet or another office document", name),
              "export it as CSV");
}

}  // namespace

bool holds_archive(const InputFile& file) {
  if (file.compression && (is_archive(*file.compression) || *file.compression == Compression::none))
    return is_archive(*file.compression);
  if (!file.compression && format_of_path(file.name) != nullptr) return false;
  const std::shared_ptr<const ReadFile> bytes = file.open();
  if (is_zip(*bytes) || is_archive(compression_of_path(file.name))) return true;
  constexpr size_t header_bytes = 512;
  constexpr size_t magic_offset = 257;
  const std::string head =
      first_bytes(*decompress(bytes, compression_of(*bytes, file.compression)), header_bytes);
  return head.size() >= header_bytes && head.compare(magic_offset, 5, "ustar") == 0 &&
         head.find('\0') != std::string::npos;
}

std::vector<ArchiveMember> ArchiveUnpacker::unpack(const InputFile& archive,
                                                   std::vector<std::string>& warnings) {
  std::vector<ArchiveMember> members;
  std::map<std::string, Slice::Span> spans;
  std::vector<std::string> left_out;
  std::shared_ptr<const ReadFile> bytes = archive.open();
  if (is_empty_zip(*bytes)) return members;
  EntryReader reader(std::move(bytes), archive.compression);
  while (archive_entry* entry = reader.next()) {
    cancel_.check();
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) throw reader.damaged("a member's name is not valid");
    std::string path = confined_path(name);
    refuse_office_file(archive.name, path);
    if (archive_entry_is_encrypted(entry) != 0) {
      throw Error(ErrorKind::unsupported, fmt::format("'{}' is encrypted", archive.name), "unpack it first");
    }

    // Tar stores a file with several names once.
    const char* twin = archive_entry_hardlink(entry);
    const auto linked = twin != nullptr ? spans.find(confined_path(twin)) : spans.end();
    Slice::Span span{scratch_->size()};
    if (linked != spans.end()) {
      span = linked->second;
    } else if (twin == nullptr && archive_entry_filetype(entry) == AE_IFREG) {
      drain(reader, *scratch_, cancel_);
      span.size = scratch_->size() - span.start;
    } else {
      left_out.push_back(std::move(path));
      continue;
    }
    spans[path] = span;
    auto file = std::make_shared<const Slice>(scratch_, span, join_path(archive.name, path));
    members.push_back(
        {std::move(path), {file->name(), span.size, [file] { return file; }, {}, archive.modified_micros}});
  }
  if (!left_out.empty()) {
    warnings.push_back(fmt::format("{} left out of '{}' for being no file, such as {}",
                                   count_of(left_out.size(), "member"), archive.name, quote(left_out[0])));
  }
  return members;
}

}  // namespace inlet
