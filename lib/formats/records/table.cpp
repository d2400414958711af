#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/records/syntax.h"

namespace inlet {
namespace {

constexpr uint64_t file_end = INT64_MAX;
constexpr uint64_t sample_bytes = uint64_t{1} << 20;
constexpr uint64_t sample_bytes_min = uint64_t{16} << 10;
constexpr size_t sampled_files_max = 4 * sample_bytes / sample_bytes_min;
constexpr size_t head_run_files = 64;
constexpr uint64_t survey_split_bytes = uint64_t{8} << 20;

/// A split takes the records that start within its range, so its text begins at the first start at or after
/// its `begin`. Both maps lead from such a `begin` to that start.
struct RecordFile {
  RecordFile(InputFile file, std::string encoding) : text(std::move(file), std::move(encoding)) {}

  TextFile text;
  Layout::Starts starts = Layout::Starts::in_order;
  uint64_t first_record = 0;
  uint64_t rows_estimate = 0;

  std::mutex starts_mutex;
  /// Found by reading from the first record.
  std::map<uint64_t, uint64_t> true_starts;
  /// What this scan's readers took them to be. Two readers meet at each, and must agree.
  std::map<uint64_t, uint64_t> claimed_starts;
};

/// Calls `look` with each number below `count`, on several threads. What it returns is then called in the
/// order of the numbers, one call at a time. So an error is the one that a single thread would have met.
void look_in_order(size_t count, size_t workers,
                   const std::function<std::function<void()>(size_t, const CancelToken&)>& look,
                   const CancelToken& parent) {
  CancelToken cancel(&parent);
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::map<size_t, std::function<void()>> waiting;
  size_t kept = 0;
  const auto work = [&](size_t) {
    for (size_t i = next++; i < count; i = next++) {
      cancel.check();
      std::function<void()> keep;
      try {
        keep = look(i, cancel);
      } catch (const Error&) {
        next = count;
        keep = [error = std::current_exception()] { std::rethrow_exception(error); };
      }
      const std::scoped_lock lock(mutex);
      waiting.emplace(i, std::move(keep));
      for (; waiting.contains(kept); ++kept) waiting.extract(kept).mapped()();
    }
  };
  run_in_parallel(std::min(workers, count), work, [&] { cancel.cancel(); });
}

class RecordTable : public FileTable {
 public:
  RecordTable(std::unique_ptr<Syntax> syntax, std::vector<InputFile> inputs, std::string encoding,
              const CancelToken& cancel)
      : syntax_(std::move(syntax)),
        inputs_(std::move(inputs)),
        encoding_(std::move(encoding)),
        cancel_(cancel),
        files_(inputs_.size()) {}

  void follow(const SchemaRules& rules) override {
    follows_rules_ = true;
    syntax_->follow(rules);
  }

  Schema fetch_schema(const Schema& known) override {
    INLET_CHECK(!files_.empty());
    if (!inputs_.empty()) {
      read_heads();
      sample();
    }
    Schema schema = syntax_->resolve(known, has_all_types_);
    if (!has_all_types_ && (schema.empty() || (wants_all_types_ && syntax_->may_widen()))) {
      survey_all();
      schema = syntax_->resolve(known, true);
    }
    is_empty_ = schema.empty();
    return is_empty_ ? schema_of_empty_files(known) : schema;
  }

  void rule_out_replan() override {
    wants_all_types_ = true;
    wants_true_starts_ = true;
  }

  FilePlan plan(size_t workers, uint64_t split_bytes) override {
    workers_ = workers;
    guesses_starts_ = !wants_true_starts_;
    FilePlan plan;
    if (!is_empty_) plan.splits = cut(split_bytes);
    for (const auto& file : files_) {
      file->claimed_starts.clear();
      plan.rows_estimate += file->rows_estimate;
    }
    has_idle_workers_ = plan.splits.size() < workers;
    plan.start_taken = [this](size_t file, uint64_t edge) {
      return edge == 0 || edge == file_end ? 0 : files_[file]->claimed_starts.at(edge);
    };
    return plan;
  }

  std::unique_ptr<BatchReader> open(const FileSplit& split, const LoadContext& context) override {
    INLET_CHECK(split.file < files_.size());
    return std::make_unique<Reader>(*this, split, context);
  }

 private:
  /// Stands between a syntax's reader and the load, so that nothing read from a wrong start is reported.
  class Reader : public BatchReader, Faults {
   public:
    Reader(RecordTable& table, const FileSplit& split, const LoadContext& context)
        : table_(table),
          split_(split),
          context_(context),
          start_(table.start_of(split, table.guesses_starts_, context.cancel)),
          window_(table.files_[split.file]->text, start_, context.cancel, table.has_idle_workers_),
          lines_(window_.file()),
          later_lines_(window_.file()) {
      window_.stop_at(split.end);
      reader_ = table.syntax_->open(split.file, window_, *this);
      table.claim_start(split.file, split.begin, start_);
    }

