#include "connectors/sqlserver/address.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connections/attributes.h"
#include "connectors/sql/server_url.h"

namespace inlet::sqlserver {
namespace {

/// A keyword without its spaces and case, and as the first of its synonyms.
std::string keyword_of(std::string_view written) {
  constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
      {"datasource", "server"},
      {"address", "server"},
      {"addr", "server"},
      {"networkaddress", "server"},
      {"initialcatalog", "database"},
      {"userid", "user"},
      {"uid", "user"},
      {"pwd", "password"},
      {"connectiontimeout", "connecttimeout"},
      {"timeout", "connecttimeout"},
      {"app", "applicationname"},
      {"trustedconnection", "integratedsecurity"}};
  std::string keyword = to_lower(written);
  std::erase_if(keyword, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  const auto* found = std::ranges::find(synonyms, keyword, [](const auto& pair) { return pair.first; });
  return found == std::end(synonyms) ? keyword : std::string(found->second);
}

/// They set up a pool or a driver of .NET's, and change no row.
constexpr std::string_view idle_keywords[] = {"persistsecurityinfo",
                                              "multipleactiveresultsets",
                                              "pooling",
                                              "minpoolsize",
                                              "maxpoolsize",
                                              "multisubnetfailover",
                                              "connectretrycount",
                                              "connectretryinterval",
                                              "commandtimeout",
                                              "workstationid",
                                              "packetsize"};

bool is_yes(std::string_view name, const std::string& value) {
  const std::string word = to_lower(value);
  if (word == "true" || word == "yes" || word == "mandatory" || word == "sspi") return true;
  if (word == "false" || word == "no" || word == "optional") return false;
  throw wrong_option(name, value, "give true or false");
}

/// [tcp:]HOST[\INSTANCE][,PORT]
void take_server(std::string_view server, Address& address) {
  if (to_lower(server).starts_with("tcp:")) server.remove_prefix(4);
  if (const size_t comma = server.find(','); comma != npos) {
    address.port = sql::parse_port(trim(server.substr(comma + 1))).value_or(0);
    server = address.port == 0 ? "" : trim(server.substr(0, comma));
  }
  const size_t slash = std::min(server.find('\\'), server.size());
  address.host = server.substr(0, slash);
  address.instance = server.substr(std::min(slash + 1, server.size()));
  if (address.host == "." || equals_ignoring_case(address.host, "(local)")) address.host = "localhost";
  const auto is_plain = [](std::string_view name, std::string_view marks) {
    return std::ranges::all_of(name,
                               [&](char c) { return is_letter(c) || is_digit(c) || marks.find(c) != npos; });
  };
  if (address.host.empty() || !is_plain(address.host, "-_.:") || !is_plain(address.instance, "-_$")) {
    throw Error(
        ErrorKind::config, "the SQL Server location has no valid host",
        "write the server as HOST or HOST\\INSTANCE, with :PORT in a URL and ,PORT in a connection string");
  }
  if (address.port == 0 && address.instance.empty()) address.port = 1433;
}

void take_security(OptionReader& options, Address& address) {
  const std::string encrypt = options.take("Encrypt").value_or("true");
  const std::string method = keyword_of(options.take("Authentication").value_or("SqlPassword"));
  if (equals_ignoring_case(encrypt, "strict") || method != "sqlpassword" ||
      is_yes("IntegratedSecurity", options.take("IntegratedSecurity").value_or("false"))) {
    throw Error(
        ErrorKind::unsupported,
        "sqlserver: takes a SQL login, and neither Entra's or Windows' sign-in nor Encrypt=Strict",
        "use Microsoft's driver: odbc:Driver={ODBC Driver 18 for SQL Server};Dialect=sqlserver;Server=...");
  }
  address.encrypts = is_yes("Encrypt", encrypt);
  address.trusts_certificate =
      is_yes("TrustServerCertificate", options.take("TrustServerCertificate").value_or("false"));
  address.authorities = options.take("ServerCertificate").value_or("");
  if (!address.authorities.empty() && (address.trusts_certificate || !address.encrypts)) {
    throw Error(ErrorKind::config, "ServerCertificate is given, but the certificate is not to be checked",
                "leave out either it, or TrustServerCertificate and Encrypt");
  }
}

void take_settings(OptionReader& options, Address& address) {
  address.user = options.take("User").value_or(address.user);
  address.password = options.take("Password").value_or(address.password);
  address.database = options.take("Database").value_or(address.database);
  address.application = options.take("ApplicationName").value_or(address.application);
  const int64_t timeout = options.take_count("ConnectTimeout").value_or(address.connect_timeout_seconds);
  address.connect_timeout_seconds =
      static_cast<unsigned>(timeout == 0 || timeout > 86'400 ? 86'400 : timeout);
  const std::string intent = options.take("ApplicationIntent").value_or("ReadWrite");
  address.is_read_only = equals_ignoring_case(intent, "ReadOnly");
  if (!address.is_read_only && !equals_ignoring_case(intent, "ReadWrite"))
    throw wrong_option("ApplicationIntent", intent, "give ReadOnly or ReadWrite");
  take_security(options, address);
  for (const std::string_view keyword : idle_keywords) options.take(keyword);
}

Address address_of_url(const std::string& location) {
  sql::ServerUrl url = sql::parse_server_url(location, "SQL Server");
  Address address{
      .user = url.user, .password = url.password.value_or(""), .port = url.port, .database = url.database};
  take_server(url.host, address);
  Options parameters;
  for (auto& [name, value] : url.parameters) parameters[keyword_of(name)] = std::move(value);
  OptionReader options(std::move(parameters));
  take_settings(options, address);
  options.finish("a SQL Server URL");
  return address;
}

Address address_of_string(std::string_view text) {
  const Error malformed(ErrorKind::config,
                        "the SQL Server connection string has a part that inlet does not know",
                        "write KEY=value; with the keys of inlet-sqlserver(7), and \"quotes\" around a value "
                        "that holds a semicolon");
  Options attributes;
  std::vector<std::string> after_password;
  for (const Attribute& attribute : parse_ado_string(text)) {
    if (attribute.is_malformed || text.find('\0') != npos) throw Error(malformed);
    if (attributes.contains("password")) after_password.push_back(keyword_of(attribute.key));
    attributes[keyword_of(attribute.key)] = attribute.value();
  }
  OptionReader options(std::move(attributes));
  Address address;
  take_server(options.take("Server").value_or(""), address);
  take_settings(options, address);
  // It may be the rest of a password.
  for (const std::string& keyword : after_password) {
    if (options.unread().contains(keyword)) throw Error(malformed);
  }
  options.finish("a SQL Server connection string");
  return address;
}

}  // namespace

std::string Address::server() const {
  return to_lower(port == 0 ? host + '\\' + instance : fmt::format("{}:{}", host, port));
}

Address parse_address(const Endpoint& endpoint) {
  const std::string& location = endpoint.location;
  Address address = is_ado_string(location)
                        ? address_of_string(std::string_view(location).substr(ado_prefix.size()))
                        : address_of_url(location);
  if (address.database.empty()) address.database = endpoint.database;
  if (const char* password = std::getenv("SQLCMDPASSWORD"); password != nullptr && address.password.empty())
    address.password = password;
  remember_secret(address.password);
  // FreeTDS would try the user's Kerberos ticket.
  if (address.user.empty())
    throw Error(ErrorKind::config, "the SQL Server location names no user", "give a SQL login");
  return address;
}

}  // namespace inlet::sqlserver
