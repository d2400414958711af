#include "engine/file_chain.h"

#include <fmt/format.h>

#include <charconv>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "storage/scratch.h"

// A link is text: the line "files 2 DISCOVERED COMMITTED NONCE PREVIOUS", then "FATE SIZE MODIFIED VERSION
// PATH" for each file. The last two are percent-encoded, since a path need not be UTF-8. Format 1 has no
// fates, and neither of the first line's times.
namespace inlet {
namespace {

constexpr std::string_view link_format = "files 2 ";
constexpr std::string_view first_link_format = "files 1 ";
constexpr size_t link_files_max = 25'000;
/// A commit may have many links.
constexpr size_t link_memory_max = size_t{256} << 10;
constexpr uint64_t link_bytes_max = uint64_t{1} << 30;

Error damaged(const std::string& name) {
  return {ErrorKind::gap,
          fmt::format("part {} of the list of loaded files is missing or damaged", quote(name))};
}

bool is_link_name(std::string_view name) {
  return name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// Removes the text up to the next `end`, and that too.
std::string_view take_until(std::string_view& text, char end) {
  const std::string_view word = text.substr(0, text.find(end));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

template <class Number>
Number take_number(std::string_view& text) {
  const std::string_view word = take_until(text, ' ');
  Number number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number);
  return number;
}

Annex open_link(Sink& sink, const std::string& name) {
  return {name, is_link_name(name) ? sink.open_annex(name) : nullptr};
}

std::string read_text(const Annex& annex) {
  if (!annex.content || annex.content->size() > link_bytes_max) throw damaged(annex.name);
  std::string text = annex.content->read_all();
  if (digest(text) != annex.name) throw damaged(annex.name);
  if (text.starts_with(link_format) || text.starts_with(first_link_format)) return text;
  throw Error(ErrorKind::unsupported, "a newer inlet wrote the list of loaded files", "upgrade inlet");
}

/// Takes the first line.
std::string take_previous(std::string_view& text) {
  const std::string_view line = take_until(text, '\n');
  return std::string(line.substr(line.rfind(' ') + 1));
}

void walk(Sink& sink, std::string name, const std::string& known, std::vector<std::string>& names) {
  while (!name.empty() && name != known) {
    const std::string text = read_text(open_link(sink, name));
    std::string_view rest = text;
    names.push_back(std::exchange(name, take_previous(rest)));
  }
}

}  // namespace

Position to_position(const FileChain& chain, const std::string& task) {
  return {task, true,
          Json::object({{"kind", "files"},
                        {"head", chain.head},
                        {"files", chain.files},
                        {"root", percent_encode(chain.root, "/:")}})};
}

std::optional<FileChain> file_chain_of(const std::optional<Position>& position) {
  if (!position || position->state["kind"] != Json("files")) return std::nullopt;
  return FileChain{position->state["head"].as_string(),
                   static_cast<uint64_t>(position->state["files"].as_int()),
                   percent_decode(position->state["root"].string_or())};
}

LinkWriter::LinkWriter(std::string head, int64_t discovered_micros)
    : head_(std::move(head)), discovered_micros_(discovered_micros) {}

void LinkWriter::add(const FileInfo& file, FileFate fate) {
  fmt::format_to(std::back_inserter(lines_), "{} {} {} {} {}\n", static_cast<char>(fate), file.size,
                 file.modified_micros, percent_encode(file.version), percent_encode(file.path, "/="));
  if (++files_ == link_files_max) end_link();
}

std::vector<Annex> LinkWriter::finish() {
  if (files_ > 0) end_link();
  return std::move(links_);
}

void LinkWriter::end_link() {
  lines_.insert(
      0, fmt::format("{}{} {} {} {}\n", link_format, discovered_micros_, now_micros(), random_uuid(), head_));
  const auto content = std::make_shared<ScratchFile>("the list of loaded files", link_memory_max);
  content->write(lines_);
  head_ = digest(lines_);
  links_.push_back({head_, content});
  lines_.clear();
  files_ = 0;
}

FileLink read_link(const Annex& annex) {
  const std::string text = read_text(annex);
  std::string_view rest = std::string_view(text).substr(link_format.size());
  const bool has_fates = text.starts_with(link_format);
  FileRecord common;
  common.discovered_micros = has_fates ? take_number<int64_t>(rest) : now_micros();
  common.committed_micros = has_fates ? take_number<int64_t>(rest) : common.discovered_micros;
  FileLink link{annex.name, take_previous(rest), {}};
  while (!rest.empty()) {
    FileRecord& record = link.records.emplace_back(common);
    if (has_fates) {
      record.fate = static_cast<FileFate>(rest[0]);
      take_until(rest, ' ');
    }
    record.file.size = take_number<uint64_t>(rest);
    record.file.modified_micros = take_number<int64_t>(rest);
    record.file.version = percent_decode(take_until(rest, ' '));
    record.file.path = percent_decode(take_until(rest, '\n'));
  }
  return link;
}

FileLink fetch_link(Sink& sink, const std::string& name) { return read_link(open_link(sink, name)); }

std::vector<std::string> fetch_link_names(Sink& sink, const std::string& head, const std::string& known) {
  std::vector<std::string> names;
  walk(sink, head, known, names);
  return names;
}

std::vector<std::string> fetch_links_to_drop(Sink& sink, const std::optional<Position>& position) {
  std::vector<std::string> names;
  try {
    walk(sink, file_chain_of(position).value_or(FileChain()).head, "", names);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::gap) throw;
  }
  return names;
}

}  // namespace inlet
