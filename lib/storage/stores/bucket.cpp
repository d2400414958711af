#include "storage/stores/bucket.h"

#include <cerrno>
#include <mutex>
#include <set>

#include "base/http.h"
#include "base/ids.h"
#include "base/text.h"
#include "storage/hidden.h"

namespace inlet::stores {
namespace {

bool lacks_object(const ServiceResponse& response) {
  if (response.status != 404) return false;
  const std::string code = response.error_code();
  return code != "NoSuchBucket" && code != "ContainerNotFound";
}

/// S3 and Google say so with 412, and Azure mostly with 409.
bool is_taken(const ServiceResponse& response) {
  return response.status == 412 ||
         (response.status == 409 && response.error_code().ends_with("AlreadyExists"));
}

Error replaced_while_read(const std::string& location) {
  return {ErrorKind::io, fmt::format("'{}' changed while it was read", location), "run again"};
}

}  // namespace

void check_key(std::string_view key) {
  for (const std::string_view name : split(key, '/')) {
    // A server, or a proxy on the way, might resolve these to another object.
    if (name == "." || name == "..")
      throw Error(ErrorKind::io, fmt::format("the path {} holds '{}'", quote(key), name), "give it in full");
  }
  if (!is_utf8(key)) {
    throw Error(ErrorKind::io, fmt::format("the path {} is not UTF-8, as a store needs it", quote(key)),
                "rename the file");
  }
}

std::string url_path(std::string_view key) {
  check_key(key);
  return '/' + percent_encode(key, "/");
}

std::string version_of(std::string_view tag) {
  return replace_all(tag.substr(tag.starts_with("W/") ? 2 : 0), "\"", "");
}

uint64_t parse_size(std::string_view text, std::string_view what) {
  const auto size = whole_number<uint64_t>(text);
  // No store takes an object of a hundredth of that.
  if (size && *size < uint64_t{1} << 55) return *size;
  throw Error(ErrorKind::io, fmt::format("the store gives {} as the size of '{}'", quote(text), what),
              "check the endpoint")
      .as_retryable();
}

Bucket::Bucket(StoreLocation store, Dialect dialect)
    : store_(std::move(store)), dialect_(std::move(dialect)) {
  const size_t end = store_.bare.find_last_not_of('/') + 1;
  root_ = store_.bare.substr(0, end - store_.key.size());
  if (!root_.ends_with('/')) root_ += '/';
}

std::string Bucket::location_of(std::string_view key) const { return root_ + std::string(key); }

ServiceClient Bucket::client_with(std::shared_ptr<Signer> signer) const {
  ServiceOptions options = ServiceOptions::from_environment();
  options.counts = errand_->counts;
  return ServiceClient(std::move(signer), std::move(options));
}

ServiceResponse Bucket::send(ServiceRequest request) {
  bool may_have_written = false;
  if (request.method != "GET" && request.method != "HEAD") {
    request.restart = [&, own = std::move(request.restart)] {
      may_have_written = true;
      if (own) own();
    };
  }
  try {
    return route(std::move(request), errand_->token_with_grace());
  } catch (const Error& error) {
    // Whatever ended a later attempt, an earlier one may still arrive.
    if (may_have_written && !may_yet_arrive(error)) throw error.as_retryable();
    throw;
  }
}

Error Bucket::failure(std::string_view action, std::string_view key, const ServiceResponse& response) const {
  Error error = service_error(ErrorKind::io, fmt::format("{} '{}'", action, location_of(key)), response);
  if (response.status != 404 || lacks_object(response)) return error;
  return Error(ErrorKind::io, error.message(), "check the name; inlet creates no buckets or containers")
      .with_code(error.code());
}

ServiceResponse Bucket::require(std::string_view action, std::string_view key,
                                ServiceResponse response) const {
  if (!response.is_success()) throw failure(action, key, response);
  return response;
}

Object Bucket::object_of(const std::string& key, const ServiceResponse& response,
                         std::string_view size) const {
  const std::string kind = response.header("x-ms-resource-type");
  const bool is_folder = kind == "directory" || response.header("x-ms-meta-hdi_isfolder") == "true";
  return {FileInfo{key, is_folder ? 0 : parse_size(size, location_of(key)),
                   response.modified_micros().value_or(0), is_folder, version_of(response.header("etag"))},
          response.header(dialect_.mark_header), !kind.empty()};
}

std::optional<Object> Bucket::head(const std::string& key) {
  const ServiceResponse response =
      send({.kind = "head", .method = "HEAD", .url = url_path(key), .headers = dialect_.get_headers});
  if (lacks_object(response)) return std::nullopt;
  if (!response.is_success()) throw failure("look at", key, response);
  const std::string stored = response.header("x-goog-stored-content-length");
  return object_of(key, response, stored.empty() ? response.header("content-length") : stored);
}

std::optional<Object> Bucket::get_start(const std::string& key, size_t count, std::string& bytes) {
  ServiceRequest request{.kind = "get", .url = url_path(key), .headers = dialect_.get_headers};
  request.headers.push_back(range_header(0, count));
  request.on_body = [&](std::string_view piece) {
    if (bytes.append(piece).size() <= count) return;
    throw Error(ErrorKind::io, fmt::format("the store does not give ranges of '{}'", location_of(key)),
                "check the endpoint");
  };
  request.restart = [&] { bytes.clear(); };
  const ServiceResponse response = send(std::move(request));
  if (lacks_object(response)) return std::nullopt;
  std::optional<Object> object;
  if (response.status == 416) {
    // An empty object has no range.
    object = head(key);
  } else if (response.is_success()) {
    const std::string range = response.header("content-range");
    object =
        object_of(key, response,
                  response.status == 206 ? range.substr(range.find('/') + 1) : std::to_string(bytes.size()));
  } else {
    throw failure("open", key, response);
  }
  return object && !object->is_folder ? object : std::nullopt;
}

void Bucket::get(const FileInfo& object, uint64_t offset, size_t count,
                 const std::function<void(size_t, std::string_view)>& take, const CancelToken& cancel) {
  ServiceRequest request{.kind = "get", .url = url_path(object.path), .headers = dialect_.get_headers};
  request.headers.push_back(range_header(offset, count));
  if (!object.version.empty()) request.headers.push_back(fmt::format("If-Match: \"{}\"", object.version));
  size_t done = 0;
  request.on_body = [&](std::string_view piece) {
    if (piece.size() > count - done) throw replaced_while_read(location_of(object.path));
    take(done, piece);
    done += piece.size();
  };
  request.restart = [&] { done = 0; };
  const ServiceResponse response = route(std::move(request), cancel);
  if (lacks_object(response)) throw system_error("read", location_of(object.path), ENOENT);
  if (!response.is_success() && response.status != 412 && response.status != 416)
    throw failure("read", object.path, response);
  // Not every store heeds If-Match.
  const bool is_that_range = response.status == 200
                                 ? count == object.size
                                 : response.header("content-range") ==
                                       fmt::format("bytes {}-{}/{}", offset, offset + count - 1, object.size);
  const bool is_that_version =
      object.version.empty() || version_of(response.header("etag")) == object.version;
  if (done != count || !is_that_range || !is_that_version)
    throw replaced_while_read(location_of(object.path));
}

void Bucket::add_condition(ServiceRequest& request, const Write& write) const {
  if (write.if_exists == IfExists::keep) request.headers.push_back(dialect_.if_absent);
}

ServiceResponse Bucket::send_put(const Write& write, std::string_view bytes) {
  ServiceRequest request{.kind = "put",
                         .method = "PUT",
                         .url = url_path(write.key),
                         .headers = dialect_.put_headers,
                         .body = bytes};
  request.headers.push_back(mark_header(write));
  add_condition(request, write);
  // S3's answer while a rival's request is under way.
  request.is_passing = [](const ServiceResponse& response) {
    return response.status == 409 && response.error_code() == "ConditionalRequestConflict";
  };
  return send(std::move(request));
}

bool Bucket::put(const Write& write, std::string_view bytes) { return settle(write, send_put(write, bytes)); }

bool Bucket::settle(const Write& write, const ServiceResponse& response) {
  if (response.is_success()) return true;
  const bool keeps = write.if_exists == IfExists::keep;
  // A rival's blocks take the place of ours on Azure.
  const bool may_have_lost = keeps && (is_taken(response) || response.error_code() == "InvalidBlockList");
  if (may_have_lost || response.was_repeated) {
    std::optional<Object> found;
    try {
      found = head(write.key);
    } catch (const Error& error) {
      if (response.was_repeated) throw error.as_retryable();
      throw;
    }
    if (found && found->mark == write.mark) return true;
    if (keeps && (found || is_taken(response))) return false;
  }
  const Error error = failure("create", write.key, response);
  // An earlier attempt may still arrive.
  if (response.was_repeated || response.error_code() == "ConditionalRequestConflict")
    throw error.as_retryable();
  throw Error(error);
}

void Bucket::remove(const std::string& key) {
  const ServiceResponse response = send({.kind = "delete", .method = "DELETE", .url = url_path(key)});
  if (!response.is_success() && !lacks_object(response)) throw failure("remove", key, response);
}

void Bucket::require_conditions(const std::string& key) {
  const std::optional<std::string> endpoint = custom_endpoint();
  if (!endpoint) return;
  static std::mutex mutex;
  static std::set<std::string> proven;
  const std::string name = fmt::format("{} {}", *endpoint, store_.bucket);
  if (const std::scoped_lock lock(mutex); proven.contains(name)) return;

  // All runs use one name, so that the next removes what a killed one leaves. A rival may thus remove it
  // between two writes, but only once.
  constexpr int writes_max = 20;
  const Write probe{hidden_path(key.substr(0, key.rfind('/') + 1) + "probe", "0"), random_uuid(),
                    IfExists::keep};
  ServiceResponse last = send_put(probe, "");
  if (!last.is_success() && !is_taken(last) && last.status != 501) throw failure("create", key, last);
  for (int writes = 1; last.is_success() && writes < writes_max; ++writes) last = send_put(probe, "");
  send({.kind = "delete", .method = "DELETE", .url = url_path(probe.key)});
  if (last.is_success() || last.status == 501) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the store of '{}' {} conditional writes, so two writers could undo each other's "
                            "commits",
                            store_.bare, last.is_success() ? "ignores" : "does not have"),
                "upgrade the server, or write to another store; this one can still be read");
  }
  if (!is_taken(last)) throw failure("create", key, last);
  const std::scoped_lock lock(mutex);
  proven.insert(name);
}

}  // namespace inlet::stores
