#pragma once

#include <span>

#include "connectors/postgres/changes/control.h"

// All that a stream changes on its source. The user's own slot and publication are left as they are.
namespace inlet::postgres {

/// Creates what is missing, replaces a slot that is lost, and publishes the tables that can be published
/// without harm. Returns whether it changed anything.
bool publish_tables(StreamControl& control, std::span<const CapturedTable> tables);
void withdraw_table(StreamControl& control, const CapturedTable& table);
/// Withdraws the tables whose own updates now fail, because they have lost their replica identity.
void withdraw_harmed_tables(StreamControl& control);
void drop_slot_and_publications(StreamControl& control);

}  // namespace inlet::postgres
