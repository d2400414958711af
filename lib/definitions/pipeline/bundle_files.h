#pragma once

#include <string>
#include <vector>

#include "definitions/pipeline/bundle.h"

// The files of a bundle, merged into one configuration for one target.
namespace inlet::pipeline {

struct BundleConfiguration {
  /// With the target merged in, and a `value` in each variable that has one. References are not replaced.
  Json root;
  /// The first file.
  std::string file;
  std::string target = {};
  /// By "KIND.KEY".
  Options resource_files = {};
  std::vector<std::string> warnings = {};
};

BundleConfiguration read_configuration(const BundleRequest& request, const CancelToken& cancel);

/// Maps are merged key by key, lists are joined, and anything else is replaced, unless by null.
Json merge_settings(Json base, const Json& over);

}  // namespace inlet::pipeline
