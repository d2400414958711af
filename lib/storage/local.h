#pragma once

#include "storage/storage.h"

namespace inlet {

std::shared_ptr<Storage> open_local_storage(std::string_view root);

/// Whether only this machine writes to a file system of this type, as statfs gives it.
bool is_own_file_system(int64_t type);

/// The absolute path, with links and dots resolved as far as it exists.
std::string canonical_path(std::string_view path);

/// Creates a folder and its missing parents, durably.
void make_folders(const std::string& path, unsigned mode = 0777);

/// Throws if it cannot be told.
bool path_exists(const std::string& path);

}  // namespace inlet
