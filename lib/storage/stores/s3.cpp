#include <algorithm>
#include <map>
#include <mutex>

#include "base/text.h"
#include "base/time.h"
#include "cloud/aws.h"
#include "cloud/google.h"
#include "cloud/xml.h"
#include "storage/hidden.h"
#include "storage/stores/bucket.h"

namespace inlet::stores {
namespace {

/// The server joins parts, or copies, before it answers.
constexpr double assembly_seconds = 300;

int64_t whole_seconds_of(std::string_view text) {
  ParsedTimestamp time;
  return parse_timestamp(text, time) ? floor_div(time.micros, micros_per_second) * micros_per_second : 0;
}

/// A copy or a completion answers 200 at once, and may then fail in the body.
bool fails_late(const ServiceResponse& response) {
  return response.is_success() && response.body.find("<Error>") != npos;
}

/// XML cannot hold every key, so listings are asked for in the escapes of a form.
std::string key_in(const pugi::xml_node& listing, std::string_view written) {
  const bool is_escaped = std::string_view(listing.child_value("EncodingType")) == "url";
  return is_escaped ? percent_decode(replace_all(written, "+", " ")) : std::string(written);
}

/// What S3 and Google's XML API share.
class XmlBucket : public Bucket {
 public:
  bool can_start_after() const override { return true; }

  Page list(const PageRequest& request) override {
    std::vector<std::pair<std::string, std::string>> fields = {
        {"list-type", "2"}, {"encoding-type", "url"}, {"prefix", request.prefix}};
    if (!request.is_flat) fields.emplace_back("delimiter", "/");
    if (request.count_max > 0) fields.emplace_back("max-keys", std::to_string(request.count_max));
    if (!request.token.empty()) {
      fields.emplace_back("continuation-token", request.token);
    } else if (!request.start_after.empty()) {
      fields.emplace_back("start-after", request.start_after);
    }
    const pugi::xml_document document =
        fetch_listing(request.prefix, encode_form(fields), "ListBucketResult");
    const pugi::xml_node listing = document.document_element();
    Page page;
    for (const pugi::xml_node object : listing.children("Contents")) {
      std::string key = key_in(listing, object.child_value("Key"));
      const uint64_t size = parse_size(object.child_value("Size"), key);
      const bool is_folder = key.ends_with('/');
      page.entries.push_back({std::move(key), size, whole_seconds_of(object.child_value("LastModified")),
                              is_folder, version_of(object.child_value("ETag"))});
    }
    for (const pugi::xml_node folder : listing.children("CommonPrefixes"))
      page.entries.push_back({.path = key_in(listing, folder.child_value("Prefix")), .is_folder = true});
    if (!listing.child("IsTruncated").text().as_bool()) return page;
    page.token = listing.child_value("NextContinuationToken");
    if (page.token.empty()) throw odd_reply("list", request.prefix);
    return page;
  }

  Upload begin_upload(const Write& write) override {
    ServiceRequest request{.kind = "upload",
                           .method = "POST",
                           .url = url_path(write.key) + "?uploads=",
                           .headers = dialect().put_headers};
    request.headers.push_back(mark_header(write));
    bool was_repeated = false;
    request.restart = [&] { was_repeated = true; };
    const ServiceResponse response = require("create", write.key, send(std::move(request)));
    Upload upload{write.key,
                  parse_xml(response.body, "an upload's start").document_element().child_value("UploadId")};
    if (upload.id.empty()) throw odd_reply("create", write.key);
    if (was_repeated) abort_twins(upload);
    return upload;
  }

  std::string put_part(const Upload& upload, size_t number, std::string_view bytes,
                       const CancelToken& cancel) override {
    ServiceRequest request{.kind = "part", .method = "PUT", .url = part_url(upload, number), .body = bytes};
    return require("write", upload.key, route(std::move(request), cancel)).header("etag");
  }

  bool finish_upload(const Upload& upload, const std::vector<std::string>& parts,
                     const Write& write) override {
    std::string body = "<CompleteMultipartUpload>";
    for (size_t i = 0; i < parts.size(); ++i)
      body += fmt::format("<Part><PartNumber>{}</PartNumber>{}</Part>", i + 1, xml_element("ETag", parts[i]));
    body += "</CompleteMultipartUpload>";
    ServiceRequest request{.kind = "upload", .method = "POST", .url = upload_url(upload), .body = body};
    request.headers.emplace_back("Content-Type: application/xml");
    add_condition(request, write);
    return settle(write, send_slow(std::move(request)));
  }

