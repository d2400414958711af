#include "control_place.h"

#include "base/error.h"
#include "context.h"
#include "suggestions.h"

namespace inlet::cmd {

Parameters place_parameters() {
  return {{"--control-table", "NAME", "the main control table (default: MainControlTable)"},
          {.name = "--control",
           .value = "LOCATION",
           .help = "the database of the control tables (default: the state file)",
           .suggest = suggest_locations},
          {"--connection-table", "NAME", "the connection control table (default: ConnectionControlTable)"}};
}

control_table::Place read_place(const Arguments& arguments) {
  // An unset shell variable must not send a command to other tables.
  if (arguments.get("--control") == "")
    throw Error(ErrorKind::usage, "--control is empty",
                "give a database, or leave it out for the state file");
  control_table::Place place{arguments.text("--control")};
  if (std::string name = arguments.text("--control-table"); !name.empty()) place.main_table = name;
  if (std::string name = arguments.text("--connection-table"); !name.empty()) place.connection_table = name;
  return place;
}

std::unique_ptr<control_table::Store> open_store(const control_table::Place& place, Context& context) {
  return control_table::open_store(place, context.state, context.connections, context.cancel);
}

}  // namespace inlet::cmd
