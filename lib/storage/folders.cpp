#include "storage/folders.h"

#include <filesystem>

#include "base/error.h"
#include "storage/stores/store.h"

namespace inlet {

void remove_folder(Storage& storage, std::string_view folder) {
  if (store_of(storage) != nullptr) return remove_store_folder(storage, folder);
  const std::string root = storage.location_of(folder);
  INLET_CHECK(scheme_of(root).empty());
  // Unlike a listing, this follows no link out of the folder.
  std::error_code fault;
  std::filesystem::remove_all(root.ends_with('/') ? root.substr(0, root.size() - 1) : root, fault);
  if (fault) throw system_error("remove", root, fault.value());
}

}  // namespace inlet
