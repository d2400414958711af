#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "jobs.h"
#include "operations/deploy.h"
#include "pipelines.h"
#include "scheduling.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

int deploy_bundle(const Arguments& arguments, Context& context) {
  const pipeline::Bundle bundle = pipeline::read_bundle(
      {arguments.get("PATH").value_or("."), arguments.text("--target"), arguments.pairs("--var")},
      context.cancel);
  const bool is_dry_run = arguments.has("--dry-run");
  const Deployment deployment = deploy(bundle, context.state, is_dry_run);
  for (const std::string& warning : deployment.warnings) print_warning(warning);
  context.print_list(deployment.lines, {"resource", "action", "name", "pipeline_id", "status", "reason"});
  const auto has_status = [&](const char* status) {
    return std::ranges::any_of(deployment.lines,
                               [&](const Json& line) { return line["status"].text() == status; });
  };
  if (deployment.lines.empty())
    print_note(fmt::format("the target {} has no resources", quote(bundle.target)));
  if (is_dry_run) print_note("this was a dry run, so nothing was changed");
  if (!is_dry_run && has_status("active")) note_if_no_scheduler(context);
  return exit_done;
}

}  // namespace

Command pipeline_deploy_command() {
  return {"deploy",
          "Create or update a bundle's pipelines and schedules",
          {"inlet pipelines deploy --target prod --var catalog=main"},
          Parameters{{.name = "PATH",
                      .value = "PATH",
                      .help = "a bundle's folder, or a file of resources (default: .)",
                      .optional = true}} +
              bundle_parameters() +
              Parameters{{"--dry-run", "", "show what would change, and change nothing", {}, 'n'}},
          deploy_bundle};
}

}  // namespace inlet::cmd
