#include "connectors/files/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "connectors/files/inputs.h"
#include "connectors/files/listing.h"
#include "connectors/files/parts.h"
#include "connectors/files/schemas/bad_records.h"
#include "connectors/files/schemas/table.h"
#include "connectors/files/small_files.h"
#include "connectors/files/source_files.h"
#include "formats/binary/table.h"
#include "storage/scratch.h"
#include "storage/stores/location.h"
#include "task/shared_scan.h"

namespace inlet {
namespace {

/// Enough splits that workers end at about the same time, each long enough to pay for finding its start.
constexpr uint64_t splits_per_worker = 32;
constexpr uint64_t split_bytes_min = uint64_t{1} << 20;
constexpr uint64_t split_bytes_max = uint64_t{64} << 20;

/// Whether the location is stdin, a pipe or a device: something that can be read only once.
bool is_stream(const std::string& location) {
  struct stat status{};
  return location == "-" ||
         (stat(location.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

InputFile spool_stream(const std::string& location, const CancelToken& cancel) {
  std::shared_ptr<const ReadFile> file;
  if (location == "-") {
    file = spool(STDIN_FILENO, "stdin", cancel);
  } else {
    // Without O_NONBLOCK, opening would wait for a writer and could not be cancelled.
    const Descriptor pipe(open(location.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), location);
    if (pipe.number() < 0) throw system_error("open", location, errno);
    file = spool(pipe.number(), location, cancel);
  }
  return {file->name(), file->size(), [file] { return file; }};
}

void require_apart(const std::string& bad_records_path, const FileLocation& location,
                   const FileFilter& filter) {
  const std::string root = location.storage->canonical_root() + '/';
  const std::string written =
      join_path(open_storage(bad_records_path)->canonical_root(), BadRecords::path_for({}));
  if (!written.starts_with(root)) return;
  const std::string_view below = std::string_view(written).substr(root.size());
  if (is_passed_over(below) || !PathRules(location, filter).takes(below)) return;
  throw Error(ErrorKind::config,
              fmt::format("the files written to badRecordsPath '{}' would be loaded in turn",
                          without_settings(bad_records_path)),
              "name a folder outside the source, or one whose name starts with _");
}

class FileSource : public Source, SharedScan {
 public:
  FileSource(const Endpoint& source, const CancelToken& cancel)
      : options_(source.options),
        filter_(options_),
        schema_(options_),
        location_(source.location, options_, cancel),
        set_(location_, filter_, options_, cancel),
        cancel_(cancel),
        is_stream_(is_stream(source.location)) {
    if (!schema_.bad_records_path.empty()) require_apart(schema_.bad_records_path, location_, filter_);
    if (is_stream_ && (filter_.has_time_range() || !filter_.describe_names().empty())) {
      throw Error(ErrorKind::config,
                  fmt::format("'{}' is a stream, so no option can choose its files", location_.given),
                  "leave such options out");
    }
  }

  SourceIdentity identity() const override {
    return {.name = location_.given,
            .object = "files:" + (is_stream_ ? "-" : location_.canonical() + filter_.describe_names()),
            .filter = filter_.describe_times()};
  }

  Schema fetch_schema(const Schema& known) override {
    if (is_stream_) {
      open_stream();
    } else if (part_) {
      open_files({part_->files});
    } else {
      Listing listing = set_.chosen() ? list_chosen() : list_files(location_, filter_, false);
      if (led_) {
        led_->files = listing.files;
        if (std::optional<Schema> schema = guess_from_sample(listing, known)) return *schema;
      }
      open_files(std::move(listing));
    }
    if (!table_) return schema_of_no_files(known);
    if (rules_out_replan_ || led_) table_->rule_out_replan();
    return table_->fetch_schema(known);
  }

  void rule_out_replan() override { rules_out_replan_ = true; }
  FileSet* file_set() override { return is_stream_ ? nullptr : &set_; }
  SharedScan* shared_scan() override { return is_stream_ ? nullptr : this; }

  ScanPlan plan(const ScanRequest& request) override {
    if (!table_) return {};
    // The helpers that share a file must cut it alike, whatever their threads.
    const uint64_t readers = part_ && part_->slices > 1 ? part_->slices : request.workers;
    const uint64_t split_bytes =
        std::clamp(bytes_ / (readers * splits_per_worker), split_bytes_min, split_bytes_max);
    planned_ = table_->plan(request.workers, split_bytes);
    if (part_) keep_slice(planned_, *part_);
    ScanPlan plan{{}, planned_.rows_estimate};
    for (const FileSplit& split : planned_.splits)
      plan.splits.push_back(Json::object({{"file", split.file}, {"begin", split.begin}, {"end", split.end}}));
    return plan;
  }

  std::string file_of(const Json& split) const override {
    return paths_.at(static_cast<size_t>(split["file"].as_int()));
  }

  std::string origin_of(const Json& split) const override {
    return is_stream_ ? file_of(split) : set_.name_of(files_.at(places_.at(split["file"].as_int())));
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    for (const std::string& warning : warnings_) context.findings.warn(warning);
    const auto number = [&](std::string_view key) { return static_cast<uint64_t>(split[key].as_int()); };
    return table_->open({number("file"), number("begin"), number("end")}, context);
  }

  void end_scan() override {
    const auto check = [&](size_t i) {
      if (set_.has_changed(files_[i])) throw file_changed(set_.location_of(files_[i]));
    };
    // Each read of an object has checked its version.
    if (!location_.storage->is_object_store()) for_each_of_many(files_.size(), check, cancel_);
    if (table_) table_->end_scan();
    if (led_) led_.emplace();
  }

 private:
  /// What a leader knows of its scan.
  struct Led {
    std::vector<FileInfo> files = {};
    bool looks_at_all = false;
    /// Some helpers have disagreed on where a record starts.
    bool is_wary = false;
  };

  void lead() override { led_.emplace(); }
  void look_closer() override { led_->looks_at_all = true; }

  Division divide(const ScanRequest& request, Findings& findings) override {
    for (const std::string& warning : warnings_) findings.warn(warning);
    const auto may_slice = [&](const FileInfo& file) {
      // All of a file's bad records go to one name.
      return schema_.bad_records_path.empty() &&
             filter_.compression.value_or(compression_of_path(location_.path_of(file))) == Compression::none;
    };
    Division division{.parts = {}, .has_final_columns = led_->looks_at_all};
    if (!table_) return division;
    for (FilePart& part : divide_files(led_->files, request.workers, may_slice)) {
      part.format = format_;
      part.is_wary = led_->is_wary;
      division.parts.push_back(to_json(part));
    }
    return division;
  }

  void check_seams(const std::vector<Json>& seams) override {
    if (seams_meet(seams)) return;
    if (std::exchange(led_->is_wary, true)) throw file_changed(location_.given);
    throw Replan();
  }

  void join(const Json& part) override {
    part_ = file_part_of(part);
    rules_out_replan_ = part_->is_wary && part_->slices > 1;
    schema_.adds_to_history = false;
  }

  Json seam() const override { return seam_of(planned_); }

  /// None if it takes all the files to tell, as when these few are empty.
  std::optional<Schema> guess_from_sample(const Listing& all, const Schema& known) {
    if (led_->looks_at_all) return std::nullopt;
    try {
      open_files({sample_files(all.files), all.warnings});
      if (table_) return table_->fetch_schema(known);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::data) throw;
    }
    table_.reset();
    look_closer();
    return std::nullopt;
  }

  /// A chosen file of no bytes has been emptied, and so has no rows in any format.
  Listing list_chosen() const {
    Listing listing{*set_.chosen()};
    if (!set_.takes_empty_files())
      std::erase_if(listing.files, [](const FileInfo& file) { return file.size == 0; });
    return listing;
  }

  void open_stream() {
    if (!spooled_) spooled_ = spool_stream(location_.given, cancel_);
    if (!table_) open_table({{*spooled_}, {std::string(base_name(spooled_->name))}});
  }

  /// Keeps the table, and all that it has learnt, for as long as the files stay the same.
  void open_files(Listing listing) {
    if (table_ && std::ranges::equal(listing.files, files_, is_same)) return;
    // Files that keep arriving must not restart a load for ever.
    if (table_ && !set_.chosen()) rule_out_replan();
    Inputs inputs{{}, {}, std::move(listing.warnings)};
    for (const FileInfo& file : listing.files) {
      inputs.files.push_back(input_of(location_.storage, file));
      inputs.paths.push_back(location_.path_of(file));
    }
    files_ = std::move(listing.files);
    open_table(std::move(inputs));
  }

  void open_table(Inputs packed) {
    planned_ = {};
    table_.reset();
    location_.storage->is_object_store() ? fetch_files_ahead(packed.files)
                                         : hold_small_files(packed.files, cancel_);
    Inputs inputs = unpack_inputs(std::move(packed), filter_, cancel_);
    if (inputs.files.empty()) return;
    bytes_ = 0;
    for (const InputFile& input : inputs.files) bytes_ += input.size;
    const Format& format = find_format(inputs, filter_, location_.given);
    if (part_ && part_->format != format.name)
      throw Error(ErrorKind::source, fmt::format("'{}' has files of several formats", location_.given));
    format_ = format.name;
    const size_t warnings_of_files = inputs.warnings.size();
    table_ = open_file_table(format, inputs, options_, filter_, schema_, cancel_);
    // What holds for the whole table, the leader says.
    if (part_) inputs.warnings.resize(warnings_of_files);
    paths_ = std::move(inputs.paths);
    places_ = std::move(inputs.places);
    warnings_ = std::move(inputs.warnings);
  }

  /// A quiet span of time, or an empty archive, adds nothing to a table that exists.
  Schema schema_of_no_files(const Schema& known) const {
    if (!known.empty()) return known;
    if (filter_.is_binary()) return binary::schema();
    throw Error(ErrorKind::source,
                fmt::format("'{}' has no file to load {}", location_.given,
                            files_.empty() && !is_stream_ ? "in the range of times" : "in its archives"),
                "a new table needs at least one file");
  }

  /// What is left for the format.
  OptionReader options_;
  FileFilter filter_;
  SchemaOptions schema_;
  FileLocation location_;
  SourceFiles set_;
  const CancelToken& cancel_;
  bool is_stream_;
  bool rules_out_replan_ = false;
  std::optional<InputFile> spooled_;
  /// One of these is set in a scan that processes share.
  std::optional<Led> led_;
  std::optional<FilePart> part_;

  // What the table was opened with.
  std::vector<FileInfo> files_;
  std::vector<std::string> paths_;
  std::vector<size_t> places_;
  std::vector<std::string> warnings_;
  uint64_t bytes_ = 0;
  std::string format_;
  /// Null if there is no file.
  std::unique_ptr<FileTable> table_;
  FilePlan planned_;
};

}  // namespace

std::unique_ptr<Source> open_file_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<FileSource>(source, cancel);
}

}  // namespace inlet
