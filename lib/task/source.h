#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "columns/batch.h"
#include "columns/findings.h"
#include "task/changes.h"
#include "task/watermark.h"

namespace inlet {

/// Which rows a source stands for. None of this holds a secret.
struct SourceIdentity {
  /// For reports: "shop/public.orders", or a path as the user gave it.
  std::string name;
  /// Canonical, whichever way the user spelled it, and without the server: "postgres:shop/public.orders".
  /// Positions are saved under its digest, so its form never changes.
  std::string object;
  /// A task stops when one of these two changes. The server is the same under any host name or alias.
  std::string server = {};
  /// The query's text, if any.
  std::string filter = {};
};

struct ScanRequest {
  /// How many splits will be read at once, at most.
  size_t workers = 1;
  /// Only these rows, each with one more int8 column at the end: its Zone. Given only to a source that has
  /// Watermarks for that column.
  std::optional<WatermarkRange> range = {};
};

struct ScanPlan {
  /// Descriptions for Source::open. Read one after another, they give the rows in the source's order.
  std::vector<Json> splits;
  /// For progress only; 0 if unknown.
  uint64_t rows_estimate = 0;
};

class FileSet;
class SharedScan;

/// One table, query or set of files. The calls come in order: fetch_schema, plan, open for each split, and
/// end_scan; then perhaps all again. Only open is called from several threads.
class Source {
 public:
  virtual ~Source() = default;

  virtual SourceIdentity identity() const = 0;

  /// Names are distinct ignoring case. A source that has to guess types takes those that `known` gives for a
  /// name instead, and a value that does not fit one of these is a bad row.
  virtual Schema fetch_schema(const Schema& known) = 0;

  /// Makes the guesses of fetch_schema final, by reading everything if need be, for a caller that cannot
  /// start again. Call it first.
  virtual void rule_out_replan() {}

  /// The primary key's columns, or none. Call it after fetch_schema.
  virtual std::vector<std::string> fetch_key() { return {}; }

  /// Null if the source cannot select rows by a column itself; the engine then filters. Call it after
  /// fetch_schema, with a name from the schema. The result must not outlive the source.
  virtual std::unique_ptr<Watermarks> watermarks(const std::string& /*column*/) { return nullptr; }

  /// Null unless the source is files that stay where they are. It belongs to the source.
  virtual FileSet* file_set() { return nullptr; }

  /// Null if the source keeps none. It belongs to the source.
  virtual ChangeLog* change_log() { return nullptr; }

  /// Null unless several processes can share a scan. It belongs to the source.
  virtual SharedScan* shared_scan() { return nullptr; }

  /// Fixes the rows that the splits will give, under one snapshot where the source has them.
  virtual ScanPlan plan(const ScanRequest& request) = 0;

  /// The file that a split comes from, relative to the folder that the source names (for a single file, its
  /// name). Empty if the source is not files.
  virtual std::string file_of(const Json& /*split*/) const { return {}; }

  /// As file_of, but for a member of an archive it is the archive.
  virtual std::string origin_of(const Json& split) const { return file_of(split); }

  /// The reader must not outlive the scan, and may be destroyed before its end.
  virtual std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) = 0;

  /// Called when every split has been read to its end, before the commit: the last chance to throw. A scan
  /// that is abandoned ends with the next fetch_schema or plan, or with the source.
  virtual void end_scan() {}
};

/// A table or view that a database offers.
struct TableName {
  /// Empty where the database has no schemas.
  std::string schema;
  std::string table;
  bool is_view = false;
};

}  // namespace inlet
