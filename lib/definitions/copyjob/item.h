#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "definitions/activity.h"
#include "definitions/schedule/timing.h"

// A Fabric Copy job in any of the forms in which it is exported.
namespace inlet::copyjob {

constexpr std::string_view content_file = "copyjob-content.json";

struct Item {
  std::string name;
  /// They are fit to run only if no diagnostic is an error.
  std::vector<Activity> activities = {};
  std::vector<Diagnostic> diagnostics = {};
};

struct DefinitionFile {
  /// "stdin" for that.
  std::string path;
  /// UTF-8.
  std::string text;
};

/// The content of an item's folder. Any other path stands for itself.
std::string definition_file(const std::string& path);

/// Reads a file, the content of an item's folder, or stdin for "-".
DefinitionFile read_definition(const std::string& path, const CancelToken& cancel);

/// The item folders at or below a folder, such as a workspace's. Any other path stands for itself.
std::vector<std::string> find_items(const std::string& path);

struct ItemSchedules {
  std::string file;
  /// Empty if a diagnostic is an error.
  std::vector<schedule::Timing> timings;
  std::vector<Diagnostic> diagnostics;
};

/// The `.schedules` of an item's folder or of a REST envelope, if it has that part.
std::optional<ItemSchedules> read_item_schedules(const std::string& path);

/// Nothing that runs a job needs its schedules, so their faults need not stop it.
enum class Schedules { ignore, check };

/// Takes a job's content, with the item's other parts if they lie beside it; a REST envelope; or one of those
/// other parts alone.
Item read_item(const DefinitionFile& file, Schedules schedules);

}  // namespace inlet::copyjob
