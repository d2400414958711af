#include <poll.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include "base/text.h"
#include "connections/url.h"
#include "control_table.h"
#include "definitions/control_table/summary.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

using control_table::NamedEnd;

class Interview {
 public:
  Interview(Parameters parameters, Context& context) : parameters_(std::move(parameters)), context_(context) {
    for (const Parameter& parameter : parameters_) answers_[parameter.name];
  }

  Arguments hold() {
    ask("--control", "Database for the control tables", "the state file", [&](const std::string& answer) {
      if (!answer.empty()) open_store({answer}, context_)->fetch_connection_rows();
    });
    ask("--source", "Source: a database's URL, a folder or @CONNECTION", "none, only create the tables",
        [&](const std::string& answer) {
          if (!answer.empty()) show_tables(answer, {});
        });
    if (!answers_["--source"].empty()) ask_for_rows();
    std::string command = "inlet control-table init";
    for (const Parameter& parameter : parameters_) {
      for (const std::string& answer : answers_[parameter.name])
        command += fmt::format(" {} {}", parameter.name, shell_word(redact(answer)));
    }
    print_note("the same without questions: " + command);
    return Arguments(answers_);
  }

 private:
  static std::vector<std::string> list_of(std::string_view answer) {
    std::vector<std::string> items;
    for (const std::string_view item : split(answer, ',')) {
      if (!trim(item).empty()) items.emplace_back(trim(item));
    }
    return items;
  }

  void ask_for_rows() {
    const std::string source = answers_["--source"][0];
    std::vector<std::string> patterns;
    ask("--table", "Tables: names or globs, with commas between", "all", [&](const std::string& answer) {
      patterns = list_of(answer);
      if (!patterns.empty()) show_tables(source, patterns);
    });
    answers_["--table"] = patterns;
    ask("--watermark", "Watermark column for delta loads, or auto", "none, full loads",
        [](const std::string&) {});
    bool to_database = false;
    ask("--sink", "Sink: a database's URL, a folder or @CONNECTION", "", [&](const std::string& answer) {
      const NamedEnd sink = control_table::name_end(answer, false, context_.connections);
      to_database = is_database(locate_end(sink, false, place(), context_).location);
    });
    if (to_database) return;
    ask("--format", "Format: delta, parquet, csv or json", "delta", [](const std::string& answer) {
      if (!answer.empty() && std::ranges::count(split("delta parquet csv json", ' '), answer) == 0)
        throw Error(ErrorKind::usage, fmt::format("{} is none of those", quote(answer)));
    });
  }

  control_table::Place place() const { return read_place(Arguments(answers_)); }

  void show_tables(const std::string& location, const std::vector<std::string>& patterns) {
    constexpr size_t shown_max = 20;
    const NamedEnd source = control_table::name_end(location, true, context_.connections);
    std::vector<std::string> notes;
    const std::vector<control_table::Found> found =
        discover(source, locate_end(source, true, place(), context_), patterns, context_.cancel, notes);
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(found.size(), shown_max); ++i)
      names.push_back(control_table::object_label(found[i].settings));
    print_to_stderr(printable(fmt::format("  {}: {}{}", count_of(found.size(), "table"), join(names, ", "),
                                          found.size() > shown_max ? ", ..." : "")) +
                    '\n');
  }

  /// Asks again for as long as `check` throws.
  void ask(const std::string& option, std::string_view question, std::string_view usual,
           const std::function<void(const std::string&)>& check) {
    while (true) {
      print_to_stderr(fmt::format("{}{}: ", question, usual.empty() ? "" : fmt::format(" [{}]", usual)));
      const std::string answer(trim(read_line()));
      try {
        check(answer);
        if (!answer.empty()) answers_[option] = {answer};
        return;
      } catch (const Error& error) {
        context_.cancel.check();
        print_error(error);
      }
    }
  }

  std::string read_line() const {
    std::string line;
    for (pollfd input{STDIN_FILENO, POLLIN, 0};; context_.cancel.check()) {
      if (poll(&input, 1, CancelToken::poll_ms) <= 0) continue;
      char c = '\0';
      const ssize_t got = read(STDIN_FILENO, &c, 1);
      if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (got <= 0) throw Error(ErrorKind::usage, "the questions were not answered, so nothing was created");
      if (c == '\n') return line;
      line += c;
    }
  }

  Parameters parameters_;
  Context& context_;
  std::map<std::string, std::vector<std::string>> answers_;
};

}  // namespace

Arguments hold_interview(const Parameters& parameters, Context& context) {
  return Interview(parameters, context).hold();
}

}  // namespace inlet::cmd
