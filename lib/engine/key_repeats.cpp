#include "engine/key_repeats.h"

#include <algorithm>

#include "base/text.h"

namespace inlet {
namespace {

bool includes_primary_key(const PassInput& input, const MappedSchema& mapped, const Merge& merge) {
  const auto is_included = [&](const std::string& column) {
    return std::ranges::any_of(merge.keys, [&](const std::string& key) {
      return mapped.origins[*find_field(mapped.fields, key)] == find_field(input.schema, column);
    });
  };
  return !input.source_key.empty() && std::ranges::all_of(input.source_key, is_included);
}

std::vector<std::string> deciding_columns(const Merge& merge) {
  std::vector<std::string> columns = merge.keys;
  for (const std::string& name : merge.order_by) {
    if (std::ranges::count(columns, name) == 0) columns.push_back(name);
  }
  return columns;
}

RowHasher hasher_of(std::vector<std::string> names, const Schema& written) {
  // The destination may spell them in another case.
  for (std::string& name : names) name = written[require_field(written, name, "column")].name;
  return *RowHasher::over(written, identifying_columns(written, names, names.back()));
}

}  // namespace

std::unique_ptr<KeyRepeats> KeyRepeats::watch(const PassInput& input, const MappedSchema& mapped,
                                              const Merge& merge, const Schema& written) {
  if (input.open.reads_files || includes_primary_key(input, mapped, merge)) return nullptr;
  return std::make_unique<KeyRepeats>(merge, written);
}

KeyRepeats::KeyRepeats(const Merge& merge, const Schema& written)
    : columns_(deciding_columns(merge)), hasher_(hasher_of(columns_, written)) {}

void KeyRepeats::report(Findings& findings) {
  const uint64_t count = count_repeats(rows_.finish().get());
  if (count == 0) return;
  findings.warn(fmt::format("dropped {} that had the same {} as another; choose a key that is unique",
                            count_of(count, "row"), quote_all(columns_)));
}

}  // namespace inlet
