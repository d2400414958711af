#include "definitions/control_table/import.h"

#include <algorithm>

#include "base/text.h"
#include "definitions/control_table/script.h"
#include "definitions/syntax.h"
#include "formats/format.h"
#include "storage/scratch.h"

namespace inlet::control_table {
namespace {

Error no_control_rows(const std::string& where) {
  return {ErrorKind::data, fmt::format("{} has none of a control table's columns", where),
          "give rows with columns such as SourceObjectSettings, or Name and ConnectionSettings"};
}

bool is_json(std::string_view text) {
  text = trim(text);
  const std::string_view rest = trim(text.substr(std::min<size_t>(1, text.size())));
  return text.starts_with('{') || (text.starts_with('[') && (rest.starts_with('{') || rest.starts_with(']')));
}

/// With every value as text, and the word NULL, as Management Studio saves it, as NULL.
std::vector<Json> read_csv(const std::string& text, const std::string& name, bool has_header,
                           const CancelToken& cancel) try {
  const auto file = std::make_shared<ScratchFile>(name);
  file->write(text);
  OptionReader options(
      {{"inferSchema", "false"}, {"nullValue", "NULL"}, {"header", has_header ? "true" : "false"}});
  const std::unique_ptr<FileTable> table = format_named("csv").open(
      {{name, file->size(), [file] { return std::shared_ptr<const ReadFile>(file); }, Compression::none}},
      options, cancel);
  table->rule_out_replan();
  const Schema schema = table->fetch_schema({});
  Findings findings;
  const LoadContext context{findings, cancel};
  std::vector<Json> rows;
  Batch batch(schema);
  for (const FileSplit& split : table->plan(1, file->size()).splits) {
    for (const auto reader = table->open(split, context); reader->read(batch); batch.clear()) {
      for (size_t row = 0; row < batch.rows(); ++row) {
        Json& cells = rows.emplace_back(Json::object());
        for (size_t i = 0; i < schema.size(); ++i) {
          const Column& column = batch.columns[i];
          // A spreadsheet leaves columns with neither a name nor a value.
          if (column.is_null(row) && schema[i].name.starts_with("_c") && has_header) continue;
          cells.set(trim(schema[i].name), column.is_null(row) ? Json() : Json(column.bytes(row)));
        }
      }
    }
  }
  return rows;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::data) throw;
  // The reader's own hints name options that `import` lacks.
  throw Error(
      ErrorKind::data, error.message(),
      "it was read as CSV, since it starts as neither JSON nor SQL; keep only a header and rows in it, "
      "and put each cell of JSON in double quotes");
}

/// Management Studio writes no header unless it is asked to. The columns are then Data Factory's, in order.
std::vector<Json> read_headless_csv(const std::string& text, const std::string& name,
                                    const CancelToken& cancel) {
  std::vector<Json> rows = read_csv(text, name, false, cancel);
  for (Json& row : rows) {
    const std::vector<Json::Member> values = row.members();
    const KnownColumns columns =
        columns_of(values.size() == connection_columns.size() ? Role::connection : Role::main);
    const size_t settings = columns.size() == connection_columns.size() ? 2 : 1;
    if (values.size() != columns.size() || !nested(values[settings].second).is_object())
      throw no_control_rows(quote(name));
    row = Json::object();
    for (size_t i = 0; i < values.size(); ++i) row.set(columns[i].name, values[i].second);
  }
  return rows;
}

std::vector<GivenRow> parse_csv_rows(const std::string& text, const std::string& name,
                                     const CancelToken& cancel) {
  const std::string head = to_lower(text.substr(0, text.find('{')));
  const bool has_header = head.find("objectsettings") != std::string::npos ||
                          head.find("connectionsettings") != std::string::npos;
  std::vector<GivenRow> rows;
  size_t number = 0;
  for (Json& row : has_header ? read_csv(text, name, true, cancel) : read_headless_csv(text, name, cancel)) {
    const std::string where = fmt::format("{} row {}", quote(name), ++number);
    if (std::ranges::all_of(row.members(), [](const auto& cell) { return trim(cell.second.text()).empty(); }))
      continue;
    const std::optional<Role> role = role_of(member_names(row));
    if (!role) throw no_control_rows(quote(name));
    rows.push_back({*role, std::move(row), where});
  }
  return rows;
}

}  // namespace

Json parse_located(std::string_view text, const std::string& subject, size_t first_line) {
  try {
    return Json::parse(text);
  } catch (const Error& error) {
    const std::vector<SyntaxFault> faults = mend_json(std::string(text)).faults;
    const size_t line = first_line + (faults.empty() ? 0 : line_at(text, faults[0].offset) - 1);
    throw Error(ErrorKind::data, fmt::format("{} line {}: {}", subject, line,
                                             faults.empty() ? error.message() : faults[0].message));
  }
}

std::vector<GivenRow> parse_json_rows(const std::string& text, const std::string& name) {
  std::vector<GivenRow> rows;
  size_t line = 1;
  size_t counted = 0;
  const auto line_of = [&](size_t offset) {
    line += static_cast<size_t>(std::count(text.begin() + counted, text.begin() + offset, '\n'));
    counted = offset;
    return line;
  };
  const auto take = [&](const Json& row, size_t start) {
    const std::string where = fmt::format("{} line {}", quote(name), line_of(start + row.offset()));
    if (!row.is_object()) throw Error(ErrorKind::data, where + ": a row must be a JSON object");
    const bool is_named = !member_of(row, "Name").is_null() && member_of(row, "Id").is_null();
    rows.push_back(
        {role_of(member_names(row)).value_or(is_named ? Role::connection : Role::main), row, where});
  };
  for (size_t start = 0, end = 0; (start = text.find_first_not_of(" \t\r\n,", end)) != std::string::npos;) {
    end = end_of_value(text, start);
    const Json value =
        parse_located(std::string_view(text).substr(start, end - start), quote(name), line_of(start));
    // A Lookup activity's output has the rows under `value`.
    const Json& list = value["value"].is_array() && !role_of(member_names(value)) ? value["value"] : value;
    if (!list.is_array()) {
      take(list, start);
      continue;
    }
    for (const Json& row : list.items()) take(row, start);
  }
  return rows;
}

void import_file(std::string bytes, const std::string& name, const Place& place, Merger& merger,
                 const CancelToken& cancel) {
  const std::string text = as_utf8(std::move(bytes), name);
  if (const size_t valid = valid_utf8_prefix(text); valid < text.size()) {
    throw Error(ErrorKind::data, fmt::format("{} line {} is not UTF-8", quote(name), line_at(text, valid)),
                "save the file as UTF-8 or UTF-16 (Unicode)");
  }
  // An empty table exports as nothing.
  if (trim(text).empty()) return merger.warn(fmt::format("{} is empty", quote(name)));
  const bool holds_json = is_json(text);
  if (!holds_json && is_script(text, name)) return run_script(text, name, place, merger, cancel);
  for (const GivenRow& row : holds_json ? parse_json_rows(text, name) : parse_csv_rows(text, name, cancel)) {
    if (row.role == Role::main && !role_of(member_names(row.content))) throw no_control_rows(row.where);
    merger.insert(row);
  }
}

}  // namespace inlet::control_table
