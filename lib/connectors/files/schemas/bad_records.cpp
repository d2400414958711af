#include "connectors/files/schemas/bad_records.h"

#include "base/ids.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {

std::string BadRecords::path_for(const Origin& origin) {
  std::string time;
  append_timestamp(time, floor_div(origin.modified_micros, micros_per_second) * micros_per_second, 'T');
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  return fmt::format("{}/bad_records/part-{}", time,
                     digest(fmt::format("{} {} {}", origin.size, origin.modified_micros, origin.location)));
}

void BadRecords::add(const Origin& origin, const BadRow& row) {
  const Json record =
      Json::object({{"path", origin.location}, {"record", row.raw}, {"reason", fault_of(row)}});
  const std::string line = record.dump() + '\n';
  const std::scoped_lock lock(mutex_);
  std::vector<Span>& spans = spans_[&origin];
  if (spans.empty() || spans.back().offset + spans.back().size != lines_.size() ||
      spans.back().size > Batch::bytes_target)
    spans.push_back({lines_.size(), 0});
  spans.back().size += line.size();
  lines_.write(line);
}

void BadRecords::publish(const std::string& folder) const {
  const std::shared_ptr<Storage> storage = open_storage(folder);
  std::string bytes;
  for (const auto& [origin, spans] : spans_) {
    const std::unique_ptr<WriteFile> file = storage->create(path_for(*origin));
    for (const Span& span : spans) {
      bytes.resize(span.size);
      lines_.read(span.offset, span.size, bytes.data());
      file->write(bytes);
    }
    file->publish(IfExists::replace);
  }
}

}  // namespace inlet
