#pragma once

#include <array>
#include <string>

#include "columns/batch.h"
#include "columns/findings.h"
#include "formats/csv/dialect.h"

namespace inlet::csv {

/// By default CSV as RFC 4180 has it, with line feeds. NULL is an empty field, and the empty string is "".
struct Style {
  Dialect dialect = {.separator = ","};
  /// Quotes every value but NULL.
  bool quotes_all = false;
};

/// Throws a config error for a style whose marks clash.
void check_style(const Style& style);

/// A value that the style cannot hold is a data error. `findings` must outlive the writer.
class Writer {
 public:
  Writer(Style style, const Schema& schema, Findings& findings);

  void append_header(std::string& out) const;
  void append_record(std::string& out, const Batch& batch, size_t row) const;

 private:
  bool is_plain(std::string_view text) const;
  void append_field(std::string& out, std::string_view text, size_t column) const;
  void append_quoted(std::string& out, std::string_view text) const;
  void append_unquoted(std::string& out, std::string_view text, size_t column) const;

  Style style_;
  std::vector<std::string> names_;
  Findings& findings_;
  /// The bytes that keep a value from standing as it is.
  std::array<uint8_t, 256> is_special_{};
  /// Whether every number, date and time can.
  bool scalars_are_plain_;
};

}  // namespace inlet::csv
