#pragma once

#include "storage/storage.h"

namespace inlet {

/// Removes a folder with all that is below it. "" is the root, and a missing one is no error.
void remove_folder(Storage& storage, std::string_view folder);

}  // namespace inlet
