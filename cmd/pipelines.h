#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "command.h"
#include "state/pipelines.h"

// What the files of `inlet pipelines` share.
namespace inlet::cmd {

/// ID: a stored pipeline's id or name.
Parameter pipeline_parameter();
/// The pipeline of ID, whose updates have been settled.
StoredPipeline named_pipeline(const Arguments& arguments, Context& context);

/// A flag that may also be given as `--flag=false`, as the service's may.
Parameter switch_parameter(std::string name, std::string help);
std::optional<bool> read_switch(const Arguments& arguments, const std::string& name);

struct GivenDocument {
  Json json;
  /// For messages.
  std::string origin;
};

/// What --json holds or names.
GivenDocument read_json_option(const Arguments& arguments, const Context& context);
/// On one line, unless it is for a person.
void print_document(const Json& document, const Context& context);
/// One array, or these members as a table.
void print_array(std::vector<Json> objects, const std::vector<std::string>& members, const Context& context);

/// What `get` prints.
Json describe_pipeline(const StoredPipeline& pipeline, Context& context);

/// The verbs that concern updates.
std::vector<Command> pipeline_update_commands();
Command pipeline_schedule_command();
Command pipeline_deploy_command();

}  // namespace inlet::cmd
