#include "context.h"

#include <pwd.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/text.h"
#include "storage/local_only.h"
#include "storage/storage.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

std::string home_folder() {
  if (const char* home = filled_variable("HOME")) return home;
  const passwd* user = getpwuid(getuid());
  if (user == nullptr)
    throw Error(ErrorKind::config, "this user has no home folder", "set HOME, or INLET_STATE and INLET_LAKE");
  return user->pw_dir;
}

struct PathSetting {
  const char* option;
  const char* variable;
  const char* base_variable;
  const char* base_in_home;
  const char* name;
};

std::string choose_path(const Arguments& arguments, const PathSetting& setting) {
  if (std::string given = arguments.text(setting.option); !given.empty()) return given;
  if (const char* given = filled_variable(setting.variable)) return given;
  const char* base = filled_variable(setting.base_variable);
  return join_path(base != nullptr && *base == '/' ? base : join_path(home_folder(), setting.base_in_home),
                   setting.name);
}

std::string choose_state_path(const Arguments& arguments) {
  std::string path =
      choose_path(arguments, {"--state", "INLET_STATE", "XDG_STATE_HOME", ".local/state", "inlet/state.db"});
  refuse_store(path, "the state file");
  refuse_tilde(path);
  // It would become a folder's name, password and all.
  if (const std::string scheme = scheme_of(path); !scheme.empty()) {
    throw Error(ErrorKind::usage, fmt::format("the state file cannot be a {}:// URL", scheme),
                "give a local path; positions are kept at the destination in any case");
  }
  return path;
}

}  // namespace

Parameters common_parameters() {
  return {{"--output",
           "FORM",
           "what stdout gets (default: text on a terminal, else json)",
           {"json", "text"},
           'o'},
          {"--state", "PATH", "the state file (INLET_STATE)"},
          {"--lake", "PATH", "the home of lakehouses that have no connection (INLET_LAKE)"},
          {"--no-color", "", "print no colours (NO_COLOR)"}};
}

Context::Context(const Arguments& arguments, const CancelToken& signals)
    : cancel(signals),
      json(arguments.has("--output") ? arguments.text("--output") == "json" : !is_terminal(STDOUT_FILENO)),
      state(choose_state_path(arguments)),
      lake(choose_path(arguments, {"--lake", "INLET_LAKE", "XDG_DATA_HOME", ".local/share", "inlet/lake"})),
      connections(state, lake) {
  if (arguments.has("--no-color")) turn_colour_off();
}

void Context::print_list(const std::vector<Json>& objects, const std::vector<std::string>& members,
                         const std::vector<std::string>& spare) const {
  if (json) {
    for (const Json& object : objects) print(object.dump() + '\n');
    return;
  }
  if (objects.empty()) return;
  std::vector<TextTable::Heading> headings;
  headings.reserve(members.size());
  for (const std::string& member : members)
    headings.push_back({to_upper(replace_all(member, "_", " ")), objects[0][member].is_number()});
  TextTable table(headings);
  for (const Json& object : objects) {
    std::vector<std::string> cells;
    cells.reserve(members.size());
    for (const std::string& member : members)
      cells.push_back(object[member].is_null() ? "-" : object[member].text());
    table.add(std::move(cells));
  }
  if (spare.empty() || !is_terminal(STDOUT_FILENO) || table.width() <= terminal_width(STDOUT_FILENO))
    return table.flush();
  std::vector<std::string> fewer = members;
  std::erase(fewer, spare[0]);
  print_list(objects, fewer, {spare.begin() + 1, spare.end()});
}

}  // namespace inlet::cmd
