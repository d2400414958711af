#pragma once

#include "storage/stores/bucket.h"

namespace inlet::stores {

/// That very version, of which nothing is fetched yet.
std::shared_ptr<ReadFile> read_object(std::shared_ptr<Bucket> bucket, FileInfo object);
/// Whichever version is there, or null. One request finds it and brings its start.
std::shared_ptr<ReadFile> read_object_if_exists(std::shared_ptr<Bucket> bucket, const std::string& key);

/// `mark` is Write::mark.
std::unique_ptr<WriteFile> write_object(std::shared_ptr<Bucket> bucket, std::string key, std::string mark);

}  // namespace inlet::stores
