#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cloud/service.h"
#include "storage/storage.h"
#include "storage/stores/location.h"
#include "storage/stores/scope.h"
#include "storage/stores/transfers.h"

namespace inlet::stores {

/// Its path is the whole key. Times are in whole seconds, since only listings tell more.
struct Object : FileInfo {
  /// That of the Write which made it.
  std::string mark = {};
  /// Whether the store has real folders, and so can rename it.
  bool is_in_hierarchy = false;
};

struct Write {
  std::string key;
  /// Is stored with the object, so that a writer whose reply was lost can tell its object from a rival's.
  std::string mark;
  IfExists if_exists = IfExists::replace;
};

struct PageRequest {
  std::string prefix;
  /// Otherwise what lies in a deeper folder is one entry for that folder.
  bool is_flat = true;
  /// A store may give earlier keys too.
  std::string start_after = {};
  std::string token = {};
  /// 0 for as many as the store gives.
  size_t count_max = 0;
};

struct Page {
  /// Paths are keys, and a folder's may end in a slash.
  std::vector<FileInfo> entries;
  /// Empty on the last page.
  std::string token;
  /// Whether the store sorts folder by folder, and not by the bytes of whole keys.
  bool is_hierarchy = false;
};

/// An object that is sent in parts.
struct Upload {
  /// Where the parts gather, which need not be the object's own key.
  std::string key;
  std::string id;
};

/// The requests of one bucket or container. What all stores do alike is here, and a subclass is an API.
/// Thread-safe.
class Bucket {
 public:
  Bucket(const Bucket&) = delete;
  Bucket& operator=(const Bucket&) = delete;
  virtual ~Bucket() = default;

  const StoreLocation& store() const { return store_; }
  Errand& errand() const { return *errand_; }
  const std::shared_ptr<TransferThreads>& threads() const { return threads_; }
  std::string location_of(std::string_view key) const;

  std::optional<Object> head(const std::string& key);
  /// The first bytes, up to `count`, of whichever version is there. None if there is no such file.
  std::optional<Object> get_start(const std::string& key, size_t count, std::string& bytes);
  /// Exactly these bytes of that version, in pieces with their offsets in the range. A piece may come again.
  void get(const FileInfo& object, uint64_t offset, size_t count,
           const std::function<void(size_t, std::string_view)>& take, const CancelToken& cancel);
  /// As WriteFile::publish.
  bool put(const Write& write, std::string_view bytes);
  void remove(const std::string& key);
  /// Throws unless the store refuses to create what exists. It is asked once, beside `key`.
  void require_conditions(const std::string& key);

  virtual Page list(const PageRequest& request) = 0;
  virtual bool can_start_after() const = 0;

  virtual Upload begin_upload(const Write& write) = 0;
  /// Parts count from 1. Returns what finish_upload needs of this one.
  virtual std::string put_part(const Upload& upload, size_t number, std::string_view bytes,
                               const CancelToken& cancel) = 0;
  virtual bool finish_upload(const Upload& upload, const std::vector<std::string>& parts,
                             const Write& write) = 0;
  virtual void abort_upload(const Upload& upload) = 0;
  /// Aborts the unfinished uploads that `is_abandoned` picks by their objects' keys and their starts.
  virtual void abort_uploads(const std::string& prefix, const FileChoice& is_abandoned) = 0;

  /// As Storage::move, within the store. None if the bytes have to pass through this process.
  virtual std::optional<bool> move(const Object& from, const Write& to) = 0;

 protected:
  /// How an API spells what every one has.
  struct Dialect {
    std::string mark_header;
    std::string if_absent;
    /// For each request that writes a whole object at once.
    std::vector<std::string> put_headers = {};
    std::vector<std::string> get_headers = {};
  };

  Bucket(StoreLocation store, Dialect dialect);

  /// `request.url` is what follows the bucket's root.
  virtual ServiceResponse route(ServiceRequest request, const CancelToken& cancel) = 0;
  /// Of the server, if that is not the cloud's own, whose behaviour is known.
  virtual std::optional<std::string> custom_endpoint() const = 0;

  ServiceResponse send(ServiceRequest request);
  ServiceClient client_with(std::shared_ptr<Signer> signer) const;
  const Dialect& dialect() const { return dialect_; }

  std::string mark_header(const Write& write) const { return dialect_.mark_header + ": " + write.mark; }
  void add_condition(ServiceRequest& request, const Write& write) const;
  /// Whether the request that was to make the object has made it, or false if a rival has.
  bool settle(const Write& write, const ServiceResponse& response);
  Error failure(std::string_view action, std::string_view key, const ServiceResponse& response) const;
  ServiceResponse require(std::string_view action, std::string_view key, ServiceResponse response) const;

 private:
  ServiceResponse send_put(const Write& write, std::string_view bytes);
  Object object_of(const std::string& key, const ServiceResponse& response, std::string_view size) const;

  StoreLocation store_;
  Dialect dialect_;
  std::string root_;
  std::shared_ptr<Errand> errand_ = Errand::current();
  std::shared_ptr<TransferThreads> threads_ = transfer_threads();
};

/// S3, the stores that imitate it, and Google's XML API.
std::shared_ptr<Bucket> open_s3_bucket(const StoreLocation& store);
std::shared_ptr<Bucket> open_azure_container(const StoreLocation& store);

/// Throws if no request can name the key.
void check_key(std::string_view key);
/// "/KEY", checked and escaped.
std::string url_path(std::string_view key);
/// An ETag without its quotes, which some replies have and others lack.
std::string version_of(std::string_view tag);
/// Throws a retryable error if it is no number.
uint64_t parse_size(std::string_view text, std::string_view what);

}  // namespace inlet::stores
