#include "connectors/delta/task_folder.h"

#include <algorithm>

#include "base/text.h"
#include "delta/deletion_vector.h"
#include "delta/log.h"
#include "storage/hidden.h"

namespace inlet::delta {
namespace {

constexpr int64_t document_format = 1;
constexpr std::ptrdiff_t earlier_records_kept = 5;
constexpr std::string_view app_prefix = "inlet:";
constexpr std::string_view marker_prefix = "load-";
constexpr std::string_view data_tag = "-inlet-";

}  // namespace

TaskFolder::TaskFolder(Storage& storage, const std::string& task_key)
    : storage_(storage),
      app_id_(std::string(app_prefix) + task_key),
      folder_(fmt::format("{}/tasks/{}", own_folder, task_key)) {}

std::optional<std::string> TaskFolder::key_of(std::string_view app_id) {
  if (!app_id.starts_with(app_prefix)) return std::nullopt;
  std::string key(app_id.substr(app_prefix.size()));
  if (key.size() != 32 || key.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  return key;
}

std::string TaskFolder::data_file_stem(const std::string& load_id, uint64_t number, std::string_view writer) {
  return fmt::format("part-{:05}{}{}{}{}", number, writer.empty() ? "" : "-", writer, data_tag, load_id);
}

bool TaskFolder::is_data_file(std::string_view name) {
  return name.starts_with("part-") && name.ends_with(".parquet") &&
         name.find(data_tag) != std::string_view::npos;
}

std::vector<FileInfo> TaskFolder::list_markers(const Storage& storage) {
  std::vector<FileInfo> files = storage.list(fmt::format("{}/tasks", own_folder), {.recursive = true});
  std::erase_if(files, [](const FileInfo& file) {
    return !base_name(file.path).starts_with(marker_prefix) ||
           file.path.find("/annexes/") != std::string::npos;
  });
  return files;
}

std::string TaskFolder::record_path(int64_t number) const {
  return fmt::format("{}/{:020}.json", folder_, number);
}

std::string TaskFolder::attachment_path(int64_t number) const {
  return fmt::format("{}/{:020}.attachment", folder_, number);
}

std::string TaskFolder::marker_path(const std::string& load_id) const {
  return fmt::format("{}/{}{}", folder_, marker_prefix, load_id);
}

TaskListing TaskFolder::list() const {
  TaskListing listing;
  for (const FileInfo& file : storage_.list(folder_)) {
    const std::string_view name = base_name(file.path);
    const std::optional<int64_t> number = leading_number(name);
    if (number && file.path == record_path(*number)) listing.records.push_back(*number);
    if (number && file.path == attachment_path(*number)) listing.attachments.push_back(*number);
    if (name.starts_with(marker_prefix)) listing.loads.emplace_back(name.substr(marker_prefix.size()));
    listing.has_hidden |= path_behind(file.path).has_value();
  }
  return listing;
}

Json TaskFolder::fetch_document(const std::string& path) const {
  const std::optional<std::string> text = storage_.read_if_exists(path);
  Json document;
  try {
    document = Json::parse(text.value_or("null"));
    if (document["format"].int_or(0) <= document_format) {
      const bool is_whole = document["table_id"].is_string() && document["read_version"].int_or(-2) >= -1;
      return is_whole ? document : Json();
    }
  } catch (const Error&) {
    return {};
  }
  throw newer_format(storage_.location_of(path), document, document_format);
}

std::optional<PositionRecord> TaskFolder::fetch_record(int64_t number) const {
  const Json json = fetch_document(record_path(number));
  if (json.is_null()) return std::nullopt;
  PositionRecord record;
  try {
    record = {number,
              json["table_id"].as_string(),
              json["read_version"].as_int(),
              json["load_id"].as_string(),
              json["table_rows"].is_null() ? std::nullopt : std::optional(json["table_rows"].as_int()),
              json["witness"].string_or(),
              stored_position(json)};
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!has_attachment(json)) return record;
  record.position.attachment = storage_.open_if_exists(attachment_path(number));
  return record.position.attachment ? std::optional(std::move(record)) : std::nullopt;
}

int64_t TaskFolder::create_record(const PositionRecord& record) {
  const Position& position = record.position;
  Json json = Json::object({{"format", document_format},
                            {"table_id", record.table_id},
                            {"read_version", record.read_version},
                            {"load_id", record.load_id},
                            {"table_rows", record.table_rows},
                            {"witness", record.witness}});
  if (!record.added_annexes.empty()) json.set("added_annexes", record.added_annexes);
  if (!record.dropped_annexes.empty()) json.set("dropped_annexes", record.dropped_annexes);
  store_position(json, position);
  const std::string text = json.dump() + '\n';
  int64_t number = record.number;
  while (!storage_.put(record_path(number), text, IfExists::keep)) ++number;
  if (position.attachment) storage_.put(attachment_path(number), *position.attachment, IfExists::replace);
  return number;
}

void TaskFolder::prune_records(const TaskListing& listing, int64_t current) {
  const auto end = std::lower_bound(listing.records.begin(), listing.records.end(), current);
  if (end - listing.records.begin() <= earlier_records_kept) return;
  const int64_t kept_from = *(end - earlier_records_kept);
  for (const int64_t number : listing.attachments) {
    if (number < kept_from) storage_.remove(attachment_path(number));
  }
  for (const int64_t number : listing.records) {
    if (number < kept_from) storage_.remove(record_path(number));
  }
}

void TaskFolder::save_progress(const TableState& table, const Json& progress) {
  const Json json = Json::object({{"format", document_format},
                                  {"table_id", table.metadata.id},
                                  {"read_version", table.version},
                                  {"progress", progress}});
  storage_.put(progress_path(), json.dump() + '\n', IfExists::replace);
}

Json TaskFolder::fetch_progress(const TableState& table) const {
  const Json json = fetch_document(progress_path());
  // A log that was cut back has lost commits that the note builds on.
  const bool holds =
      json["table_id"].text() == table.metadata.id && json["read_version"].as_int() <= table.version;
  return holds ? json["progress"] : Json();
}

void TaskFolder::create_marker(const LoadMarker& marker) {
  const Json json = Json::object(
      {{"format", document_format}, {"table_id", marker.table_id}, {"read_version", marker.read_version}});
  storage_.put(marker_path(marker.load_id), json.dump() + '\n', IfExists::keep);
}

bool TaskFolder::has_marker(const std::string& load_id) const {
  return storage_.stat(marker_path(load_id)).has_value();
}

std::optional<LoadMarker> TaskFolder::fetch_marker(const std::string& load_id) const {
  const Json json = fetch_document(marker_path(load_id));
  if (json.is_null()) return std::nullopt;
  return LoadMarker{load_id, json["table_id"].as_string(), json["read_version"].as_int()};
}

void TaskFolder::remove_marker(const std::string& load_id) { storage_.remove(marker_path(load_id)); }

std::string TaskFolder::create_rejected(const std::string& load_id, const ReadFile& rows) {
  storage_.put(rejected_path(load_id), rows, IfExists::replace);
  return rejected_path(load_id);
}

std::map<int64_t, Json> TaskFolder::fetch_documents_of(const std::string& load_id) const {
  std::map<int64_t, Json> documents;
  for (const int64_t number : list().records) {
    Json document = fetch_document(record_path(number));
    if (document["load_id"].text() == load_id) documents.emplace(number, std::move(document));
  }
  return documents;
}

std::vector<std::string> TaskFolder::annex_paths(const Json& names) const {
  std::vector<std::string> paths;
  if (!names.is_array()) return paths;
  for (const Json& name : names.items()) {
    // A record that was tampered with must not lead out of the folder.
    if (!name.text().empty() && name.text().find_first_of("/.") == std::string::npos)
      paths.push_back(annex_path(name.text()));
  }
  return paths;
}

void TaskFolder::discard_load(const std::string& load_id) {
  const std::map<int64_t, Json> documents = fetch_documents_of(load_id);
  std::vector<std::string> paths = {rejected_path(load_id), vector_file_name(load_id)};
  for (const auto& [number, document] : documents) {
    paths.push_back(attachment_path(number));
    std::ranges::move(annex_paths(document["added_annexes"]), std::back_inserter(paths));
  }
  const std::string mark = fmt::format("{}{}.", data_tag, load_id);
  const auto is_data = [&](const FileInfo& file) {
    const std::string_view name = base_name(file.path);
    return is_data_file(name) && name.find(mark) != std::string_view::npos;
  };
  storage_.remove_unpublished(
      "", [&](const FileInfo& file) { return is_data(file) || std::ranges::count(paths, file.path) > 0; });
  for (FileInfo& file : storage_.list("", {.recursive = true})) {
    if (is_data(file)) paths.push_back(std::move(file.path));
  }
  storage_.for_each_path(paths.size(), [&](size_t i) { storage_.remove(paths[i]); });
  for (const auto& [number, document] : documents) storage_.remove(record_path(number));
  remove_marker(load_id);
}

void TaskFolder::finish_load(const std::string& load_id) {
  for (const auto& [number, document] : fetch_documents_of(load_id)) {
    const std::vector<std::string> paths = annex_paths(document["dropped_annexes"]);
    storage_.for_each_path(paths.size(), [&](size_t i) { storage_.remove(paths[i]); });
  }
  remove_marker(load_id);
}

void TaskFolder::remove_hidden() {
  // A store cannot tell whether an upload's writer is alive.
  if (storage_.is_object_store()) return;
  for (const std::string_view folder : {std::string_view(folder_), std::string_view(log_folder)})
    storage_.remove_unpublished(folder, [](const FileInfo&) { return true; });
}

}  // namespace inlet::delta
