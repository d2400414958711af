#include <cerrno>

#include "base/mail.h"
#include "base/text.h"
#include "connections/template.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "context.h"
#include "engine/report.h"
#include "operations/notifications.h"
#include "storage/scratch.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

Json describe(const Connection& connection) {
  return Json::object({{"name", connection.name},
                       {"url", redact(connection.url)},
                       {"origin", connection.from_environment ? "environment" : "state"}});
}

int add_connection(const Arguments& arguments, Context& context) {
  const std::string name = arguments.text("NAME");
  const std::string url = arguments.text("URL");
  context.connections.add(name, url == "-" ? std::string(trim(read_input(url, context.cancel))) : url);
  const Connection connection = *context.connections.find(name);
  if (connection.from_environment)
    print_warning("an INLET_CONNECTION_ variable of this name is set, and is used instead");
  context.print_list({describe(connection)}, {"name", "url"});
  return exit_done;
}

int list_connections(const Arguments& /*arguments*/, Context& context) {
  std::vector<Json> lines;
  for (const Connection& connection : context.connections.list()) lines.push_back(describe(connection));
  context.print_list(lines, {"name", "origin", "url"});
  return exit_done;
}

/// What was found at the other end.
std::string reach(const std::string& name, const Context& context) {
  if (const auto known = context.connections.find(name); known && known->url.starts_with(webhook_prefix)) {
    webhook_url(name, context.connections);
    return "a webhook, which was not called";
  }
  const Endpoint endpoint = context.connections.resolve({connection_location(name)});
  if (is_smtp(endpoint.location)) {
    Mailer(endpoint.location, context.cancel, 10).greet();
    return "a mail server";
  }
  if (is_database(endpoint.location)) return count_of(fetch_tables(endpoint, context.cancel).size(), "table");
  const std::shared_ptr<Storage> storage = open_storage(endpoint.location);
  const std::optional<FileInfo> root = storage->stat("");
  if (!root) throw system_error("open", storage->location_of(""), ENOENT);
  return root->is_folder ? "a folder with " + count_of(storage->list("").size(), "item") : "a file";
}

int test(const Arguments& arguments, Context& context) {
  std::vector<std::string> names = arguments.all("NAME");
  if (names.empty()) {
    for (const Connection& connection : context.connections.list()) names.push_back(connection.name);
  }
  std::vector<Json> lines;
  int code = exit_done;
  for (const std::string& name : names) {
    context.cancel.check();
    if (const std::optional<Connection> known = context.connections.find(name);
        known && is_template(known->url)) {
      lines.push_back(Json::object({{"name", name}, {"status", "template"}}));
      continue;
    }
    try {
      const std::string found = reach(name, context);
      lines.push_back(Json::object({{"name", name}, {"status", "ok"}, {"found", found}}));
    } catch (const Error& error) {
      print_error(error, redact(name));
      lines.push_back(
          Json::object({{"name", redact(name)}, {"status", "failed"}, {"error", to_json(error)}}));
      code = exit_failed;
    }
  }
  context.print_list(lines, {"name", "status", "found"});
  return code;
}

int remove_connection(const Arguments& arguments, Context& context) {
  if (context.connections.remove(arguments.text("NAME"))) return exit_done;
  throw Error(ErrorKind::config,
              fmt::format("the state file has no connection {}", quote(redact(arguments.text("NAME")))),
              "`inlet connections list` shows those it has");
}

}  // namespace

Command connections_command() {
  const Parameter name{.name = "NAME",
                       .value = "NAME",
                       .help = "the name or id by which definitions know it",
                       .suggest = suggest_connections};
  return {
      .name = "connections",
      .summary = "Say where the names in definitions lead",
      .examples = {"inlet connections add shop 'postgres://me:${env:SHOP_PASSWORD}@db/shop'",
                   "inlet connections test"},
      .subcommands = {
          {"add",
           "Add or replace a connection",
           {"inlet connections add shop 'postgres://me:${env:SHOP_PASSWORD}@db/shop'",
            "inlet connections add bronze s3://lake/bronze"},
           {name, {"URL", "PATH", "a URL or a path, or - to read it from stdin"}},
           add_connection},
          {"list",
           "List the connections, without their passwords",
           {"inlet connections list"},
           {},
           list_connections},
          {"test",
           "Try a connection, or all of them",
           {"inlet connections test shop"},
           {{.name = "NAME",
             .value = "NAME",
             .help = name.help,
             .optional = true,
             .suggest = suggest_connections}},
           test},
          {"remove", "Remove a connection", {"inlet connections remove shop"}, {name}, remove_connection}}};
}

}  // namespace inlet::cmd
