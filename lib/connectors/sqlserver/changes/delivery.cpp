#include "connectors/sqlserver/changes/delivery.h"

#include <algorithm>

namespace inlet::sqlserver {

Delivery::Delivery(Connection& connection, const std::string& query, const Description& description,
                   Follower& follower, const CancelToken& cancel)
    : follower_(follower),
      cancel_(cancel),
      width_(description.columns.size()),
      rows_(connection, query, description, {follower.findings(), cancel}) {
  follower.set_columns(description.schema, description.key_names());
  Schema fields = description.schema;
  std::ranges::copy(change_field::schema(), std::back_inserter(fields));
  batch_ = Batch(fields);
}

bool Delivery::next() {
  if (rows_.next()) return true;
  flush();
  return false;
}

std::string Delivery::fingerprint(const std::vector<size_t>& columns) const {
  std::string text;
  for (const size_t column : columns) {
    const std::optional<std::string> value = rows_.text(column);
    text += value ? fmt::format("{}:{}", value->size(), *value) : "-";
  }
  return text;
}

void Delivery::add(ChangeKind kind, const LogPosition& position, int64_t time_micros) {
  // Before the row and not after it, so that it can still be taken back.
  if (batch_.rows() >= Batch::rows_target || bytes_ >= Batch::bytes_target) flush();
  bytes_ += rows_.append(batch_);
  batch_.columns[width_ + change_field::kind].append(kind);
  batch_.columns[width_ + change_field::position].append_bytes(position);
  batch_.columns[width_ + change_field::time].append(time_micros);
  batch_.columns[width_ + change_field::unchanged].append_null();
}

void Delivery::flush() {
  cancel_.check();
  rows_.flush();
  if (batch_.rows() > 0) follower_.add(batch_);
  batch_.clear();
  bytes_ = 0;
}

}  // namespace inlet::sqlserver
