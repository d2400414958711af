#include "storage/http.h"

#include <algorithm>
#include <atomic>
#include <shared_mutex>

#include "base/http.h"
#include "base/http_url.h"
#include "base/text.h"
#include "storage/scratch.h"

namespace inlet {
namespace {

constexpr uint64_t block_bytes = uint64_t{4} << 20;

/// The size of the whole file, if the response says that it is these bytes of it.
std::optional<uint64_t> whole_size(const HttpResponse& response, uint64_t first, uint64_t size) {
  const std::string range = response.header("content-range");
  const std::string expected = fmt::format("bytes {}-{}/", first, first + size - 1);
  if (response.status != 206 || !range.starts_with(expected)) return std::nullopt;
  const auto whole = whole_number<uint64_t>(range.substr(expected.size()));
  return whole >= first + size ? whole : std::nullopt;
}

/// One version of a file. Blocks are fetched when they are first read.
class HttpFile : public ReadFile {
 public:
  HttpFile(std::shared_ptr<HttpClient> client, std::string url, std::string name)
      : client_(std::move(client)), url_(std::move(url)), name_(std::move(name)) {}

  /// False if there is no such file. A GET, since a signed URL allows no HEAD.
  bool start() {
    HttpResponse response = download({range_header(0, block_bytes)});
    const std::optional<uint64_t> whole = whole_size(response, 0, kept_->size());
    const bool is_complete = whole == kept_->size();
    is_ranged_ =
        whole && !is_complete && kept_->size() == block_bytes && response.header("etag").starts_with('"');
    // An empty file has no such range, and parts without a strong ETag might be of several versions.
    if (response.status == 416 || (response.status == 206 && !is_complete && !is_ranged_)) {
      response = download({});
      if (response.status == 206) throw http_error(url_, response);
    }
    if (response.status == 404 || response.status == 410) return false;
    if (response.status != 200 && response.status != 206) throw http_error(url_, response);
    info_ = {"", is_ranged_ ? *whole : kept_->size(), response.modified_micros().value_or(0), false,
             response.header("etag")};
    blocks_[0].offset = 0;
    return true;
  }

  const FileInfo& info() const { return info_; }
  /// Whether the server has since shown another version.
  bool is_replaced() const { return is_replaced_; }

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return info_.size; }

  void read(uint64_t offset, size_t count, char* out) const override {
    require_range(offset, count);
    if (!is_ranged_) return kept_->read(offset, count, out);
    for (const uint64_t end = offset + count; offset < end;) {
      const size_t part = std::min(end - offset, block_bytes - offset % block_bytes);
      const uint64_t kept_at = find_block(offset / block_bytes) + offset % block_bytes;
      const std::shared_lock lock(mutex_);
      kept_->read(kept_at, part, out);
      out += part;
      offset += part;
    }
  }

 private:
  struct Block {
    /// Held while the block is fetched.
    std::mutex mutex;
    /// In the scratch file.
    std::optional<uint64_t> offset;
  };

  HttpResponse download(std::vector<std::string> headers) {
    const auto restart = [&] { kept_.emplace(name_); };
    restart();
    return client_->get({url_, std::move(headers), [&](std::string_view bytes) { kept_->write(bytes); }},
                        restart);
  }

  uint64_t find_block(uint64_t number) const {
    std::unique_lock lock(mutex_);
    Block& block = blocks_[number];
    lock.unlock();
    const std::scoped_lock fetching(block.mutex);
    if (block.offset) return *block.offset;
    const std::string bytes = fetch_range(number * block_bytes);
    lock.lock();
    kept_->write(bytes);
    block.offset = kept_->size() - bytes.size();
    return *block.offset;
  }

  std::string fetch_range(uint64_t first) const {
    const uint64_t count = std::min(block_bytes, size() - first);
    std::string bytes;
    bytes.reserve(count);
    const auto take = [&](std::string_view more) {
      if (more.size() > count - bytes.size()) throw_replaced();
      bytes += more;
    };
    const HttpResponse response = client_->get(
        {url_, {range_header(first, count), "If-Match: " + info_.version}, take}, [&] { bytes.clear(); });
    if (response.status == 412 || response.status == 416 || response.status == 404) throw_replaced();
    if (!response.is_success()) throw http_error(url_, response);
    // Not every server heeds If-Match.
    if (response.header("etag") != info_.version || whole_size(response, first, count) != size())
      throw_replaced();
    if (bytes.size() < count)
      throw Error(ErrorKind::connection, fmt::format("cannot fetch '{}': the body is cut short", name_))
          .as_retryable();
    return bytes;
  }

  [[noreturn]] void throw_replaced() const {
    is_replaced_ = true;
    throw Error(ErrorKind::source, fmt::format("'{}' changed while it was read", name_), "run again")
        .as_retryable();
  }

  std::shared_ptr<HttpClient> client_;
  std::string url_;
  std::string name_;
  FileInfo info_;
  bool is_ranged_ = false;
  mutable std::atomic<bool> is_replaced_ = false;
  mutable std::shared_mutex mutex_;
  mutable std::optional<ScratchFile> kept_;
  mutable std::map<uint64_t, Block> blocks_;
};

class HttpStorage : public Storage {
 public:
  HttpStorage(std::string url, double stall_seconds, const CancelToken& cancel)
      : url_(std::move(url)), client_(std::make_shared<HttpClient>(cancel, stall_seconds)) {}

  std::string location_of(std::string_view path) const override { return bare_url(url_of(path)); }

  std::optional<FileInfo> stat(std::string_view path) const override {
    const std::shared_ptr<HttpFile> file = find(path, true);
    if (!file) return std::nullopt;
    FileInfo info = file->info();
    info.path = path;
    return info;
  }

  std::shared_ptr<ReadFile> open_if_exists(std::string_view path) const override { return find(path, false); }

  std::vector<FileInfo> list(std::string_view /*folder*/, const ListOptions& /*options*/) const override {
    throw refusal("listed");
  }
  std::unique_ptr<WriteFile> create(std::string_view /*path*/) override { throw refusal("written"); }
  void remove(std::string_view /*path*/) override { throw refusal("written"); }

 private:
  std::string url_of(std::string_view path) const { return join_url(url_, percent_encode(path, "/")); }

  Error refusal(std::string_view action) const {
    return {ErrorKind::unsupported,
            fmt::format("'{}' is on a web server, so it cannot be {}", location_of(""), action)};
  }

  /// Only stat moves on to a new version, so that the readers of one listing never mix two.
  std::shared_ptr<HttpFile> find(std::string_view path, bool renews) const {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<HttpFile>& file = files_[std::string(path)];
    if (file && !(renews && file->is_replaced())) return file;
    const auto fresh = std::make_shared<HttpFile>(client_, url_of(path), location_of(path));
    return file = fresh->start() ? fresh : nullptr;
  }

  std::string url_;
  std::shared_ptr<HttpClient> client_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<HttpFile>> files_;
};

}  // namespace

std::shared_ptr<Storage> open_http_storage(std::string url, double stall_seconds, const CancelToken& cancel) {
  return std::make_shared<HttpStorage>(std::move(url), stall_seconds, cancel);
}

}  // namespace inlet
