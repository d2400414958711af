#include "definitions/job_source.h"

#include <algorithm>

#include "base/text.h"
#include "definitions/copyjob/item.h"
#include "definitions/pipeline/bundle.h"
#include "formats/format.h"
#include "storage/local.h"

namespace inlet {
namespace {

/// A file beats a pipeline of its name, but a folder that holds no job does not.
std::optional<StoredPipeline> find_stored_job(const std::string& name, StateFile& state) {
  if (name == "-" || name.empty()) return std::nullopt;
  const std::shared_ptr<Storage> place = open_local_storage(name);
  const std::optional<FileInfo> found = place->stat("");
  if (found && (!found->is_folder || place->stat(copyjob::content_file))) return std::nullopt;
  // A bare word that is no file was most likely meant for a pipeline.
  const bool is_word = !found && name.find_first_of("./") == npos;
  return is_word && !fetch_pipelines(state).empty() ? require_pipeline(state, name)
                                                    : find_pipeline(state, name);
}

/// The document, if the file is meant as a spec or a bundle. Its syntax may be wrong, so that is told by its
/// words; a task line may have those too.
std::optional<Json> read_pipeline_document(const copyjob::DefinitionFile& file) {
  const std::string_view text = trim(file.text);
  const auto has = [&](std::string_view word) { return text.find(word) != npos; };
  const bool is_meant = text.starts_with('{')
                            ? has("\"ingestion_definition\"") || has("\"gateway_definition\"")
                            : has("_definition:") || has("bundle:") || file.path.ends_with(".yml") ||
                                  file.path.ends_with(".yaml");
  if (!is_meant || is_task_line(text)) return std::nullopt;
  return pipeline::parse_document(file.text, file.path);
}

JobSource read_bundle_source(const JobRequest& request, const std::string& text, StateFile& state,
                             const CancelToken& cancel) {
  const pipeline::Bundle bundle =
      pipeline::read_bundle({request.name, request.target, request.variables, text}, cancel);
  JobSource source{{request.name == "-" ? "stdin" : request.name, {}, bundle.warnings}};
  std::vector<StoredPipeline> records;
  std::vector<std::string> keys;
  records.reserve(bundle.pipelines.size());
  for (const pipeline::BundleResource& resource : bundle.pipelines)
    records.push_back({resource.id, resource.key, resource.settings});
  for (const StoredPipeline& record : records) {
    const bool ingests = record.spec.find("ingestion_definition") != nullptr;
    if (ingests) keys.push_back(record.name);
    if (request.pipeline.empty()
            ? ingests
            : request.pipeline == record.name || request.pipeline == record.spec["name"].text())
      source.pipelines.push_back(pipeline::open_pipeline(state, record, false, records));
  }
  if (!source.pipelines.empty()) return source;
  if (keys.empty())
    throw Error(ErrorKind::config, fmt::format("{} has no ingestion pipeline", quote(source.job.name)));
  throw Error(ErrorKind::usage,
              fmt::format("{} has no pipeline {}", quote(source.job.name), quote(request.pipeline)),
              "use one of " + join(keys, ", "));
}

/// Users reach for the table that they have loaded, or its source, where a job is wanted.
void refuse_data(const std::string& name) {
  const std::shared_ptr<Storage> place = open_local_storage(name);
  const std::optional<FileInfo> found = place->stat("");
  const Format* format = format_of_path(name);
  if (!found ||
      (found->is_folder ? place->stat(copyjob::content_file).has_value()
                        : format == nullptr || format->name == "json" || data_extension(name) == "txt"))
    return;
  throw Error(ErrorKind::config,
              found->is_folder ? fmt::format("the folder {} is no job: it has no {} and no databricks.yml",
                                             quote(name), copyjob::content_file)
                               : fmt::format("{} is data, not a job", quote(name)),
              "name a Copy job, a pipeline or a file of task lines; for a load made with `inlet copy` or "
              "`inlet autoload`, add --plan to that command and pipe it into this one, with - as the JOB");
}

void refuse_bundle_options(const JobRequest& request) {
  if (!request.pipeline.empty())
    throw Error(ErrorKind::usage, "--pipeline is for a control table or a bundle", "add --control-table");
  if (!request.target.empty() || !request.variables.empty())
    throw Error(ErrorKind::usage, "--target and --var are for a bundle", "leave them out");
}

}  // namespace

JobSource read_job_source(const JobRequest& request, StateFile& state, const CancelToken& cancel) {
  const std::string& name = request.name;
  if (name != "-" && pipeline::is_bundle_folder(name)) return read_bundle_source(request, "", state, cancel);
  if (std::optional<StoredPipeline> stored = find_stored_job(name, state)) {
    refuse_bundle_options(request);
    return {Job{stored->name, {}}, {pipeline::open_pipeline(state, *stored, true)}};
  }
  if (name != "-") refuse_data(name);
  const copyjob::DefinitionFile file = copyjob::read_definition(name, cancel);
  const std::optional<Json> document = read_pipeline_document(file);
  if (document && pipeline::is_bundle(*document))
    return read_bundle_source(request, file.text, state, cancel);
  refuse_bundle_options(request);
  if (!document) return {parse_job(file, name == "-" ? "stdin" : name)};
  return {Job{file.path, {}},
          {pipeline::open_pipeline(state, {"", file.path, pipeline::spec_in(*document)}, false)}};
}

Job compile_job(JobSource source, const Connections& connections, const CancelToken& cancel) {
  Job job = std::move(source.job);
  for (const pipeline::Pipeline& one : source.pipelines) {
    Job part = pipeline::compile(one, connections, cancel);
    std::ranges::move(part.tasks, std::back_inserter(job.tasks));
    std::ranges::move(part.warnings, std::back_inserter(job.warnings));
  }
  return job;
}

}  // namespace inlet
