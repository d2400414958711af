#include "control_changes.h"

#include "base/text.h"
#include "definitions/control_table/patch.h"
#include "suggestions.h"

namespace inlet::cmd {

using control_table::Cells;
using control_table::Role;

Parameters row_parameters() {
  return Parameters{{.name = "--source",
                     .value = "CONN",
                     .help = "the source's connection",
                     .suggest = suggest_locations},
                    {.name = "--sink",
                     .value = "CONN",
                     .help = "the sink's connection",
                     .suggest = suggest_locations},
                    {"--query", "SQL", "read this query's rows"},
                    {"--watermark", "COL", "a delta load by this column"},
                    {"--start", "VALUE", "watermarkColumnStartValue: load the rows above it"},
                    {"--full", "", "a full load"},
                    {"--mode", "MODE", "how to write", {"append", "overwrite", "upsert"}},
                    {.name = "--key", .value = "COL", .help = "upsert by this column", .repeats = true},
                    {"--enable", "", "CopyEnabled=1"},
                    {"--disable", "", "CopyEnabled=0"}} +
         schedule_parameters();
}

Changes::Changes(const Arguments& arguments, std::vector<std::string> assignments, Context& context)
    : patch_(read_schedule(arguments)), assignments_(std::move(assignments)) {
  arguments.refuse_together("--enable", {"--disable"});
  arguments.refuse_together("--full", {"--watermark", "--start"});
  for (const Parameter& parameter : row_parameters())
    arguments.refuse_together("--connection", {parameter.name});
  if (arguments.has("--enable") || arguments.has("--disable"))
    patch_.set("CopyEnabled", arguments.has("--enable"));
  if (arguments.has("--query")) query_ = arguments.text("--query");
  for (const std::string side : {"Source", "Sink"}) {
    const std::optional<std::string> given = arguments.get("--" + to_lower(side));
    if (!given) continue;
    const control_table::NamedEnd& end =
        ends.emplace_back(control_table::name_end(*given, false, context.connections));
    if (!end.folder.empty()) {
      throw Error(ErrorKind::usage, fmt::format("--{} takes a connection without a path", to_lower(side)),
                  fmt::format("the path belongs in {}ObjectSettings", side));
    }
    patch_.set(side + "ConnectionSettingsName", end.connection);
  }
  read_loading(arguments);
  read_writing(arguments);
}

Cells Changes::apply(Cells row, Role role) const {
  row = patched(std::move(row), patch_, role);
  if (query_) {
    // A row has its query under the key that its connector in Data Factory takes.
    const bool is_plain = control_table::nested(row["CopySourceSettings"]).find("query") != nullptr;
    const Json query =
        wrapped(is_plain ? "query" : "sqlReaderQuery", query_->empty() ? Json() : Json(*query_));
    row = patched(std::move(row), wrapped("CopySourceSettings", query), role);
  }
  for (const std::string& assignment : assignments_) {
    // A connection's row holds little but its settings.
    const std::string_view first = std::string_view(assignment).substr(0, assignment.find_first_of(".="));
    const bool is_setting = role == Role::connection && find_known(columns_of(role), first) == nullptr &&
                            row.find(first) == nullptr;
    const Json patch = patch_of(row, (is_setting ? "ConnectionSettings." : "") + assignment, role);
    row = patched(std::move(row), patch, role);
  }
  return row;
}

void Changes::read_loading(const Arguments& arguments) {
  Json loading;
  if (arguments.text("--watermark") == "auto")
    throw Error(ErrorKind::usage, "--watermark auto is for `inlet control-table init`", "name the column");
  if (arguments.has("--full")) loading.set("dataLoadingBehavior", "FullLoad");
  if (arguments.has("--watermark"))
    loading.set("dataLoadingBehavior", "DeltaLoad").set("watermarkColumnName", arguments.text("--watermark"));
  if (const std::optional<std::string> start = arguments.get("--start"))
    loading.set("watermarkColumnStartValue", start->empty() ? Json() : Json(*start));
  if (!loading.is_null()) patch_.set("DataLoadingBehaviorSettings", std::move(loading));
}

void Changes::read_writing(const Arguments& arguments) {
  const std::string mode = arguments.get("--mode").value_or(arguments.has("--key") ? "upsert" : "");
  if (mode.empty()) return;
  if (mode != "upsert" && arguments.has("--key")) throw Error(ErrorKind::usage, "--key is for --mode upsert");
  Json writing = wrapped("writeBehavior", mode == "append" ? "insert" : mode);
  if (arguments.has("--key")) writing.set("upsertSettings", wrapped("keys", arguments.all("--key")));
  patch_.set("CopySinkSettings", std::move(writing));
}

}  // namespace inlet::cmd
