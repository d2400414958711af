#include "operations/pipelines.h"

#include <pwd.h>
#include <unistd.h>

#include "base/ids.h"
#include "base/text.h"
#include "definitions/pipeline/spec.h"

namespace inlet {
namespace {

std::string creator_name() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : std::to_string(getuid());
}

PipelineEdit edit_of(StoredPipeline pipeline, const Json& json, const pipeline::Spec& spec) {
  pipeline.name = spec.name;
  pipeline.spec = Json::object({{"id", pipeline.id}});
  for (const auto& [key, value] : json.members()) {
    const std::string word = to_lower(key);
    if (word != "id" && word != "pipeline_id" && word != "dry_run" && word != "allow_duplicate_names" &&
        word != "expected_last_modified")
      pipeline.spec.set(key, value);
  }
  return {.pipeline = std::move(pipeline),
          .shares_name = spec.shares_name,
          .is_dry_run = spec.is_dry_run,
          .warnings = spec.warnings};
}

}  // namespace

PipelineEdit check_new_pipeline(const Json& spec, const std::string& origin) {
  const pipeline::Spec read = pipeline::read_spec(spec, origin);
  return edit_of({read.id.empty() ? random_uuid() : read.id, "", {}, creator_name()}, spec, read);
}

PipelineEdit check_changed_pipeline(const StoredPipeline& stored, const Json& spec,
                                    const std::string& origin) {
  const pipeline::Spec read = pipeline::read_spec(spec, origin);
  if (!read.id.empty() && read.id != stored.id) {
    throw Error(ErrorKind::config,
                fmt::format("{} has the id {}, and pipeline {} has {}", origin, quote(read.id),
                            quote(stored.name), stored.id),
                "take the id out of the spec if it is meant for this pipeline");
  }
  pipeline::require_same_source(pipeline::read_spec(stored.spec, stored.name), read);
  PipelineEdit edit = edit_of(stored, spec, read);
  edit.is_new = false;
  // A name that was allowed once stays so.
  edit.shares_name = edit.shares_name || read.name == stored.name;
  if (read.expected_last_modified) edit.pipeline.last_modified = *read.expected_last_modified;
  return edit;
}

void save_pipeline(sqlite::Database& database, const PipelineEdit& edit) {
  (edit.is_new ? insert_pipeline : replace_pipeline)(database, edit.pipeline, edit.shares_name);
}

}  // namespace inlet
