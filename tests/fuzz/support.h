#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "columns/batch.h"
#include "columns/findings.h"
#include "storage/storage.h"

namespace inlet::fuzz {

/// Makes the input a finding unless the condition holds.
void require(bool condition, std::string_view fault);

struct Parser {
  std::string_view name;
  void (*parse)(std::string_view input);
};
struct UnknownParser {};
/// Gives the rest of the input to the parser that its first line names.
void dispatch(std::string_view input, std::initializer_list<Parser> parsers);

/// Removes the first line, and returns it without its end.
std::string_view take_line(std::string_view& input);
/// The numbers between colons. One that is absent or malformed is 0.
std::vector<int64_t> numbers_in(std::string_view text, size_t count);

/// Bytes in memory of their exact size, so that a read past their end is seen.
class Part {
 public:
  explicit Part(std::string_view bytes) : bytes_(bytes.begin(), bytes.end()) {}
  operator std::string_view() const { return {bytes_.empty() ? "" : bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
};
/// What lies between lines of "%%".
std::vector<Part> parts_of(std::string_view input);

std::shared_ptr<ReadFile> file_of(std::string name, std::string_view bytes);

/// A load that sets bad rows aside.
struct Load {
  Findings findings{{.set_aside = [](const BadRow&) { return true; }}};
  CancelToken cancel;
  LoadContext context{findings, cancel};
};

/// Requires columns that are laid out soundly, and returns their first rows as JSON.
std::string check_layout(const Batch& batch);
/// Reads the first batches, whose values must also be ones that their types allow. A few bytes may rightly
/// stand for any number of rows. Returns as check_layout does.
std::string check_rows(BatchReader& reader, const Schema& schema);

}  // namespace inlet::fuzz