  void abort_upload(const Upload& upload) override {
    const ServiceResponse response = send({.kind = "upload", .method = "DELETE", .url = upload_url(upload)});
    if (!response.is_success() && response.status != 404)
      throw failure("abort the upload of", upload.key, response);
  }

  void abort_uploads(const std::string& prefix, const FileChoice& is_abandoned) override {
    // MinIO takes a prefix for a whole key.
    const std::string asked = custom_endpoint() && store().cloud == Cloud::aws ? "" : prefix;
    std::vector<std::pair<std::string, std::string>> fields;
    for (bool has_more = true; has_more;) {
      fields.insert(fields.end(), {{"uploads", ""}, {"prefix", asked}});
      const pugi::xml_document document =
          fetch_listing(prefix, encode_form(fields), "ListMultipartUploadsResult");
      const pugi::xml_node listing = document.document_element();
      for (const pugi::xml_node entry : listing.children("Upload")) {
        const Upload upload{entry.child_value("Key"), entry.child_value("UploadId")};
        const int64_t began = whole_seconds_of(entry.child_value("Initiated"));
        const FileInfo file{.path = upload.key, .modified_micros = began, .version = upload.id};
        if (upload.key.starts_with(prefix) && is_abandoned(file)) abort_upload(upload);
      }
      fields = {{"key-marker", listing.child_value("NextKeyMarker")},
                {"upload-id-marker", listing.child_value("NextUploadIdMarker")}};
      has_more = listing.child("IsTruncated").text().as_bool() && !fields[0].second.empty();
    }
  }

 protected:
  using Bucket::Bucket;

  /// A request whose reply was lost may have begun an upload too.
  void abort_twins(const Upload& upload) {
    try {
      XmlBucket::abort_uploads(upload.key, [&](const FileInfo& file) {
        return file.path == upload.key && file.version != upload.id;
      });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is empty, and a vacuum finds it
    }
  }

  static std::string upload_url(const Upload& upload) {
    return fmt::format("{}?uploadId={}", url_path(upload.key), percent_encode(upload.id));
  }

  static std::string part_url(const Upload& upload, size_t number) {
    return fmt::format("{}&partNumber={}", upload_url(upload), number);
  }

  ServiceResponse send_slow(ServiceRequest request) {
    request.wait_seconds = assembly_seconds;
    request.is_passing = [](const ServiceResponse& response) {
      return fails_late(response) && response.body.find("PreconditionFailed") == npos;
    };
    ServiceResponse response = send(std::move(request));
    if (fails_late(response)) {
      response.status = response.body.find("PreconditionFailed") == npos ? 500 : 412;
      response.error_body = std::move(response.body);
    }
    return response;
  }

  /// The headers of a request that copies that version. `family` is "amz" or "goog".
  std::vector<std::string> copy_headers(std::string_view family, const FileInfo& from) const {
    std::vector<std::string> headers = {
        fmt::format("x-{}-copy-source: /{}{}", family, store().bucket, url_path(from.path))};
    if (!from.version.empty())
      headers.push_back(fmt::format("x-{}-copy-source-if-match: \"{}\"", family, from.version));
    return headers;
  }

  bool copy(std::string_view family, const FileInfo& from, const Write& to) {
    ServiceRequest request{
        .kind = "copy", .method = "PUT", .url = url_path(to.key), .headers = copy_headers(family, from)};
    std::ranges::copy(dialect().put_headers, std::back_inserter(request.headers));
    request.headers.push_back(fmt::format("x-{}-metadata-directive: REPLACE", family));
    request.headers.push_back(mark_header(to));
    add_condition(request, to);
    return settle(to, send_slow(std::move(request)));
  }

 private:
  Error odd_reply(std::string_view action, std::string_view key) const {
    return {ErrorKind::io,
            fmt::format("cannot {} '{}': the reply is not one of S3's", action, location_of(key)),
            "check the endpoint"};
  }

