#pragma once

#include <string_view>

// Each target may return or throw Error. Anything else is a finding. seeds.py shows the form of their inputs.
namespace inlet::fuzz {

/// Files of one format, after a line of options if that starts with '?'.
void fuzz_files(std::string_view format, std::string_view input);

/// In the rest, the first line names a parser.
void fuzz_compression(std::string_view input);
void fuzz_delta(std::string_view input);
void fuzz_wire(std::string_view input);
void fuzz_logs(std::string_view input);
void fuzz_sql(std::string_view input);
void fuzz_text(std::string_view input);

}  // namespace inlet::fuzz
