#pragma once

#include <string_view>

#include "base/error.h"

namespace inlet::mysql {

/// The error numbers that something branches on, as Error::code has them.
namespace code {
constexpr std::string_view database_denied = "1044";
constexpr std::string_view access_denied = "1045";
constexpr std::string_view table_denied = "1142";
constexpr std::string_view column_denied = "1143";
constexpr std::string_view no_such_table = "1146";
constexpr std::string_view deadlock = "1213";
constexpr std::string_view needs_privilege = "1227";
constexpr std::string_view unreadable_log = "1236";
constexpr std::string_view no_log = "1381";
}  // namespace code

/// For an error number of the server or the client library. `side` is `source` or `destination`.
Error error_of(unsigned number, std::string_view message, ErrorKind side);
Error connect_error(unsigned number, std::string_view message);
/// Whether a login failed for the server's or the user's limit on connections.
bool means_no_room(unsigned number, std::string_view message);
Error malformed_row();

}  // namespace inlet::mysql
