#pragma once

#include "connectors/salesforce/describe.h"
#include "connectors/salesforce/query.h"
#include "task/watermark.h"

namespace inlet::salesforce {

/// A datetime field of a query that is refinable, as a watermark.
class Stamps : public Watermarks {
 public:
  /// `client` outlives it. So does `loaded`, where each probe leaves the highest value that is loaded
  /// already.
  Stamps(const Client& client, Query query, FieldInfo field, bool logs_deletes,
         std::optional<int64_t>& loaded)
      : client_(client),
        query_(std::move(query)),
        field_(std::move(field)),
        logs_deletes_(logs_deletes),
        loaded_(loaded) {}

  WatermarkProbe probe(const std::optional<std::string>& after, uint64_t step_rows,
                       const LoadContext& context) override;
  int compare(const std::string& a, const std::string& b) override;

 private:
  void warn_of_purge(int64_t now, const LoadContext& context) const;

  const Client& client_;
  Query query_;
  FieldInfo field_;
  bool logs_deletes_;
  std::optional<int64_t>& loaded_;
};

/// Microseconds since 1970. Throws a config error for text that is no time.
int64_t parse_stamp(const FieldInfo& field, const std::string& text);

/// A condition that takes at least the rows of the range.
std::string condition_for(const FieldInfo& field, const WatermarkRange& range);

}  // namespace inlet::salesforce
