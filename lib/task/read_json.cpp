#include "base/error.h"
#include "task/json_parts.h"

namespace inlet::task_json {
namespace {

const std::vector<std::string> read_methods = {"full", "watermark", "new_files", "changes"};
const std::vector<std::string> overwrite_actions = {"report", "load_again", "replace"};
const std::vector<std::string> clean_actions = {"keep", "delete", "move"};
const std::vector<std::string> null_actions = {"skip", "fail"};

FileRules parse_file_rules(const Json& json, std::vector<std::string> keys) {
  FileRules rules;
  rules.overwrites = static_cast<FileRules::Overwrites>(choice(json, "on_overwrite", overwrite_actions));
  rules.may_be_empty = json["allow_empty"].bool_or(false);
  rules.skips_existing = json["skip_existing"].bool_or(false);
  rules.skips_corrupt = json["skip_corrupt"].bool_or(false);
  rules.skips_missing = json["skip_missing"].bool_or(false);
  rules.batch_files_max = static_cast<uint64_t>(amount(json, "max_files").value_or(0));
  rules.batch_bytes_max = static_cast<uint64_t>(amount(json, "max_bytes").value_or(0));
  rules.age_max_seconds = amount(json, "max_age_seconds").value_or(0);
  rules.backfill_seconds = amount(json, "backfill_seconds").value_or(0);
  rules.clean = static_cast<FileRules::Clean>(choice(json, "clean", clean_actions));
  rules.retention_seconds = amount(json, "retention_seconds").value_or(rules.retention_seconds);
  rules.move_to = json["move_to"].string_or();
  if (!json["queue"].is_null()) rules.queue.emplace();
  for (const auto& [name, value] : json["queue"].members()) (*rules.queue)[name] = scalar(value);

  keys.insert(keys.end(),
              {"on_overwrite", "skip_existing", "skip_corrupt", "skip_missing", "max_files", "max_bytes",
               "max_age_seconds", "backfill_seconds", "clean", "allow_empty", "queue"});
  if (rules.clean != FileRules::Clean::keep) keys.emplace_back("retention_seconds");
  if (rules.clean == FileRules::Clean::move) keys.emplace_back("move_to");
  allow_keys(json, keys);
  if (rules.clean == FileRules::Clean::move && rules.move_to.empty())
    throw Error(ErrorKind::config, "'move_to' is missing");
  return rules;
}

void add_file_rules(Json& read, const FileRules& rules) {
  if (rules.overwrites != FileRules::Overwrites::report)
    read.set("on_overwrite", overwrite_actions[static_cast<size_t>(rules.overwrites)]);
  if (rules.may_be_empty) read.set("allow_empty", true);
  if (rules.skips_existing) read.set("skip_existing", true);
  if (rules.skips_corrupt) read.set("skip_corrupt", true);
  if (rules.skips_missing) read.set("skip_missing", true);
  if (rules.batch_files_max > 0) read.set("max_files", rules.batch_files_max);
  if (rules.batch_bytes_max > 0) read.set("max_bytes", rules.batch_bytes_max);
  if (rules.age_max_seconds > 0) read.set("max_age_seconds", rules.age_max_seconds);
  if (rules.backfill_seconds > 0) read.set("backfill_seconds", rules.backfill_seconds);
  if (rules.queue) {
    Json queue = Json::object();
    for (const auto& [name, value] : *rules.queue) queue.set(name, value);
    read.set("queue", std::move(queue));
  }
  if (rules.clean == FileRules::Clean::keep) return;
  read.set("clean", clean_actions[static_cast<size_t>(rules.clean)]);
  read.set("retention_seconds", rules.retention_seconds);
  set_unless_empty(read, "move_to", rules.move_to);
}

void parse_watermark(const Json& json, std::vector<std::string> keys, ReadSpec& read) {
  keys.insert(keys.end(), {"column", "lookback", "start", "on_null", "key", "copy", "key_sync_seconds"});
  allow_keys(json, keys);
  read.column = json["column"].string_or();
  if (read.column.empty()) throw Error(ErrorKind::config, "'column' is missing");
  read.lookback = scalar(json["lookback"]);
  read.key = json["key"].as_strings();
  if (!json["start"].is_null()) read.start = scalar(json["start"]);
  read.fails_on_null = choice(json, "on_null", null_actions) == 1;
  read.key_sync_seconds = amount(json, "key_sync_seconds");
  if (const Json& copy = json["copy"]; !copy.is_null()) {
    allow_keys(copy, {"commit", "edited"});
    read.copy = WatermarkCopy{optional_int(copy["commit"]), copy["edited"].bool_or(false)};
  }
}

CaptureSpec parse_capture(const Json& json) {
  allow_keys(json, {"slot", "publication", "staging", "detach_after_seconds"});
  return {json["slot"].string_or(), json["publication"].string_or(), json["staging"].string_or(),
          amount(json, "detach_after_seconds").value_or(CaptureSpec().detach_after_seconds)};
}

Json capture_to_json(const CaptureSpec& capture) {
  Json json;
  set_unless_empty(json, "slot", capture.slot);
  set_unless_empty(json, "publication", capture.publication);
  set_unless_empty(json, "staging", capture.staging);
  if (capture.detach_after_seconds != CaptureSpec().detach_after_seconds)
    json.set("detach_after_seconds", capture.detach_after_seconds);
  return json;
}

}  // namespace

ReadSpec parse_read(const Json& json) {
  ReadSpec read{static_cast<ReadMethod>(choice(json, "method", read_methods))};
  std::vector<std::string> keys = {"method", "filter", "deleted_when"};
  read.filter = json["filter"].string_or();
  read.deleted_when = json["deleted_when"].string_or();
  if (read.method == ReadMethod::new_files) {
    read.files = parse_file_rules(json, keys);
  } else if (read.method == ReadMethod::watermark) {
    parse_watermark(json, keys, read);
  } else {
    if (read.method == ReadMethod::changes) keys.emplace_back("capture");
    allow_keys(json, keys);
    read.capture = parse_capture(json["capture"]);
  }
  return read;
}

Json read_to_json(const ReadSpec& read) {
  Json json = Json::object({{"method", read_methods[static_cast<size_t>(read.method)]}});
  set_unless_empty(json, "column", read.column);
  set_unless_empty(json, "lookback", read.lookback);
  if (!read.key.empty()) json.set("key", read.key);
  if (read.start) json.set("start", *read.start);
  if (read.fails_on_null) json.set("on_null", null_actions[1]);
  if (read.copy)
    json.set("copy", Json::object({{"commit", read.copy->commit}, {"edited", read.copy->is_edited}}));
  if (read.method == ReadMethod::new_files) add_file_rules(json, read.files);
  if (read.capture != CaptureSpec()) json.set("capture", capture_to_json(read.capture));
  set_unless_empty(json, "filter", read.filter);
  set_unless_empty(json, "deleted_when", read.deleted_when);
  if (read.key_sync_seconds) json.set("key_sync_seconds", *read.key_sync_seconds);
  return json;
}

}  // namespace inlet::task_json