  pugi::xml_document fetch_listing(const std::string& prefix, const std::string& query,
                                   std::string_view root) {
    const ServiceResponse response = require("list", prefix, send({.kind = "list", .url = "/?" + query}));
    pugi::xml_document document =
        parse_xml(response.body, fmt::format("the listing of '{}'", location_of(prefix)));
    if (document.document_element().name() != root) throw odd_reply("list", prefix);
    return document;
  }
};

/// The regions that buckets have turned out to be in.
class KnownRegions {
 public:
  static std::optional<std::string> find(const std::string& bucket) {
    const std::scoped_lock lock(all().mutex_);
    const auto found = all().regions_.find(bucket);
    return found == all().regions_.end() ? std::nullopt : std::optional(found->second);
  }

  static void note(const std::string& bucket, const std::string& region) {
    const std::scoped_lock lock(all().mutex_);
    all().regions_[bucket] = region;
  }

 private:
  static KnownRegions& all() {
    static KnownRegions regions;
    return regions;
  }

  std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

class S3Bucket : public XmlBucket {
 public:
  explicit S3Bucket(const StoreLocation& location)
      : XmlBucket(location, {"x-amz-meta-inlet", "If-None-Match: *", encryption_headers(location.settings)}),
        endpoint_(aws_custom_endpoint(location.settings, "s3")),
        name_(fmt::format("{} {}", endpoint_.value_or(""), location.bucket)),
        is_in_host_(takes_host(location, endpoint_.has_value())),
        pays_(location.settings.is_on("requester_pays")) {}

  /// A plain copy takes no condition everywhere, and no more than 5 GiB. A copy in parts takes both.
  std::optional<bool> move(const Object& from, const Write& to) override {
    constexpr uint64_t part_bytes = uint64_t{1} << 30;
    constexpr uint64_t passed_bytes_max = uint64_t{1} << 20;
    bool is_copied = false;
    if (to.if_exists == IfExists::replace && from.size <= part_bytes) {
      is_copied = copy("amz", from, to);
    } else if (from.size <= passed_bytes_max) {
      return std::nullopt;
    } else {
      is_copied = copy_in_parts(from, to, part_bytes);
    }
    if (is_copied) remove(from.path);
    return is_copied;
  }

 private:
  struct Route {
    std::string region;
    std::string root;
    ServiceClient client;
  };

  static std::vector<std::string> encryption_headers(const CloudSettings& settings) {
    const std::optional<std::string> key = settings.get("sse_kms_key_id");
    const std::string kind = settings.get("sse").value_or(key ? "aws:kms" : "");
    std::vector<std::string> headers;
    if (!kind.empty()) headers.push_back("x-amz-server-side-encryption: " + kind);
    if (key) headers.push_back("x-amz-server-side-encryption-aws-kms-key-id: " + *key);
    return headers;
  }

  static bool takes_host(const StoreLocation& location, bool has_endpoint) {
    const std::string style = location.settings.get("addressing_style").value_or("auto");
    if (style != "auto" && style != "path" && style != "virtual") {
      throw Error(ErrorKind::config, fmt::format("the setting addressing_style cannot be {}", quote(style)),
                  "give auto, path or virtual");
    }
    // A certificate's wildcard covers no dot.
    const bool fits_host =
        location.bucket.find_first_of("._") == npos && to_lower(location.bucket) == location.bucket;
    return style == "virtual" || (style == "auto" && !has_endpoint && fits_host);
  }

  std::optional<std::string> custom_endpoint() const override { return endpoint_; }

  /// `moved_to` is the region that the store has named, if it has.
  std::shared_ptr<const Route> find_route(const std::optional<std::string>& moved_to) {
    const std::scoped_lock lock(mutex_);
    if (route_ && !moved_to) return route_;
    if (moved_to) KnownRegions::note(name_, *moved_to);
    const CloudSettings& settings = store().settings;
    const std::string region = KnownRegions::find(name_).value_or(aws_region(settings).value_or("us-east-1"));
    std::string root = aws_endpoint(settings, "s3", region);
    is_in_host_ ? root.insert(root.find("://") + 3, store().bucket + '.') : root.append('/' + store().bucket);
    return route_ =
               std::make_shared<Route>(Route{region, root, client_with(aws_signer(settings, "s3", region))});
  }

  ServiceResponse route(ServiceRequest request, const CancelToken& cancel) override {
    if (pays_) request.headers.emplace_back("x-amz-request-payer: requester");
    const std::string path = std::move(request.url);
    const auto send_by = [&](const Route& way) {
      request.url = way.root + path;
      return way.client.send(request, cancel);
    };
    const std::shared_ptr<const Route> first = find_route(std::nullopt);
    ServiceResponse response = send_by(*first);
    const std::string region = response.header("x-amz-bucket-region");
    const bool is_region = !region.empty() && std::ranges::all_of(region, [](char c) {
      return is_letter(c) || is_digit(c) || c == '-';
    });
    const bool is_elsewhere = response.status == 301 || response.status == 307 || response.status == 400;
    return is_elsewhere && is_region && region != first->region ? send_by(*find_route(region)) : response;
  }

