#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// stdout is for data, stderr for people.
namespace inlet::cmd {

/// Writes to stdout at once. If the reader has gone, the process ends as by SIGPIPE.
void print(std::string_view text);
/// Leaves stdout to a load's rows: from now on print writes to stderr.
void give_stdout_to_rows();
void print_to_stderr(std::string_view text);

/// `subject` is the task that it concerns, if any.
void print_error(const Error& error, std::string_view subject = {});
void print_warning(std::string_view message, std::string_view subject = {});
void print_note(std::string_view message);

bool is_terminal(int descriptor);
size_t terminal_width(int descriptor);
void turn_colour_off();

/// The text with control characters, which a terminal would obey, spelled out.
std::string printable(std::string_view text);
/// The columns that printable UTF-8 takes on a terminal.
size_t display_width(std::string_view text);

/// Aligned text.
class TextTable {
 public:
  struct Heading {
    std::string name;
    bool aligns_right = false;
  };

  explicit TextTable(const std::vector<Heading>& headings);

  void add(std::vector<std::string> cells);
  size_t rows() const { return lines_.size(); }
  size_t width() const;
  /// Prints the lines added so far. Later ones are at least as wide.
  void flush();

 private:
  std::vector<Heading> headings_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> lines_;
};

/// 1,234,567
std::string with_separators(uint64_t number);

}  // namespace inlet::cmd
