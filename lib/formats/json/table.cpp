#include "formats/json/table.h"

#include <mutex>
#include <set>

#include "base/text.h"
#include "formats/json/framer.h"
#include "formats/json/record_parser.h"
#include "formats/records/syntax.h"

namespace inlet::json {
namespace {

/// Keys that are data would otherwise give a warning each.
constexpr size_t keys_warned_of_max = 20;

/// The keys that a scan warns of. Thread-safe.
class WarnedKeys {
 public:
  /// Whether the key is among the first few.
  bool admit(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    if (paths_.size() < keys_warned_of_max) paths_.insert(path);
    return paths_.contains(path);
  }
  void clear() { paths_.clear(); }

 private:
  std::mutex mutex_;
  std::set<std::string> paths_;
};

/// What the readers of a scan share.
struct Scan {
  explicit Scan(OptionReader& options) : dialect(options) {}

  Dialect dialect;
  Binding binding;
  /// Empty if no key waits for a column.
  std::string hollow_warning;
  mutable WarnedKeys warned_keys;
};

class Reader : public BatchReader {
 public:
  Reader(Framing framing, const Scan& scan, Window& window, Faults& faults)
      : scan_(scan),
        window_(window),
        faults_(faults),
        framer_(framing, window, scan.dialect),
        parser_(scan.dialect) {
    if (!scan.hollow_warning.empty()) warnings_.push_back(scan.hollow_warning);
  }

  bool read(Batch& batch) override {
    const uint64_t start = window_.offset();
    // Keys that a record lacks take room too.
    const size_t rows_max = std::min(Batch::rows_target, Batch::bytes_target / (batch.columns.size() + 1));
    bool has_records = false;
    while (batch.rows() < rows_max && window_.offset() - start < Batch::bytes_target) {
      const std::optional<std::string_view> record = framer_.next();
      if (!record) break;
      has_records = true;
      if (parser_.append(*record, scan_.binding, batch, remarks_)) {
        faults_.row_starts.push_back(framer_.offset());
      } else {
        BadRow fault = parser_.take_fault();
        if (framer_.lacks_array_end()) fault.reason = array_end_lacking;
        faults_.reject(framer_.offset(), std::move(fault));
      }
      if (!remarks_.empty()) keep_remarks();
    }
    for (const auto& [change, count] : changes_) faults_.changed(change.first->path, change.second, count);
    for (std::string& warning : warnings_) faults_.warn(std::move(warning));
    changes_.clear();
    warnings_.clear();
    return has_records;
  }

 private:
  void keep_remarks() {
    for (const auto& change : remarks_.changes) ++changes_[change];
    for (const auto& [parent, name] : remarks_.passed_over) {
      if (keys_passed_over_.size() > keys_warned_of_max) break;
      path_ = parent->path;
      path_.append(path_.empty() ? "" : ".").append(name);
      if (!keys_passed_over_.insert(path_).second) continue;
      warnings_.push_back(
          scan_.warned_keys.admit(path_)
              ? fmt::format("the key {} has no column, so its values are left out", quote(path_))
              : "more keys have no column");
    }
    remarks_.clear();
  }

  const Scan& scan_;
  Window& window_;
  Faults& faults_;
  Framer framer_;
  RecordParser parser_;
  Remarks remarks_;
  // Reported once for each batch.
  std::map<std::pair<const Node*, std::string_view>, uint64_t> changes_;
  std::vector<std::string> warnings_;
  std::set<std::string> keys_passed_over_;
  std::string path_;
};

std::string describe_hollow_keys(std::vector<std::string> paths) {
  if (paths.empty()) return {};
  const bool has_more = paths.size() > keys_warned_of_max;
  if (has_more) paths.resize(keys_warned_of_max);
  return fmt::format(
      "no value has shown a type for {}{}, so the table waits for one; a schema hint or "
      "dropFieldIfAllNull=false adds such a key now",
      quote_all(paths), has_more ? " and more" : "");
}

class JsonSyntax : public Syntax {
 public:
  explicit JsonSyntax(OptionReader& options) : scan_(options), spelling_(options) {
    if (scan_.dialect.prefers_decimals()) spelling_.prefer_decimals();
  }

  void follow(const SchemaRules& rules) override {
    scan_.dialect.follow(rules);
    spelling_.follow(rules);
  }

  Layout read_head(Window& window) override {
    const Framing framing = detect_framing(window, scan_.dialect);
    // From the middle of a longer line end, the next one cannot be told.
    const bool is_in_order = framing == Framing::values ||
                             (framing == Framing::other_lines && scan_.dialect.line_end().size() > 1);
    return {is_in_order ? Layout::Starts::in_order : Layout::Starts::certain,
            [this, framing] { framings_.push_back(framing); }};
  }

  bool seek_record(size_t file, Window& window) const override {
    Framer(framings_[file], window, scan_.dialect).take_line();
    return true;
  }

  void skip(size_t file, Window& window) const override {
    for (Framer framer(framings_[file], window, scan_.dialect); framer.next();) continue;
  }

  Survey survey(size_t file, Window& window) override {
    Shape shape;
    uint64_t rows = 0;
    RecordParser parser(scan_.dialect);
    Framer framer(framings_[file], window, scan_.dialect);
    while (const std::optional<std::string_view> record = framer.next())
      rows += parser.survey(*record, spelling_, shape) ? 1 : 0;
    return {rows, [this, shape = std::move(shape)] { records_.merge(shape, columns_max); }};
  }

  Schema resolve(const Schema& known, bool is_final) override {
    scan_.binding = bind_columns(records_, known, is_final, scan_.dialect, spelling_);
    scan_.hollow_warning =
        scan_.dialect.drops_hollow_keys().has_value() ? "" : describe_hollow_keys(scan_.binding.hollow_keys);
    scan_.warned_keys.clear();
    Schema schema = scan_.binding.root.type.children;
    if (scan_.binding.has_leftovers) schema.push_back({"_leftovers", TypeId::string});
    return schema;
  }

  bool may_widen() const override { return scan_.binding.adds_fields || spelling_.widens(); }

  std::unique_ptr<BatchReader> open(size_t file, Window& window, Faults& faults) const override {
    return std::make_unique<Reader>(framings_[file], scan_, window, faults);
  }

 private:
  Scan scan_;
  Spelling spelling_;
  std::vector<Framing> framings_;
  Shape records_;
};

}  // namespace

bool recognises(std::string_view head) {
  // A CSV header such as [id],[name] or {x} starts with a bracket too.
  head = trim(head);
  if (head.starts_with('[')) {
    head = trim(head.substr(1));
    if (head == "]") return true;
  }
  if (!head.starts_with('{')) return false;
  head = trim(head.substr(1));
  return head.empty() || head[0] == '"' || head[0] == '}' || head[0] == '\'';
}

std::unique_ptr<FileTable> open_table(std::vector<InputFile> files, OptionReader& options,
                                      const CancelToken& cancel) {
  return open_record_table(std::make_unique<JsonSyntax>(options), std::move(files), options, cancel);
}

}  // namespace inlet::json
