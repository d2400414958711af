#include "pipelines.h"

#include "context.h"
#include "state/pipelines.h"

namespace inlet::cmd {
namespace {

int list_pipelines(const Arguments& /*arguments*/, Context& context) {
  std::vector<Json> summaries;
  for (const StoredPipeline& pipeline : fetch_pipelines(context.state))
    summaries.push_back(Json::object({{"pipeline_id", pipeline.id}, {"name", pipeline.name}}));
  context.print_list(summaries, {"pipeline_id", "name"});
  return exit_done;
}

}  // namespace

Parameter pipeline_parameter() { return {"ID", "ID", "a pipeline's id or name"}; }

Command pipelines_command() {
  return {.name = "pipelines",
          .summary = "Manage Lakeflow Connect's ingestion pipelines",
          .examples = {"inlet pipelines list"},
          .subcommands = {
              {"list", "List the pipelines", {}, {}, list_pipelines},
          }};
}

}  // namespace inlet::cmd
