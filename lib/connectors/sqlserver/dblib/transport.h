#pragma once

#include <memory>

#include "base/error.h"
#include "connectors/sqlserver/address.h"
#include "connectors/sqlserver/transport.h"

namespace inlet::sqlserver::dblib {

/// `side` is the kind of the server's refusals.
std::unique_ptr<Transport> connect(const Address& address, ErrorKind side, const CancelToken& cancel);

}  // namespace inlet::sqlserver::dblib
