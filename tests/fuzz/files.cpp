// Files, through all the layers of a file source, and the codecs below them.
#include <algorithm>

#include "base/text.h"
#include "connectors/files/schemas/table.h"
#include "formats/compression.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

constexpr std::string_view file_stem = "fuzzed";
constexpr uint64_t unsplit_bytes = uint64_t{1} << 20;

Options take_options(std::string_view& input) {
  Options options;
  if (!input.starts_with('?')) return options;
  for (const std::string_view option : split(take_line(input).substr(1), '&')) {
    const size_t equals = std::min(option.find('='), option.size());
    options[std::string(option.substr(0, equals))] =
        percent_decode(option.substr(std::min(equals + 1, option.size())));
  }
  return options;
}

std::string scan_table(FileTable& table, uint64_t split_bytes) {
  constexpr int replans_max = 10;
  constexpr size_t splits_max = 200;
  for (int replans = 0;; ++replans) {
    require(replans <= replans_max, "the scan starts again without end");
    try {
      const Schema schema = table.fetch_schema({});
      std::vector<FileSplit> splits = table.plan(1, split_bytes).splits;
      if (splits.size() > splits_max) splits.resize(splits_max);
      const Load load;
      std::string rows;
      for (const FileSplit& split : splits) rows += check_rows(*table.open(split, load.context), schema);
      return rows;
    } catch (const Replan&) {
      continue;
    }
  }
}

void read_block(std::string_view input) {
  const std::vector<int64_t> head = numbers_in(take_line(input), 2);
  if (head[0] < 0 || head[0] > static_cast<int64_t>(Codec::xz)) throw UnknownParser();
  const auto codec = static_cast<Codec>(head[0]);
  Buffer out;
  if (codec != Codec::gzip && codec != Codec::lz4_hadoop) decompress_within(codec, input, 1 << 20, out);
  if (codec < Codec::deflate) decompress(codec, input, head[1], out);
}

/// The library must give back what our compressor took. Copies of the input make it long.
void round_trip_snappy(std::string_view input) {
  const std::vector<int64_t> head = numbers_in(take_line(input), 2);
  std::string plain(input);
  for (int64_t copies = std::min<int64_t>(head[0], 100); copies > 0; --copies)
    plain.append(input).push_back(static_cast<char>(copies));
  const Part exact(plain);
  Buffer packed;
  compress(Codec::snappy, exact, packed, std::min<size_t>(head[1], plain.size() / 8));
  Buffer unpacked;
  try {
    decompress(Codec::snappy, packed.view(), plain.size(), unpacked);
  } catch (const Error& error) {
    require(false, error.message());
  }
  require(unpacked.view() == plain, "snappy gives other bytes back");
}

}  // namespace

/// Beside a source's options it takes `folder`, the files' own, and `split`, the bytes of a split.
void fuzz_files(std::string_view format, std::string_view input) {
  OptionReader options(take_options(input));
  // A message would cut a longer path short, before the file's name.
  const std::string folder = options.take("folder").value_or("").substr(0, 40);
  const std::optional<int64_t> split_bytes = options.take_count("split");
  const FileFilter filter(options);
  const SchemaOptions schema(options);
  // These would write files.
  if (!schema.location.empty() || !schema.bad_records_path.empty()) return;

  Inputs inputs;
  for (const Part& part : parts_of(input)) {
    const std::string path = join_path(folder, fmt::format("{}{}", file_stem, inputs.files.size()));
    const std::shared_ptr<ReadFile> file = file_of('/' + path, part);
    inputs.files.push_back(
        {file->name(), file->size(), [file] { return std::shared_ptr<const ReadFile>(file); }});
    inputs.paths.push_back(path);
  }
  const CancelToken cancel;
  bool must_name_file = true;
  try {
    inputs = unpack_inputs(std::move(inputs), filter, cancel);
    if (inputs.files.empty()) return;
    must_name_file = inputs.files.size() == 1;
    const Format& chosen = filter.format != nullptr ? *filter.format : format_named(format);
    const std::unique_ptr<FileTable> table = open_file_table(chosen, inputs, options, filter, schema, cancel);
    const std::string rows = scan_table(*table, unsplit_bytes);
    // Of more rows than these, only some are printed.
    if (split_bytes > 0 && std::ranges::count(rows, '\n') < 100 && input.size() / *split_bytes < 100)
      require(scan_table(*table, std::min<uint64_t>(*split_bytes, unsplit_bytes)) == rows,
              "the rows depend on the splits");
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::data || !must_name_file || error.message().find(file_stem) != npos,
            "the error does not name the file: " + error.message());
    throw;
  }
}

void fuzz_compression(std::string_view input) {
  dispatch(input, {{"file", [](std::string_view file) { fuzz_files("text", file); }},
                   {"block", read_block},
                   {"snappy", round_trip_snappy}});
}

}  // namespace inlet::fuzz
