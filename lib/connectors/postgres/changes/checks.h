#pragma once

#include <span>
#include <string>
#include <vector>

#include "connectors/postgres/changes/table_facts.h"

// What a server and its tables must be like for their changes to be captured.
namespace inlet::postgres {

/// As ChangeStream::check.
std::vector<ChangeStream::Obstacle> fetch_obstacles(StreamControl& control,
                                                    std::span<const CapturedTable> tables);

/// Why a table as it is cannot be followed exactly and without harm, whatever the role's rights.
std::vector<Error> table_faults(const CapturedTable& table, const TableFacts& facts, const SlotNames& names,
                                int server_version);

/// The columns that tell the table's rows apart, as the server spells them. One that is appended may have
/// none.
std::vector<std::string> key_of(const CapturedTable& table, const TableFacts& facts);

}  // namespace inlet::postgres
