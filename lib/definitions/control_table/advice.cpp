#include "definitions/control_table/advice.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "definitions/syntax.h"

namespace inlet::control_table {
namespace {

/// The first key that holds one of the words, as a placeholder, or else the fallback.
std::string placeholder(const Json& settings, std::string_view words, std::string_view fallback = {}) {
  for (const std::string_view word : split(words, ',')) {
    for (const std::string& key :
         settings.is_object() ? member_names(settings) : std::vector<std::string>()) {
      const std::string lowered = to_lower(key);
      // Such a key names a vault's entry, not the value.
      if (lowered.find(word) != std::string::npos && lowered.find("secret") == std::string::npos)
        return '{' + key + '}';
    }
  }
  return std::string(fallback);
}

/// The rows name no connector, so the keys' names and one row's object settings are all there is to go by.
std::string guess_template(const std::string& name, const Json& settings, const Json& object) {
  const bool is_mysql = object.find("tableName") != nullptr;
  const std::string server = placeholder(settings, "server,host,instance,fqdn");
  const bool is_table = is_mysql || object.find("table") != nullptr || (object.is_null() && !server.empty());
  if (!is_table) {
    const std::string account = placeholder(settings, "storage,account,bucket,share");
    return account.empty() ? "/PATH" : "/PATH/" + account;
  }
  std::string variable = to_upper(name) + "_PASSWORD";
  std::ranges::replace_if(variable, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  const std::string port = placeholder(settings, "port");
  return fmt::format(
      "{}://{}:{}@{}{}/{}", is_mysql ? "mysql" : "sqlserver", placeholder(settings, "user,login,uid", "USER"),
      placeholder(settings, "password,pwd", "${env:" + variable + "}"), server.empty() ? "HOST" : server,
      port.empty() ? "" : ":" + port, placeholder(settings, "database,dbname,catalog", "DATABASE"));
}

}  // namespace

std::vector<std::string> advise(const Outcome& outcome, const std::vector<Cells>& connection_rows,
                                const Place& place, const Connections& connections) {
  // Each name, with the object settings of a row that uses it.
  std::map<std::string, Json> names;
  std::set<std::string> needs;
  std::set<std::string> triggers;
  for (const Outcome::Changed& changed : outcome.changes) {
    if (changed.status == "removed") continue;
    if (changed.role == Role::connection) {
      names.try_emplace(changed.row["Name"].text());
      continue;
    }
    for (const std::string side : {"Source", "Sink"}) {
      const std::string& name = changed.row[side + "ConnectionSettingsName"].text();
      if (name.empty()) needs.insert(fmt::format(" --{} CONN", to_lower(side)));
      if (!name.empty() && !names.contains(name))
        names.emplace(name, nested(changed.row[side + "ObjectSettings"]));
    }
    if (const Json given = nested(changed.row["TriggerName"]); given.is_array()) {
      for (const Json& trigger : given.items()) triggers.insert(trigger.text());
    }
  }

  std::string commands;
  for (const auto& [name, object] : names) {
    if (name.empty() || connections.find(name)) continue;
    Json settings;
    for (const Cells& row : connection_rows) {
      if (settings.is_null() && row["Name"].text() == name) settings = nested(row["ConnectionSettings"]);
    }
    commands += fmt::format("\n  inlet connections add {} {}", shell_word(name),
                            shell_word(guess_template(name, settings, object)));
  }
  std::vector<std::string> notes;
  if (!commands.empty())
    notes.push_back("say where the connections lead; check each guess, and its scheme:" + commands);

  std::string options;
  for (const std::string& need : std::views::reverse(needs)) options += need;
  if (!triggers.empty() && !triggers.contains("Manual"))
    options += " --trigger " + shell_word(*triggers.rbegin());
  if (!options.empty())
    notes.push_back(fmt::format("to run the new rows: {}{}", run_command_for(place), options));
  return notes;
}

}  // namespace inlet::control_table
