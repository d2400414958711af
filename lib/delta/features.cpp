#include "delta/features.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet::delta {
namespace {

constexpr int64_t listing_reader = 3;
constexpr int64_t listing_writer = 7;

struct Feature {
  std::string_view name;
  /// The lowest versions that have it.
  int64_t reader_version;
  int64_t writer_version;
};

/// Those with SQL expressions or variant columns are honoured by refusing the tables that use them.
constexpr Feature features[] = {
    {"appendOnly", 1, 2},          {"invariants", 1, 2},           {"checkConstraints", 1, 3},
    {"changeDataFeed", 1, 4},      {"generatedColumns", 1, 4},     {"columnMapping", 2, 5},
    {"identityColumns", 1, 6},     {"allowColumnDefaults", 1, 7},  {"checkpointProtection", 1, 7},
    {"clustering", 1, 7},          {"domainMetadata", 1, 7},       {"inCommitTimestamp", 1, 7},
    {"rowTracking", 1, 7},         {"deletionVectors", 3, 7},      {"timestampNtz", 3, 7},
    {"typeWidening", 3, 7},        {"typeWidening-preview", 3, 7}, {"v2Checkpoint", 3, 7},
    {"vacuumProtocolCheck", 3, 7}, {"variantShredding", 3, 7},     {"variantShredding-preview", 3, 7},
    {"variantType", 3, 7},         {"variantType-preview", 3, 7},
};

const Feature* find_feature(std::string_view name) {
  for (const Feature& feature : features) {
    if (feature.name == name) return &feature;
  }
  return nullptr;
}

bool lists(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void check_known(std::string_view role, int64_t version, int64_t version_max,
                 const std::vector<std::string>& names) {
  if (version > version_max) {
    throw Error(ErrorKind::unsupported, fmt::format("the table needs Delta {} version {}, and inlet has {}",
                                                    role, version, version_max));
  }
  std::vector<std::string> unknown;
  for (const std::string& name : names) {
    if (find_feature(name) == nullptr) unknown.push_back(name);
  }
  if (unknown.empty()) return;
  throw Error(ErrorKind::unsupported,
              fmt::format("the table needs the Delta {} feature {}, which inlet does not support", role,
                          quote_all(unknown)),
              "use another table, or drop the feature with ALTER TABLE ... DROP FEATURE");
}

}  // namespace

bool has_feature(const Protocol& protocol, std::string_view name) {
  if (lists(protocol.writer_features, name) || lists(protocol.reader_features, name)) return true;
  const Feature* feature = find_feature(name);
  return feature != nullptr && protocol.writer_version < listing_writer &&
         protocol.writer_version >= feature->writer_version &&
         protocol.reader_version >= feature->reader_version;
}

Protocol with_feature(const Protocol& protocol, std::string_view name) {
  if (has_feature(protocol, name)) return protocol;
  const Feature* added = find_feature(name);
  INLET_CHECK(added != nullptr);
  Protocol result = protocol;
  result.reader_version = std::max(protocol.reader_version, added->reader_version);
  result.writer_version = std::max(protocol.writer_version, added->writer_version);
  for (const Feature& feature : features) {
    if (&feature != added && !has_feature(protocol, feature.name)) continue;
    if (result.writer_version == listing_writer && !lists(result.writer_features, feature.name)) {
      result.writer_features.emplace_back(feature.name);
    }
    if (result.reader_version == listing_reader && feature.reader_version > 1 &&
        !lists(result.reader_features, feature.name)) {
      result.reader_features.emplace_back(feature.name);
    }
  }
  return result;
}

void check_readable(const Protocol& protocol) {
  check_known("reader", protocol.reader_version, listing_reader, protocol.reader_features);
}

void check_writable(const Protocol& protocol) {
  check_known("writer", protocol.writer_version, listing_writer, protocol.writer_features);
}

bool takes_deletion_vectors(const TableState& table) {
  return has_feature(table.protocol, "deletionVectors") && table.metadata.flag("delta.enableDeletionVectors");
}

}  // namespace inlet::delta
