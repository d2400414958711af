#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/options.h"
#include "columns/batch.h"
#include "columns/findings.h"
#include "formats/schema_rules.h"
#include "formats/stream.h"

namespace inlet {

/// A file that is opened only while it is read, so that a scan may have more files than descriptors.
struct InputFile {
  std::string name;
  uint64_t size = 0;
  /// Thread-safe. Gives a file of that size, or throws.
  std::function<std::shared_ptr<const ReadFile>()> open;
  /// None: its first bytes or its name tell.
  std::optional<Compression> compression = {};
  /// That of its archive for a member, and 0 where nothing tells.
  int64_t modified_micros = 0;
};

/// The name as rows show it: absolute, and valid UTF-8.
std::string full_name_of(const InputFile& file);

Error file_changed(std::string_view name);

/// A part of one file, counted in the format's own unit, such as bytes or row groups.
struct FileSplit {
  size_t file = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct FilePlan {
  std::vector<FileSplit> splits;
  uint64_t rows_estimate = 0;
  /// Set where readers have to find the records. Once a split has been read, it gives the record that its
  /// `begin` or `end` was taken to mean, or 0 at either end of a file.
  std::function<uint64_t(size_t file, uint64_t edge)> start_taken = {};
};

/// Files of one format, read as one table whose columns are matched by name. The calls, their order and the
/// use of Replan are those of Source.
class FileTable {
 public:
  virtual ~FileTable() = default;

  /// Applies to the calls of fetch_schema that follow, and to their scans.
  virtual void follow(const SchemaRules& rules);
  virtual Schema fetch_schema(const Schema& known) = 0;
  virtual void rule_out_replan() {}
  /// `split_bytes` is a wish; the rows never depend on it.
  virtual FilePlan plan(size_t workers, uint64_t split_bytes) = 0;
  virtual std::unique_ptr<BatchReader> open(const FileSplit& split, const LoadContext& context) = 0;
  virtual void end_scan() {}
};

struct Format {
  /// As the option `format` spells it.
  std::string_view name;
  std::vector<std::string_view> extensions;
  /// Whether a file's first bytes, after decompression, look like this format.
  bool (*recognises)(std::string_view head);
  /// Takes the format's options, and reads nothing yet. `cancel` outlives the table.
  std::unique_ptr<FileTable> (*open)(std::vector<InputFile> files, OptionReader& options,
                                     const CancelToken& cancel);
};

/// Throws a config error for a name that is no format.
const Format& format_named(std::string_view name);
/// By the extension, looking past that of a compression. Null if it tells nothing.
const Format* format_of_path(std::string_view path);
/// By the first bytes. What is nothing else counts as CSV.
const Format& sniff_format(const InputFile& file);

/// The extension in lower case and without its dot, looking past that of a compression.
std::string data_extension(std::string_view path);

}  // namespace inlet
