#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "columns/findings.h"
#include "task/watermark.h"

namespace inlet::salesforce {

/// The text of each column's value. Salesforce has no empty strings, so an empty one is NULL.
using Record = std::vector<std::string>;

/// What a query or a report gives, through whichever API.
class Records {
 public:
  virtual ~Records() = default;

  /// Fills in `record`, which has a place for each column. False at the end.
  virtual bool next(Record& record) = 0;
};

/// With a range, whose column is a timestamp, it gives the rows that ScanRequest describes.
std::unique_ptr<BatchReader> read_records(std::unique_ptr<Records> records, Schema schema,
                                          const std::optional<WatermarkRange>& range,
                                          const LoadContext& context);

}  // namespace inlet::salesforce