    bool read(Batch& batch) override {
      row_starts.clear();
      if (read_checked(batch)) return true;
      table_.claim_start(split_.file, split_.end, window_.offset());
      return false;
    }

    std::string where(size_t row) override {
      if (row >= row_starts.size()) return {};
      confirm_start();
      return later_lines_.where(row_starts[row], context_.cancel);
    }

   private:
    bool read_checked(Batch& batch) {
      try {
        return reader_->read(batch);
      } catch (const Replan&) {
        table_.rule_out_replan();
        throw;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::data) confirm_start();
        throw;
      }
    }

    void reject(uint64_t offset, BadRow row) override {
      confirm_start();
      row.where = lines_.where(offset, context_.cancel);
      context_.findings.reject(row);
    }

    void changed(std::string_view column, std::string_view what, uint64_t count) override {
      confirm_start();
      context_.findings.changed(column, what, count);
    }

    void warn(std::string message) override {
      confirm_start();
      context_.findings.warn(std::move(message));
    }

    void tally(std::string_view what, uint64_t rows) override {
      confirm_start();
      context_.findings.tally(what, rows, fmt::format("in '{}'", window_.file().name()));
    }

    void confirm_start() {
      if (!is_confirmed_ && table_.start_of(split_, false, context_.cancel) != start_) table_.stop_guessing();
      is_confirmed_ = true;
    }

    RecordTable& table_;
    FileSplit split_;
    LoadContext context_;
    uint64_t start_;
    bool is_confirmed_ = false;
    Window window_;
    LineCounter lines_;
    /// A counter cannot go back from the batch's last fault.
    LineCounter later_lines_;
    std::unique_ptr<BatchReader> reader_;
  };

  void read_heads() {
    const auto look = [&](size_t run, const CancelToken& cancel) -> std::function<void()> {
      const size_t first = run * head_run_files;
      std::vector<Layout> layouts;
      for (size_t i = first; i < std::min(first + head_run_files, files_.size()); ++i)
        layouts.push_back(read_head(i, cancel));
      return [layouts = std::move(layouts)] {
        for (const Layout& layout : layouts) layout.keep();
      };
    };
    look_in_order((files_.size() + head_run_files - 1) / head_run_files, workers_, look, cancel_);
    inputs_ = {};
  }

  Layout read_head(size_t index, const CancelToken& cancel) {
    RecordFile& file = *(files_[index] = std::make_unique<RecordFile>(std::move(inputs_[index]), encoding_));
    Window window(file.text, 0, cancel);
    window.want(utf8_mark.size());
    if (window.text().starts_with(utf8_mark)) window.consume(utf8_mark.size());
    Layout layout = syntax_->read_head(window);
    file.starts = file.text.is_plain() ? layout.starts : Layout::Starts::in_order;
    file.first_record = window.offset();
    return layout;
  }

  /// Surveys each file's first records. Of many files it takes an even spread, which ends with the last,
  /// since the newest files are the likeliest to differ.
  void sample() {
    const uint64_t bytes = std::clamp(4 * sample_bytes / files_.size(), sample_bytes_min, sample_bytes);
    const size_t step = (files_.size() + sampled_files_max - 1) / sampled_files_max;
    has_all_types_ = step == 1;
    double rows_per_byte = 0;
    for (size_t i = 0; i < files_.size(); ++i) {
      if (i == 0 || (files_.size() - 1 - i) % step == 0) rows_per_byte = sample_file(i, bytes);
      files_[i]->rows_estimate = std::llround(rows_per_byte * static_cast<double>(files_[i]->text.size()));
    }
  }

  /// Gives the rows that it found for each stored byte.
  double sample_file(size_t index, uint64_t bytes) {
    Window window(files_[index]->text, files_[index]->first_record, cancel_);
    window.stop_at(window.offset() + bytes);
    const Survey survey = syntax_->survey(index, window);
    survey.keep();
    window.stop_at(file_end);
    const bool is_whole = window.at_end();
    has_all_types_ &= is_whole;
    const double stored = is_whole ? static_cast<double>(window.file().size())
                                   : window.stored_share() * static_cast<double>(window.offset());
    return static_cast<double>(survey.rows) / std::max(stored, 1.0);
  }

