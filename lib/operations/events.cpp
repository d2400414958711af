#include "operations/events.h"

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/predicate.h"
#include "state/updates.h"

namespace inlet {
namespace {

Json describe_failure(const Error& error) {
  Json exception = Json::object({{"class_name", name_of(error.kind())}, {"message", error.message()}});
  if (!error.hint().empty()) exception.set("hint", error.hint());
  Json json = Json::object({{"exceptions", Json::array({exception})}});
  if (!error.retryable()) json.set("fatal", true);
  return json;
}

/// The service's filters are a part of the SQL of row filters.
class ListFilter {
 public:
  ListFilter(std::string_view text, Schema fields, const char* example) : fields_(std::move(fields)) {
    try {
      if (!trim(text).empty()) test_.emplace(Predicate::parse(text), fields_);
    } catch (const Error& error) {
      throw Error(ErrorKind::usage, "the filter is wrong: " + error.message(),
                  fmt::format("write it as {}", example));
    }
  }

  bool takes(const Json& object) const {
    if (!test_) return true;
    Batch row(fields_);
    for (size_t i = 0; i < fields_.size(); ++i) {
      const std::string& text = object[fields_[i].name].text();
      if (fields_[i].type.id == TypeId::timestamp) {
        ParsedTimestamp time;
        parse_timestamp(text, time);
        row.columns[i].append(time.micros);
      } else {
        row.columns[i].append_bytes(text);
      }
    }
    return test_->run(row)[0] != 0;
  }

 private:
  Schema fields_;
  std::optional<RowTest> test_;
};

}  // namespace

std::string format_event_time(int64_t micros) {
  std::string text;
  append_timestamp(text, micros / micros_per_second * micros_per_second, 'T');
  return fmt::format("{}.{:03}Z", text, micros % micros_per_second / 1000);
}

Json stamp_event(const StoredPipeline& pipeline, const std::string& update_id, const PipelineEvent& event) {
  Json origin = Json::object({{"pipeline_id", pipeline.id}, {"pipeline_name", pipeline.name}});
  if (!update_id.empty()) origin.set("update_id", update_id);
  for (const auto& [key, value] : event.origin.members()) origin.set(key, value);
  Json json = Json::object({{"id", random_uuid()},
                            {"timestamp", format_event_time(now_micros())},
                            {"level", event.level},
                            {"event_type", event.type},
                            {"message", event.message},
                            {"maturity_level", "STABLE"},
                            {"origin", origin}});
  if (!event.details.is_null()) json.set("details", Json::object({{std::string(event.type), event.details}}));
  if (event.error) json.set("error", describe_failure(*event.error));
  return json;
}

PipelineEvent progress_event(const std::string& update_id, std::string_view state,
                             const std::optional<Error>& error) {
  return {.type = "update_progress",
          .level = error ? "ERROR" : "INFO",
          .message = fmt::format("Update {} is {}{}", update_id.substr(0, 6), state,
                                 error ? ": " + error->message() : "."),
          .details = Json::object({{"state", state}}),
          .error = error};
}

std::vector<Json> fetch_events(StateFile& state, const StoredPipeline& pipeline, std::string_view filter,
                               size_t limit) {
  const ListFilter wanted(filter,
                          {{"id", TypeId::string},
                           {"level", TypeId::string},
                           {"event_type", TypeId::string},
                           {"timestamp", TypeId::timestamp}},
                          "\"level in ('ERROR', 'WARN') AND timestamp > '2026-03-01T10:00:00Z'\"");
  std::vector<Json> events;
  visit_events(state, pipeline.id, [&](int64_t number, Json event) {
    event.set("sequence", Json::object({{"control_plane_seq_no", number}}));
    if (wanted.takes(event)) events.push_back(std::move(event));
    return events.size() < limit;
  });
  return events;
}

std::vector<StoredPipeline> fetch_matching_pipelines(StateFile& state, std::string_view filter) {
  // No ingestion pipeline has a notebook.
  const ListFilter wanted(filter, {{"name", TypeId::string}, {"notebook", TypeId::string}},
                          "\"name LIKE '%shop%'\"");
  std::vector<StoredPipeline> pipelines = fetch_pipelines(state);
  std::erase_if(pipelines,
                [&](const StoredPipeline& one) { return !wanted.takes(Json::object({{"name", one.name}})); });
  return pipelines;
}

void settle_updates(StateFile& state, const StoredPipeline& pipeline) {
  fail_dead_update(state, pipeline.id, [&](const std::string& id) {
    const Error error = Error(ErrorKind::cancelled, "its process ended without a word",
                              "start another update; it carries on from the last commits")
                            .as_retryable();
    return stamp_event(pipeline, id, progress_event(id, update_state::failed, error));
  });
}

}  // namespace inlet
