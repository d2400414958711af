#pragma once

#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet {

/// The objects at a location for which is_store holds. Touches no network. Requests belong to the calling
/// thread's StoreScope.
std::shared_ptr<Storage> open_store(std::string_view location);

/// Null unless open_store made the storage. It lasts as long as that.
const StoreLocation* store_of(const Storage& storage);

/// As remove_folder, for a storage that open_store made.
void remove_store_folder(Storage& store, std::string_view folder);

/// As Storage::move, between any two storages.
bool move_between(Storage& from, const std::string& from_path, Storage& to, const std::string& to_path,
                  IfExists if_exists);

}  // namespace inlet
