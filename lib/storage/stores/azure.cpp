#include "cloud/azure.h"

#include "base/text.h"
#include "cloud/xml.h"
#include "storage/stores/bucket.h"

namespace inlet::stores {
namespace {

std::string blob_name(const pugi::xml_node& entry) {
  const pugi::xml_node name = entry.child("Name");
  return name.attribute("Encoded").as_bool() ? percent_decode(name.child_value()) : name.child_value();
}

/// The Blob API, which also serves accounts with real folders, and OneLake. Only renaming needs the dfs API.
class AzureContainer : public Bucket {
 public:
  explicit AzureContainer(const StoreLocation& location)
      : Bucket(location, {"x-ms-meta-inlet", "If-None-Match: *", {"x-ms-blob-type: BlockBlob"}}),
        endpoint_(azure_custom_endpoint(location.settings, location.account, "blob")),
        blob_root_(endpoint_.value_or("https://" + replace_all(location.host, ".dfs.", ".blob."))),
        dfs_root_(azure_custom_endpoint(location.settings, location.account, "dfs")
                      .value_or(replace_all(blob_root_, ".blob.", ".dfs."))),
        container_('/' + percent_encode(location.bucket, "$")),
        client_(client_with(azure_storage_signer(location.settings, location.account))) {}

  bool can_start_after() const override { return false; }

  Page list(const PageRequest& request) override {
    std::vector<std::pair<std::string, std::string>> fields = {
        {"restype", "container"}, {"comp", "list"}, {"include", "metadata"}};
    if (!request.prefix.empty()) fields.emplace_back("prefix", request.prefix);
    if (!request.is_flat) fields.emplace_back("delimiter", "/");
    if (request.count_max > 0) fields.emplace_back("maxresults", std::to_string(request.count_max));
    if (!request.token.empty()) fields.emplace_back("marker", request.token);
    const ServiceResponse response = send({.kind = "list", .url = '?' + encode_form(fields)});
    if (response.status == 404 && response.error_code() == "PathNotFound") return {};
    if (!response.is_success()) throw failure("list", request.prefix, response);
    const std::string what = fmt::format("the listing of '{}'", location_of(request.prefix));
    const pugi::xml_document document = parse_xml(response.body, what);
    const pugi::xml_node listing = document.child("EnumerationResults");
    if (!listing) throw Error(ErrorKind::io, what + " is not one of Azure's", "check the endpoint");
    Page page{.token = std::string(trim(listing.child_value("NextMarker")))};
    for (const pugi::xml_node blob : listing.child("Blobs").children("Blob")) {
      const pugi::xml_node properties = blob.child("Properties");
      const std::string_view kind = properties.child_value("ResourceType");
      FileInfo entry{blob_name(blob)};
      // Hadoop marks a folder so where the account has no real ones.
      entry.is_folder = kind == "directory" || entry.path.ends_with('/') ||
                        blob.child("Metadata").child("hdi_isfolder").text().as_bool();
      if (!entry.is_folder) entry.size = parse_size(properties.child_value("Content-Length"), entry.path);
      entry.modified_micros = parse_http_date(properties.child_value("Last-Modified")).value_or(0);
      entry.version = version_of(properties.child_value("Etag"));
      page.is_hierarchy |= !kind.empty();
      page.entries.push_back(std::move(entry));
    }
    for (const pugi::xml_node folder : listing.child("Blobs").children("BlobPrefix"))
      page.entries.push_back({.path = blob_name(folder), .is_folder = true});
    return page;
  }

  Upload begin_upload(const Write& write) override { return {write.key, write.mark}; }

  /// All who write one blob share its uncommitted blocks, whose names must be of one length.
  std::string put_part(const Upload& upload, size_t number, std::string_view bytes,
                       const CancelToken& cancel) override {
    std::string block = to_base64(fmt::format("{:-<36}{:06}", upload.id, number));
    const std::string url =
        fmt::format("{}?comp=block&blockid={}", url_path(upload.key), percent_encode(block));
    require("write", upload.key, route({.kind = "part", .method = "PUT", .url = url, .body = bytes}, cancel));
    return block;
  }

  bool finish_upload(const Upload& upload, const std::vector<std::string>& parts,
                     const Write& write) override {
    std::string body = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (const std::string& block : parts) body += xml_element("Latest", block);
    body += "</BlockList>";
    ServiceRequest request{.kind = "upload",
                           .method = "PUT",
                           .url = url_path(upload.key) + "?comp=blocklist",
                           .headers = {mark_header(write), "Content-Type: application/xml"},
                           .body = body};
    add_condition(request, write);
    return settle(write, send(std::move(request)));
  }

  // Azure drops uncommitted blocks after a week. A request to do so would also remove a rival's blob.
  void abort_upload(const Upload& /*upload*/) override {}
  void abort_uploads(const std::string& /*prefix*/, const FileChoice& /*is_abandoned*/) override {}

  /// Copy Blob is of no use here, since the blob is there, and empty, while the copy is pending.
  std::optional<bool> move(const Object& from, const Write& to) override {
    if (!from.is_in_hierarchy && store().account != "onelake") return std::nullopt;
    ServiceRequest request{.kind = "rename", .method = "PUT", .url = url_path(to.key)};
    request.headers.push_back("x-ms-rename-source: " + container_ + url_path(from.path));
    add_condition(request, to);
    ServiceResponse response = send_to(dfs_root_, request, errand().token_with_grace());
    if (response.error_code() == "RenameDestinationParentPathNotFound") {
      make_folder(to.key.substr(0, to.key.rfind('/')));
      response = send_to(dfs_root_, request, errand().token_with_grace());
    }
    if (response.is_success()) return true;
    // A shared access signature does not cover the source of a rename.
    if (response.status == 400 || response.status == 401 || response.status == 403) return std::nullopt;
    if (to.if_exists == IfExists::keep &&
        (response.status == 412 || response.error_code() == "PathAlreadyExists"))
      return false;
    throw failure("create", to.key, response);
  }

 private:
  std::optional<std::string> custom_endpoint() const override {
    return endpoint_ && !endpoint_->ends_with(".core.windows.net") ? endpoint_ : std::nullopt;
  }

  ServiceResponse route(ServiceRequest request, const CancelToken& cancel) override {
    return send_to(blob_root_, std::move(request), cancel);
  }

  ServiceResponse send_to(const std::string& root, ServiceRequest request, const CancelToken& cancel) const {
    request.url = root + container_ + request.url;
    request.headers.emplace_back("x-ms-version: 2021-12-02");
    return client_.send(request, cancel);
  }

  /// With the folders above it.
  void make_folder(const std::string& key) {
    const ServiceRequest request{.kind = "put",
                                 .method = "PUT",
                                 .url = url_path(key) + "?resource=directory",
                                 .headers = {dialect().if_absent}};
    const ServiceResponse response = send_to(dfs_root_, request, errand().token_with_grace());
    if (!response.is_success() && response.status != 409) throw failure("create the folder", key, response);
  }

  std::optional<std::string> endpoint_;
  std::string blob_root_;
  std::string dfs_root_;
  std::string container_;
  ServiceClient client_;
};

}  // namespace

std::shared_ptr<Bucket> open_azure_container(const StoreLocation& store) {
  return std::make_shared<AzureContainer>(store);
}

}  // namespace inlet::stores
