#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "connectors/files/schemas/origin.h"
#include "storage/scratch.h"

namespace inlet {

/// One scan's records for `badRecordsPath`.
class BadRecords {
 public:
  /// Below the folder, in Databricks's layout, which starts with a time such as 20260301T100000.
  static std::string path_for(const Origin& origin);

  /// Thread-safe. `origin` outlives this.
  void add(const Origin& origin, const BadRow& row);
  /// Writes a file for each origin. Its name follows from the origin alone, so a load that is repeated
  /// replaces it.
  void publish(const std::string& folder) const;

 private:
  struct Span {
    uint64_t offset;
    size_t size;
  };

  std::mutex mutex_;
  ScratchFile lines_{"bad records"};
  std::map<const Origin*, std::vector<Span>> spans_;
};

}  // namespace inlet
