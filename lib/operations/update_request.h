#pragma once

#include <string>
#include <vector>

#include "definitions/job.h"

namespace inlet {

/// What an update is asked to do. The selections name destination tables.
struct UpdateRequest {
  std::string cause = "API_CALL";
  bool full_refresh = false;
  bool validate_only = false;
  std::vector<std::string> full_refresh_selection = {};
  std::vector<std::string> refresh_selection = {};
  std::vector<std::string> reset_checkpoint_selection = {};
  /// More members for the record, which say what a command's own options do.
  Json notes = {};
};

std::vector<std::string> update_causes();

/// The body of `start-update`. Throws one error that lists every fault; an unknown key is one, since it may
/// be a selection that is misspelled.
UpdateRequest read_update_request(const Json& body);
/// Without what is false or empty.
Json to_json(const UpdateRequest& request);

/// Whether a name of the list means the destination of a pipeline's task.
bool selects(const std::vector<std::string>& selection, const Task& task);
/// Throws for a name that means no table of the job.
void check_selections(const UpdateRequest& request, const Job& job);
/// Leaves the selected tasks in the job, or all if there is no selection.
void keep_selected(const UpdateRequest& request, Job& job);

}  // namespace inlet
