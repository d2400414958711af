#include "terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <numeric>

#include "base/environment.h"
#include "base/text.h"

namespace inlet::cmd {
namespace {

bool colour_is_off = false;
bool stdout_has_rows = false;

std::string label(std::string_view word, int colour) {
  const bool plain = colour_is_off || filled_variable("NO_COLOR") != nullptr || !is_terminal(STDERR_FILENO);
  return plain ? fmt::format("{}:", word) : fmt::format("\x1b[1;{}m{}:\x1b[0m", colour, word);
}

std::string paragraph(std::string_view word, int colour, std::string_view subject, std::string_view message) {
  const bool is_named = subject.empty() || message.starts_with(quote(subject));
  std::string text = label(word, colour) + " " + (is_named ? "" : printable(subject) + ": ");
  for (const std::string_view line : split(message, '\n')) text += printable(line) + '\n';
  return text;
}

}  // namespace

void print(std::string_view text) {
  if (stdout_has_rows) return print_to_stderr(text);
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  throw system_error("write", "stdout", errno);
}

void give_stdout_to_rows() {
  stdout_has_rows = true;
  std::signal(SIGPIPE, SIG_DFL);
}

void print_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_error(const Error& error, std::string_view subject) {
  print_to_stderr(paragraph("error", 31, subject, error.message()) +
                  (error.hint().empty() ? "" : paragraph("hint", 36, "", error.hint())));
}

void print_warning(std::string_view message, std::string_view subject) {
  print_to_stderr(paragraph("warning", 33, subject, message));
}

void print_note(std::string_view message) { print_to_stderr(paragraph("note", 36, "", message)); }

bool is_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  const bool is_dumb = descriptor == STDERR_FILENO && kind != nullptr && std::string_view(kind) == "dumb";
  return !is_dumb && isatty(descriptor) == 1;
}

size_t terminal_width(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void turn_colour_off() { colour_is_off = true; }

std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < 0x20 || c == 0x7F;
    if (!is_control) shown += c;
    if (is_control)
      shown += c == '\n' ? "\\n" : c == '\t' ? "\\t" : c == '\r' ? "\\r" : "\\x" + to_hex({&c, 1});
  }
  return shown;
}

size_t display_width(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  size_t width = 0;
  while (!text.empty()) {
    wchar_t character = 0;
    std::mbstate_t state{};
    const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const bool is_valid = length > 0 && length <= text.size();
    width += is_valid ? static_cast<size_t>(std::abs(wcwidth(character))) : 1;
    text.remove_prefix(is_valid ? length : 1);
  }
  uselocale(before);
  return width;
}

TextTable::TextTable(const std::vector<Heading>& headings) : headings_(headings), widths_(headings.size()) {
  std::vector<std::string> names;
  names.reserve(headings.size());
  for (const Heading& heading : headings) names.push_back(heading.name);
  add(std::move(names));
}

void TextTable::add(std::vector<std::string> cells) {
  // One long value should not push every other row's columns off the screen.
  constexpr size_t padded_width_max = 60;
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = printable(cells[i]);
    widths_[i] = std::max(widths_[i], std::min(display_width(cells[i]), padded_width_max));
  }
  lines_.push_back(std::move(cells));
}

size_t TextTable::width() const {
  return std::reduce(widths_.begin(), widths_.end()) + 2 * (widths_.size() - 1);
}

void TextTable::flush() {
  std::string text;
  for (const std::vector<std::string>& cells : lines_) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths_[i] - std::min(widths_[i], display_width(cells[i])), ' ');
      line += (headings_[i].aligns_right ? padding + cells[i] : cells[i] + padding) + "  ";
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  lines_.clear();
  print(text);
}

std::string with_separators(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

}  // namespace inlet::cmd
