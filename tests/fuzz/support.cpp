#include "support.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "storage/scratch.h"

namespace inlet::fuzz {
namespace {

constexpr size_t checked_rows_max = 100;
constexpr size_t printed_bytes_max = size_t{16} << 10;
constexpr int batches_max = 3;

void check_column(const Column& column, size_t rows) {
  const Type& type = column.type();
  require(column.size() == rows, "columns differ in length");
  size_t inner = rows;
  if (type.width() > 0) {
    require(column.data().size() == rows * type.width(), "values do not fill their rows");
  } else if (type.id != TypeId::structure) {
    require(std::is_sorted(column.offsets().data(), column.offsets().data() + rows + 1), "offsets fall");
    inner = column.offsets().back();
    require(type.is_nested() || column.data().size() == inner, "offsets do not end with the bytes");
  }
  for (const Column& child : column.children()) check_column(child, inner);
}

void check_values(const Column& column) {
  const Type& type = column.type();
  require(type.id != TypeId::map || column.children()[0].null_count() == 0, "a map has a NULL key");
  for (const Column& child : column.children()) check_values(child);
  for (size_t row = 0; row < std::min(column.size(), checked_rows_max); ++row) {
    if (column.is_null(row)) continue;
    if (type.id == TypeId::string) require(is_utf8(column.bytes(row)), "a string is not UTF-8");
    if (type.id == TypeId::boolean) require(column.value<uint8_t>(row) <= 1, "a boolean is neither");
    if (type.id != TypeId::decimal) continue;
    const Int128 limit = powers_of_ten[type.precision];
    require(column.integer(row) < limit && column.integer(row) > -limit, "a decimal has too many digits");
  }
}

}  // namespace

void require(bool condition, std::string_view fault) {
  if (condition) return;
  fmt::print(stderr, "finding: {}\n", fault);
  std::abort();
}

void dispatch(std::string_view input, std::initializer_list<Parser> parsers) {
  const Parser* parser = std::ranges::find(parsers, take_line(input), &Parser::name);
  if (parser == parsers.end()) throw UnknownParser();
  parser->parse(input);
}

std::string_view take_line(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

std::vector<int64_t> numbers_in(std::string_view text, size_t count) {
  std::vector<int64_t> numbers(count);
  const std::vector<std::string_view> words = split(text, ':');
  for (size_t i = 0; i < std::min(count, words.size()); ++i)
    std::from_chars(words[i].begin(), words[i].end(), numbers[i]);
  return numbers;
}

std::vector<Part> parts_of(std::string_view input) {
  constexpr std::string_view mark = "\n%%\n";
  std::vector<Part> parts;
  for (size_t end = input.find(mark); end != npos; end = input.find(mark)) {
    parts.emplace_back(input.substr(0, end));
    input.remove_prefix(end + mark.size());
  }
  parts.emplace_back(input);
  return parts;
}

std::shared_ptr<ReadFile> file_of(std::string name, std::string_view bytes) {
  const auto file = std::make_shared<ScratchFile>(std::move(name), SIZE_MAX);
  file->write(bytes);
  return file;
}

std::string check_layout(const Batch& batch) {
  for (const Column& column : batch.columns) check_column(column, batch.rows());
  std::string text;
  for (size_t row = 0; row < std::min(batch.rows(), checked_rows_max); ++row) {
    for (const Column& column : batch.columns) {
      if (column.byte_size() <= printed_bytes_max) append_json(text, column, row);
      text += ',';
    }
    text += '\n';
  }
  return text;
}

std::string check_rows(BatchReader& reader, const Schema& schema) {
  std::string text;
  Batch batch(schema);
  for (int count = 0; count < batches_max && reader.read(batch); ++count, batch.clear()) {
    text += check_layout(batch);
    for (const Column& column : batch.columns) check_values(column);
  }
  return text;
}

}  // namespace inlet::fuzz
