#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "delta/log.h"
#include "formats/parquet/reader.h"

namespace inlet::delta {

/// The tag of `_last_checkpoint` by which inlet says that only file actions follow the first row group.
constexpr std::string_view head_tag = "inlet.filesOnlyAfterFirstRowGroup";

/// A checkpoint of any kind. It holds its parts open, and reads file actions only on demand.
class CheckpointReader {
 public:
  /// `hint` is the content of `_last_checkpoint`, or null. `storage` and `cancel` must outlive the reader.
  CheckpointReader(const Storage& storage, const CheckpointFiles& files, const Json& hint,
                   const CancelToken& cancel);

  void apply_to(TableState& table) const;
  /// Returns false if the visitor did. Statistics that are held only as a struct are given as JSON.
  bool for_each_file(const FileVisitor& visit, bool with_removes) const;
  /// The URIs of its sidecars.
  std::vector<std::string> sidecars() const;

 private:
  const Storage& storage_;
  const CancelToken& cancel_;
  std::string name_;
  std::vector<std::unique_ptr<parquet::File>> parts_;
  std::unique_ptr<ActionFile> json_;
  std::vector<Json> actions_;
  /// Known only for a checkpoint of ours.
  std::optional<int64_t> adds_;
};

}  // namespace inlet::delta
