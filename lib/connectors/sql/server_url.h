#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/options.h"

namespace inlet::sql {

/// The parts of SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, decoded. Each may be absent.
struct ServerUrl {
  std::string user;
  std::optional<std::string> password;
  std::string host;
  unsigned port = 0;
  std::string database;
  Options parameters;
};

/// Throws a config error that names `product`, and repeats no part of the URL but its scheme.
ServerUrl parse_server_url(std::string_view url, std::string_view product);

/// None unless it is a number from 1 to 65535.
std::optional<unsigned> parse_port(std::string_view text);

}  // namespace inlet::sql