  void survey_all() {
    const std::vector<FileSplit> splits = cut(survey_split_bytes);
    for (const auto& file : files_) file->rows_estimate = 0;
    const auto look = [&](size_t i, const CancelToken& cancel) -> std::function<void()> {
      const FileSplit& split = splits[i];
      RecordFile& file = *files_[split.file];
      Window window(file.text, start_of(split, false, cancel), cancel, splits.size() < workers_);
      window.stop_at(split.end);
      return [&file, survey = syntax_->survey(split.file, window)] {
        file.rows_estimate += survey.rows;
        survey.keep();
      };
    };
    look_in_order(splits.size(), workers_, look, cancel_);
    has_all_types_ = true;
  }

  std::vector<FileSplit> cut(uint64_t split_bytes) const {
    std::vector<FileSplit> splits;
    for (size_t i = 0; i < files_.size(); ++i) {
      const RecordFile& file = *files_[i];
      splits.push_back({i, 0, file_end});
      if (file.starts == Layout::Starts::in_order) continue;
      for (uint64_t at = file.first_record + split_bytes; at < file.text.size(); at += split_bytes) {
        splits.back().end = at;
        splits.push_back({i, at, file_end});
      }
    }
    return splits;
  }

  uint64_t start_of(const FileSplit& split, bool may_guess, const CancelToken& cancel) {
    RecordFile& file = *files_[split.file];
    if (split.begin == 0) return file.first_record;
    if (may_guess || file.starts == Layout::Starts::certain) {
      Window window(file.text, split.begin - 1, cancel);
      if (syntax_->seek_record(split.file, window)) return window.offset();
    }
    const std::scoped_lock lock(file.starts_mutex);
    file.true_starts.emplace(0, file.first_record);
    Window window(file.text, std::prev(file.true_starts.upper_bound(split.begin))->second, cancel);
    window.stop_at(split.begin);
    syntax_->skip(split.file, window);
    return file.true_starts[split.begin] = window.offset();
  }

  /// The first split starts rightly, so if all neighbours agree then all do.
  void claim_start(size_t file, uint64_t begin, uint64_t start) {
    // No other reader meets this one at either end of the file.
    if (begin == 0 || begin == file_end) return;
    const std::scoped_lock lock(claims_mutex_);
    if (files_[file]->claimed_starts.emplace(begin, start).first->second == start) return;
    if (!guesses_starts_) throw file_changed(files_[file]->text.name());
    stop_guessing();
  }

  [[noreturn]] void stop_guessing() {
    wants_true_starts_ = true;
    throw Replan();
  }

  /// Files with no column, such as an export of nothing, add nothing to a table that exists.
  Schema schema_of_empty_files(const Schema& known) {
    // Where no record is good, the first bad one explains more than the lack of columns.
    Findings findings({.set_aside = [](const BadRow& row) -> bool {
      throw Error(ErrorKind::data, fault_of(row),
                  fmt::format("no record can be read, so there are no columns to load; {}",
                              row.hint.empty() ? "check the format and the file" : row.hint));
    }});
    for (const FileSplit& split : cut(file_end)) {
      Batch batch;
      for (Reader reader(*this, split, {findings, cancel_}); reader.read(batch);) batch.clear();
    }

    if (!known.empty()) return known;
    // A later file may bring the columns.
    if (follows_rules_) return {{"", TypeId::string}};
    throw Error(
        ErrorKind::data,
        files_.size() == 1 ? fmt::format("'{}' is empty", files_[0]->text.name()) : "all the files are empty",
        "a new table needs at least one column");
  }

  std::unique_ptr<Syntax> syntax_;
  /// Until their heads have been read.
  std::vector<InputFile> inputs_;
  std::string encoding_;
  bool follows_rules_ = false;
  const CancelToken& cancel_;
  std::vector<std::unique_ptr<RecordFile>> files_;
  size_t workers_ = available_cores();
  bool is_empty_ = false;
  bool has_all_types_ = false;
  bool has_idle_workers_ = false;
  bool guesses_starts_ = true;
  // Readers set these for the next scan.
  std::atomic<bool> wants_all_types_ = false;
  std::atomic<bool> wants_true_starts_ = false;
  std::mutex claims_mutex_;
};

}  // namespace

std::unique_ptr<FileTable> open_record_table(std::unique_ptr<Syntax> syntax, std::vector<InputFile> files,
                                             OptionReader& options, const CancelToken& cancel) {
  std::string encoding = options.take("encoding", "charset").value_or("");
  return std::make_unique<RecordTable>(std::move(syntax), std::move(files), std::move(encoding), cancel);
}

BadRow invalid_utf8(std::string_view record) {
  const size_t at = valid_utf8_prefix(record);
  return {.reason = fmt::format("byte {} of the row (0x{}) is not valid UTF-8", at + 1,
                                to_hex(record.substr(at, 1))),
          .hint = "name the file's encoding, as in --option encoding=windows-1252",
          .raw = std::string(record)};
}

}  // namespace inlet
