#include "definitions/copyjob/side.h"

#include "base/error.h"
#include "base/text.h"
#include "connections/connections.h"
#include "definitions/copyjob/salesforce.h"

namespace inlet::copyjob {
namespace {

const Options formats = {{"delimitedtext", "csv"}, {"json", "json"}, {"parquet", "parquet"},
                         {"avro", "avro"},         {"orc", "orc"},   {"binary", "binary"}};
/// For suggestions: any type that ends in Table will do.
const Node::Words usual_types = {"DelimitedText",
                                 "Json",
                                 "Parquet",
                                 "Avro",
                                 "Orc",
                                 "Binary",
                                 "LakehouseTable",
                                 "DataWarehouseTable",
                                 "AzureSqlTable",
                                 "SqlServerTable",
                                 "FabricSqlDatabaseTable",
                                 "PostgreSqlTable",
                                 "AzurePostgreSqlTable",
                                 "MySqlTable",
                                 "OracleTable",
                                 "Db2Table",
                                 "SnowflakeTable"};

void read_kind(const Node& type, const Node& connection_type, Side& side) {
  const std::string name = type.required_text();
  const std::string lowered = to_lower(name);
  if (name.empty()) return;
  if (is_salesforce(side)) {
    side.kind = Side::Kind::tables;
    return;
  }
  if (side.system.starts_with("sharepoint") || side.system.starts_with("salesforce")) {
    connection_type.refuse(fmt::format("{} connections are not supported", quote(connection_type.text())));
  } else if (const auto format = formats.find(lowered); format != formats.end()) {
    side.kind = Side::Kind::files;
    side.format = format->second;
  } else if (lowered.ends_with("table") || lowered == side.system) {
    // The service's own examples put a database's connection type where the dataset's belongs.
    side.kind = Side::Kind::tables;
  } else if (const std::optional<std::string> meant = nearest(name, usual_types)) {
    type.error(fmt::format("{} is no type of dataset", quote(name)), meant);
  } else {
    type.refuse(fmt::format("{} datasets are not supported", quote(name)));
  }
}

/// A definition never makes inlet contact a host, so the host is the name of a connection.
std::string read_container_uri(const Node& node, Side& side) {
  const std::string uri = node.text();
  if (uri.empty()) return "";
  const size_t scheme_end = uri.find("://");
  const std::vector<std::string_view> parts =
      split(std::string_view(uri)
                .substr(0, uri.find('?'))
                .substr(scheme_end == std::string::npos ? 0 : scheme_end + 3),
            '/');
  if (scheme_end == std::string::npos || parts[0].empty() || parts[0].find('@') != std::string_view::npos) {
    node.error("expected a URL such as https://account.blob.core.windows.net/container");
    return "";
  }
  if (parts.size() > 1) side.container = parts[1];
  return std::string(parts[0]);
}

std::string read_root_folder(const Node& node, const Side& side) {
  std::string wanted = side.kind == Side::Kind::files ? "Files" : "Tables";
  const std::string given = node.one_of({"Tables", "Files"});
  if (!given.empty() && given != wanted && side.kind != Side::Kind::unknown)
    node.error(fmt::format("this type of dataset lies under {}", wanted));
  return wanted;
}

}  // namespace

Side read_side(const Node& node, const Options& siblings) {
  const Node settings = node["connectionSettings"].required();
  const Node properties = settings["typeProperties"];
  const Node connection = settings["externalReferences"]["connection"];
  const Node artifact = properties["artifactId"];
  Side side{.system = to_lower(settings["type"].required_text()),
            .workspace = properties["workspaceId"].text()};
  read_kind(node["type"], settings["type"], side);
  // These say how the service reaches the data; here the user's connection does.
  properties["endPoint"].text();
  node["additionalSettings"].skip();
  if (side.kind == Side::Kind::unknown) properties.skip();

  Endpoint& root = side.root;
  root.database = properties["database"].text();
  root.schema = properties["schema"].text();
  root.lake = side.system == "lakehouse" || side.system == "datawarehouse";
  if (root.lake && side.workspace != this_workspace) root.workspace = side.workspace;
  const std::string folder = read_root_folder(properties["rootFolder"], side);
  const std::string host = read_container_uri(properties["containerUri"], side);

  // A lakehouse's connection is only a login, which other lakehouses share.
  std::vector<std::string> names = {root.lake ? "" : connection.text(),
                                    root.lake ? artifact.required_text() : artifact.text(), host};
  if (const auto sibling = siblings.find(to_lower(artifact.text()));
      sibling != siblings.end() && side.workspace == this_workspace)
    names.push_back(sibling->second);
  std::erase(names, "");
  if (names.empty() && !root.lake && !side.system.empty() && !properties["containerUri"].exists())
    connection.required();
  root.location = connection_location(names.empty() ? "" : names[0], root.lake ? folder : "");
  if (!names.empty()) root.aliases.assign(names.begin() + 1, names.end());
  side.connection = (root.lake ? artifact : connection.exists() ? connection : settings).place();
  return side;
}

}  // namespace inlet::copyjob