  bool copy_in_parts(const Object& from, const Write& to, uint64_t part_bytes) {
    const Upload upload = begin_upload(to);
    try {
      std::vector<std::string> parts;
      for (uint64_t offset = 0; offset < from.size; offset += part_bytes) {
        ServiceRequest request{.kind = "copy",
                               .method = "PUT",
                               .url = part_url(upload, parts.size() + 1),
                               .headers = copy_headers("amz", from)};
        if (from.size > part_bytes) {
          request.headers.push_back(fmt::format("x-amz-copy-source-range: bytes={}-{}", offset,
                                                std::min(offset + part_bytes, from.size) - 1));
        }
        const ServiceResponse response = require("copy", from.path, send_slow(std::move(request)));
        parts.emplace_back(parse_xml(response.body, "a copy's reply").document_element().child_value("ETag"));
      }
      const bool is_copied = finish_upload(upload, parts, to);
      // It is left over too if the object is that of an earlier try at this move.
      abort_upload(upload);
      return is_copied;
    } catch (const Error&) {
      abort_upload(upload);
      throw;
    }
  }

  std::optional<std::string> endpoint_;
  std::string name_;
  bool is_in_host_;
  bool pays_;
  std::mutex mutex_;
  std::shared_ptr<const Route> route_;
};

/// Google's uploads in parts take no condition, so they go to a hidden object, and a copy gives that its
/// name.
class GoogleBucket : public XmlBucket {
 public:
  explicit GoogleBucket(const StoreLocation& location)
      // Without the last, an object that is stored with gzip is sent decompressed, whatever the range.
      : XmlBucket(location,
                  {"x-goog-meta-inlet", "x-goog-if-generation-match: 0", {}, {"Accept-Encoding: gzip"}}),
        endpoint_(google_endpoint(location.settings, "storage")),
        client_(client_with(google_storage_signer(location.settings))) {}

  Upload begin_upload(const Write& write) override {
    return XmlBucket::begin_upload({hidden_path(write.key, write.mark), write.mark});
  }

  bool finish_upload(const Upload& upload, const std::vector<std::string>& parts,
                     const Write& write) override {
    XmlBucket::finish_upload(upload, parts, {upload.key, write.mark});
    const bool is_copied = copy("goog", {upload.key}, write);
    remove(upload.key);
    return is_copied;
  }

  void abort_upload(const Upload& upload) override {
    XmlBucket::abort_upload(upload);
    remove(upload.key);
  }

  void abort_uploads(const std::string& prefix, const FileChoice& is_abandoned) override {
    const auto is_left = [&](FileInfo hidden) {
      std::optional<std::string> path = path_behind(hidden.path);
      if (!path) return false;
      hidden.path = std::move(*path);
      return is_abandoned(hidden);
    };
    XmlBucket::abort_uploads(prefix, is_left);
    PageRequest request{prefix};
    do {
      Page page = list(request);
      for (const FileInfo& entry : page.entries) {
        if (is_left(entry)) remove(entry.path);
      }
      request.token = std::move(page.token);
    } while (!request.token.empty());
  }

  std::optional<bool> move(const Object& from, const Write& to) override {
    if (!copy("goog", from, to)) return false;
    remove(from.path);
    return true;
  }

 private:
  std::optional<std::string> custom_endpoint() const override {
    return endpoint_ == "https://storage.googleapis.com" ? std::nullopt : std::optional(endpoint_);
  }

  ServiceResponse route(ServiceRequest request, const CancelToken& cancel) override {
    request.url = fmt::format("{}/{}{}", endpoint_, store().bucket, request.url);
    return client_.send(request, cancel);
  }

  std::string endpoint_;
  ServiceClient client_;
};

}  // namespace

std::shared_ptr<Bucket> open_s3_bucket(const StoreLocation& store) {
  if (store.cloud == Cloud::google) return std::make_shared<GoogleBucket>(store);
  return std::make_shared<S3Bucket>(store);
}

}  // namespace inlet::stores
