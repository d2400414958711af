#pragma once

#include <string_view>

#include "base/error.h"

// Errors by SQL Server's numbers, which become their codes.
namespace inlet::sqlserver {

/// The notice, which is no error, that an index with IGNORE_DUP_KEY has left out rows.
constexpr int ignored_duplicate = 3604;

/// For a statement. `side` is source or destination.
Error server_error(int number, std::string_view message, ErrorKind side);
Error lost_connection(std::string_view message);

/// Whether the number is one with which the server refuses a login, rather than one of a driver's own.
bool is_login_refusal(int number);
/// Throws the error for a login that the server refused: sql::NoRoom if it is full.
[[noreturn]] void refuse_login(int number, std::string_view message);
/// Whether the error is one with which Azure SQL answers while a database moves, scales or wakes.
bool is_passing(const Error& error);

}  // namespace inlet::sqlserver
