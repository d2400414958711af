#pragma once

#include <string>
#include <string_view>

#include "base/cancel.h"

struct pg_conn;

// The two things for which libpq opens a socket, and would block.
namespace inlet::postgres {

/// For sql::Account::server.
std::string server_of(const std::string& url);

/// A connection for the caller to finish. Throws sql::NoRoom if that is why not. No error repeats any part of
/// a password.
pg_conn* log_in(const std::string& url, std::string_view application, bool replicates,
                const CancelToken& cancel);

/// Asks the server to stop the connection's statement, and gives up soon if it does not answer.
void cancel_statement(pg_conn* connection) noexcept;

}  // namespace inlet::postgres
