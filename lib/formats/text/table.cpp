#include "formats/text/table.h"

#include <algorithm>

#include "base/text.h"
#include "formats/csv/dialect.h"
#include "formats/records/syntax.h"
#include "formats/typed/table.h"
#include "formats/typed/values.h"

namespace inlet::text {
namespace {

struct Settings {
  std::string encoding;
  /// Empty for any of LF, CRLF and CR.
  std::string line_end;
  bool is_whole = false;

  /// Whether lines can be found from anywhere: not if a line end may overlap itself, as || does.
  bool allows_splits() const {
    for (size_t shift = 1; shift < line_end.size(); ++shift) {
      if (line_end.starts_with(line_end.substr(shift))) return false;
    }
    return !is_whole;
  }
};

/// Takes the lines that start in a range, each to its end.
class LineReader : public BatchReader {
 public:
  LineReader(const TextFile& file, const Settings& settings, const typed::Part& part,
             const LoadContext& context)
      : settings_(settings),
        context_(context),
        window_(file, part.begin - std::min(part.begin, std::max<size_t>(settings.line_end.size(), 1)),
                context.cancel),
        lines_(file) {
    window_.want(utf8_mark.size());
    if (part.begin == 0 && window_.text().starts_with(utf8_mark)) window_.consume(utf8_mark.size());
    // The line that is under way belongs to the part before.
    if (part.begin > 0) take_line();
    window_.stop_at(part.end);
  }

  bool read(Batch& batch) override {
    Column& values = batch.columns[0];
    size_t rows = 0;
    for (; rows < Batch::rows_target && values.data().size() < Batch::bytes_target && has_line(); ++rows) {
      const uint64_t offset = window_.offset();
      const std::string_view line = take_line();
      if (is_utf8(line)) {
        values.append_bytes(line);
      } else {
        BadRow row = invalid_utf8(line);
        row.where = lines_.where(offset, context_.cancel);
        context_.findings.reject(row);
      }
    }
    return rows > 0;
  }

 private:
  bool has_line() { return settings_.is_whole ? !std::exchange(has_begun_, true) : !window_.at_end(); }

  /// Where the first line ends, and the size of its line end.
  std::pair<size_t, size_t> find_end(std::string_view text) {
    if (settings_.is_whole) return {npos, 0};
    if (!settings_.line_end.empty()) return {text.find(settings_.line_end), settings_.line_end.size()};
    // In pieces, so that a file with only one of the two is not searched far for the other.
    constexpr size_t piece_bytes = 256;
    for (size_t at = 0; at < text.size(); at += piece_bytes) {
      const std::string_view piece = text.substr(at, piece_bytes);
      const size_t feed = piece.find('\n');
      const size_t end = std::min(feed, piece.substr(0, feed).find('\r'));
      if (end == npos) continue;
      if (end == feed) return {at + end, 1};
      if (at + end + 1 == text.size() && !window_.is_last()) break;
      return {at + end, text.substr(at + end).starts_with("\r\n") ? 2 : 1};
    }
    return {npos, 0};
  }

  /// Valid until the window moves on.
  std::string_view take_line() {
    while (true) {
      const std::string_view text = window_.text();
      const auto [end, end_size] = find_end(text);
      if (end != npos || window_.is_last()) {
        window_.consume(end == npos ? text.size() : end + end_size);
        return text.substr(0, end);
      }
      if (text.size() >= Window::record_bytes_max) {
        throw Error(ErrorKind::data,
                    fmt::format("{}: the {} is longer than {} MiB", window_.where(window_.offset()),
                                settings_.is_whole ? "text" : "line", Window::record_bytes_max >> 20),
                    "check the option lineSep, or load whole files with --option format=binaryFile");
      }
      window_.grow();
    }
  }

  const Settings& settings_;
  LoadContext context_;
  Window window_;
  LineCounter lines_;
  bool has_begun_ = false;
};

class File : public typed::File {
 public:
  File(const InputFile& file, Settings settings)
      : settings_(std::move(settings)), text_(file, settings_.encoding) {}

  const Schema& schema() const override {
    static const Schema columns = {{.name = "value", .declared = std::string(typed::unnamed)}};
    return columns;
  }

  std::vector<typed::Part> fetch_parts(const CancelToken& /*cancel*/) const override {
    constexpr uint64_t line_bytes_usual = 100;
    const uint64_t size = text_.size();
    const uint64_t step = text_.is_plain() && settings_.allows_splits() ? typed::part_bytes_for(size) : size;
    std::vector<typed::Part> parts;
    for (uint64_t at = 0; at < size || parts.empty(); at += step)
      parts.push_back({at, at + step, settings_.is_whole ? 1 : std::min(step, size - at) / line_bytes_usual});
    parts.back().end = INT64_MAX;
    return parts;
  }

  bool counts_rows() const override { return false; }

  std::unique_ptr<BatchReader> read(const typed::Part& part, const LoadContext& context) const override {
    return std::make_unique<LineReader>(text_, settings_, part, context);
  }

 private:
  Settings settings_;
  TextFile text_;
};

}  // namespace

std::unique_ptr<FileTable> open_table(std::vector<InputFile> files, OptionReader& options,
                                      const CancelToken& cancel) {
  const std::optional<std::string> line_end = options.take("lineSep");
  const Settings settings{options.take("encoding", "charset").value_or(""),
                          csv::unescape_option(line_end.value_or("")),
                          options.take_bool("wholeText").value_or(false)};
  if (line_end && (line_end->empty() || !is_utf8(*line_end))) {
    throw Error(ErrorKind::config, fmt::format("option 'lineSep' cannot be {}", quote(*line_end)),
                "give the characters that end a line");
  }
  const auto open = [settings](const InputFile& file) { return std::make_unique<File>(file, settings); };
  return typed::open_table(std::move(files), open, cancel);
}

}  // namespace inlet::text
