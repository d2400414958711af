#pragma once

#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/json.h"
#include "base/options.h"

// A Databricks bundle: databricks.yml with its includes, or one file of resources.
namespace inlet::pipeline {

struct BundleRequest {
  /// A bundle's folder, its databricks.yml, a lone file of resources, or "-" for stdin.
  std::string path;
  /// Empty for DATABRICKS_BUNDLE_TARGET, or else the default one.
  std::string target = {};
  /// These beat BUNDLE_VAR_ variables, which beat the bundle's own values.
  Options variables = {};
  /// If not empty, the text of `path`, which has been read already.
  std::string text = {};
};

struct BundleResource {
  std::string key;
  /// The first file that defines it.
  std::string file;
  /// The same whenever this target of this bundle is read. `${resources.KIND.KEY.id}` stands for it.
  std::string id;
  /// A pipeline's spec, or a job's settings, with the target, the presets and all substitutions applied.
  Json settings;
};

struct Bundle {
  std::string name;
  std::string target;
  /// Tells this target of this bundle from all others.
  std::string identity;
  /// Gateways come first.
  std::vector<BundleResource> pipelines = {};
  std::vector<BundleResource> jobs = {};
  /// Resources of other kinds, as "schemas.landing".
  std::vector<std::string> others = {};
  std::vector<std::string> warnings = {};
};

/// Whether `path` is a folder with a databricks.yml.
bool is_bundle_folder(const std::string& path);
/// Whether a document is a bundle or a file of its resources, rather than one pipeline's spec.
bool is_bundle(const Json& document);

/// Throws a config error that names the file and the place of a fault.
Bundle read_bundle(const BundleRequest& request, const CancelToken& cancel);

}  // namespace inlet::pipeline
