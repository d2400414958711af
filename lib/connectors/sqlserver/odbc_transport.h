#pragma once

#include <memory>

#include "base/error.h"
#include "connectors/odbc/login.h"
#include "connectors/sqlserver/transport.h"

namespace inlet::sqlserver {

/// The login of an `odbc:` location, without inlet's own attribute.
odbc::Login odbc_login_of(const Endpoint& endpoint);

std::unique_ptr<Transport> connect_through_odbc(const odbc::Login& login, ErrorKind side,
                                                const CancelToken& cancel);

}  // namespace inlet::sqlserver
