#pragma once

#include <string>

#include "task/task.h"

namespace inlet::sqlserver {

/// What a URL or an ADO.NET connection string says.
struct Address {
  std::string user;
  std::string password;
  std::string host;
  /// 0 asks SQL Server Browser for the port of `instance`.
  unsigned port = 0;
  std::string instance;
  /// Empty for the login's default.
  std::string database;
  std::string application = "inlet";
  unsigned connect_timeout_seconds = 30;
  bool is_read_only = false;

  /// Otherwise only the login is encrypted, unless the server insists.
  bool encrypts = true;
  bool trusts_certificate = false;
  /// Empty for the system's authorities.
  std::string authorities;

  /// "host:port" or "host\instance".
  std::string server() const;
};

/// Throws a config error that repeats no part of a password.
Address parse_address(const Endpoint& endpoint);

}  // namespace inlet::sqlserver
