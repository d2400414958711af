#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "connectors/odbc/login.h"

namespace inlet::odbc {

struct Diagnostic {
  std::string state;
  int native = 0;
  std::string message;
};

/// A login that failed, for a caller who knows the server's own numbers.
struct LoginFailure : Error {
  LoginFailure(const Error& error, std::vector<Diagnostic> told)
      : Error(error), diagnostics(std::move(told)) {}

  std::vector<Diagnostic> diagnostics;
};

/// What the last call on a handle left.
std::vector<Diagnostic> fetch_diagnostics(int handle_type, void* handle, bool is_wide);

/// `kind` is source or destination, for what is neither the connection's fault nor a value's.
Error statement_error(const std::vector<Diagnostic>& diagnostics, const Login& login, ErrorKind kind,
                      bool is_connection_dead);
Error connect_error(const std::vector<Diagnostic>& diagnostics, const Login& login);

/// Whether a login failed for a limit on connections.
bool tell_of_no_room(const std::vector<Diagnostic>& diagnostics, Family family);

}  // namespace inlet::odbc
