#include "delta/log.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "base/time.h"

namespace inlet::delta {
namespace {

constexpr size_t version_digits = 20;

std::optional<int64_t> parse_digits(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : whole_number<int64_t>(text);
}

}  // namespace

std::string commit_path(int64_t version) { return fmt::format("{}/{:020}.json", log_folder, version); }

std::string checkpoint_path(int64_t version) {
  return fmt::format("{}/{:020}.checkpoint.parquet", log_folder, version);
}

std::optional<int64_t> leading_number(std::string_view name) {
  if (name.size() <= version_digits || name[version_digits] != '.') return std::nullopt;
  const std::optional<int64_t> number = parse_digits(name.substr(0, version_digits));
  // Callers count on from it.
  return number < INT64_MAX / 2 ? number : std::nullopt;
}

int64_t LogListing::latest_version() const {
  return std::max(commits.empty() ? -1 : commits.back(),
                  checkpoints.empty() ? -1 : checkpoints.back().version);
}

const CheckpointFiles* LogListing::checkpoint_for(int64_t version) const {
  for (const CheckpointFiles& checkpoint : std::views::reverse(checkpoints)) {
    if (checkpoint.version <= version) return &checkpoint;
  }
  return nullptr;
}

LogListing list_log(const Storage& storage, int64_t from_version) {
  LogListing listing;
  std::map<std::pair<int64_t, int64_t>, std::vector<FileInfo>> parts_by_version_and_count;
  const ListOptions options{.start_after = fmt::format("{}/{:020}", log_folder, from_version)};
  for (FileInfo& file : storage.list(log_folder, options)) {
    const std::optional<int64_t> version = leading_number(base_name(file.path));
    if (!version || file.is_folder) continue;
    const std::vector<std::string_view> words = split(base_name(file.path), '.');
    const bool is_checkpoint =
        words[1] == "checkpoint" && file.size > 0 && (words.back() == "parquet" || words.back() == "json");
    if (words.size() == 2 && words[1] == "json") {
      listing.commits.push_back(*version);
    } else if (is_checkpoint && words.size() < 5) {
      listing.checkpoints.push_back({*version, {file}});
    } else if (is_checkpoint && words.size() == 5 && parse_digits(words[2])) {
      const int64_t count = parse_digits(words[3]).value_or(0);
      std::vector<FileInfo>& parts = parts_by_version_and_count[{*version, count}];
      parts.push_back(file);
      if (std::ssize(parts) == count) listing.checkpoints.push_back({*version, parts});
    }
    listing.files.push_back(std::move(file));
  }
  return listing;
}

std::optional<LogListing> probe_log(const Storage& storage, int64_t checkpoint_version) {
  if (!scheme_of(storage.location_of("")).empty()) return std::nullopt;
  const std::optional<FileInfo> hint = storage.stat(last_checkpoint_path);
  if (!hint) return std::nullopt;
  LogListing listing;
  int64_t written_micros = hint->modified_micros;
  int64_t next = checkpoint_version;
  for (; const std::optional<FileInfo> commit = storage.stat(commit_path(next)); ++next) {
    listing.commits.push_back(next);
    written_micros = std::max(written_micros, commit->modified_micros);
  }
  if (listing.commits.empty()) return std::nullopt;
  // A hole must not pass for the end. Beyond a wider one, a checkpoint would have moved the hint.
  for (int64_t beyond = next + 1; beyond <= next + checkpoint_interval_max; ++beyond) {
    if (storage.stat(commit_path(beyond))) return std::nullopt;
  }
  // Whatever its width, a hole made since shows in the folder's time.
  const std::optional<FileInfo> folder = storage.stat(log_folder);
  if (!folder || folder->modified_micros - micros_per_second > written_micros) return std::nullopt;
  // Last, since clean-up takes the checkpoint before the commits that follow it.
  const std::optional<FileInfo> checkpoint = storage.stat(checkpoint_path(checkpoint_version));
  if (!checkpoint || checkpoint->is_folder || checkpoint->size == 0) return std::nullopt;
  listing.checkpoints.push_back({checkpoint_version, {*checkpoint}});
  return listing;
}

ActionFile::ActionFile(std::string name, std::string text) : name_(std::move(name)), text_(std::move(text)) {
  try {
    if (trim(text_).empty()) throw Error(ErrorKind::data, "it is empty");
    for (size_t start = 0; start < text_.size();) {
      const size_t end = std::min(text_.find('\n', start), text_.size());
      take_line(start, end - start);
      start = end + 1;
    }
  } catch (const Error& error) {
    throw damaged(error);
  }
}

void ActionFile::take_line(size_t start, size_t length) {
  const std::string_view line = trim(std::string_view(text_).substr(start, length));
  if (line.empty()) return;
  bool is_add = line.starts_with(R"({"add":{)") && line.ends_with("}}");
  bool is_remove = line.starts_with(R"({"remove":{)") && line.ends_with("}}");
  if (!is_add && !is_remove) {
    Json action = Json::parse(line);
    if (!action.is_object()) throw Error(ErrorKind::data, "a line is not an object");
    is_add = !action["add"].is_null();
    is_remove = !action["remove"].is_null();
    if (!action["commitInfo"].is_null()) {
      info_ = action["commitInfo"];
    } else if (!is_add && !is_remove && action["cdc"].is_null()) {
      actions_.push_back(std::move(action));
    }
  }
  if (is_add || is_remove) file_lines_.emplace_back(start, length);
  has_removes_ |= is_remove;
}

Error ActionFile::damaged(const Error& cause) const {
  return cause.kind() == ErrorKind::data ? cause.within(fmt::format("the log file '{}' is damaged", name_))
                                         : cause;
}

void ActionFile::apply_to(TableState& table) const {
  try {
    for (const Json& action : actions_) table.apply(action);
  } catch (const Error& error) {
    throw damaged(error);
  }
}

bool ActionFile::for_each_file(const FileVisitor& visit) const {
  for (const auto& [start, length] : std::views::reverse(file_lines_)) {
    std::optional<FileAction> file;
    try {
      file = parse_file_action(Json::parse(std::string_view(text_).substr(start, length)));
    } catch (const Error& error) {
      throw damaged(error);
    }
    if (file && !visit(*file)) return false;
  }
  return true;
}

std::shared_ptr<const ActionFile> fetch_commit(const Storage& storage, int64_t version) {
  const std::shared_ptr<ReadFile> file = storage.open_if_exists(commit_path(version));
  return file ? std::make_shared<ActionFile>(file->name(), file->read_all()) : nullptr;
}

}  // namespace inlet::delta
