#pragma once

#include "task/task.h"

// What the files that read and write a task's JSON share. Whatever parses throws a config error.
namespace inlet::task_json {

void set_unless_empty(Json& json, std::string_view key, const std::string& value);

void allow_keys(const Json& json, const std::vector<std::string>& keys);
/// The index of a key's word among `choices`; the first if it is absent.
size_t choice(const Json& json, std::string_view key, const std::vector<std::string>& choices);
size_t index_of(std::string_view what, const std::string& word, const std::vector<std::string>& choices);
/// A string, or a number or boolean as it is spelled.
std::string scalar(const Json& json);
std::optional<int64_t> optional_int(const Json& json);
/// A number that is not negative.
std::optional<double> amount(const Json& json, std::string_view key);

ReadSpec parse_read(const Json& json);
Json read_to_json(const ReadSpec& read);

RefreshSpec parse_refresh(const Json& json);
/// Null if nothing is set.
Json refresh_to_json(const RefreshSpec& refresh);

}  // namespace inlet::task_json
