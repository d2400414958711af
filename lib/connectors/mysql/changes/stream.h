#pragma once

#include <memory>

#include "task/change_stream.h"

namespace inlet {

/// The row binlog of MySQL or MariaDB; see inlet-mysql(7).
std::unique_ptr<ChangeStream> open_mysql_stream(const Endpoint& database, const StreamName& name,
                                                const CancelToken& cancel);

}  // namespace inlet
