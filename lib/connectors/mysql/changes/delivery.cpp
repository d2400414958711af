#include "connectors/mysql/changes/delivery.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/changes/effect.h"

namespace inlet::mysql::binlog {

Delivery::Delivery(Follower& follower, Layout layout, const Place& mark, Log& log)
    : follower_(follower),
      layout_(std::move(layout)),
      mark_(mark),
      log_(log),
      server_(log.connection().server()) {}

template <class Step>
void Delivery::attempt(const Step& step) {
  if (is_stopped_) return;
  try {
    step();
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind != ErrorKind::gap && kind != ErrorKind::data && kind != ErrorKind::unsupported) throw;
    stop(error);
  }
}

void Delivery::take_map(std::string_view description) {
  if (decoder_ && description == description_) return;
  attempt([&] {
    TableMap map = parse_table_map(description, server_.is_mariadb);
    check_key(map);
    decoder_.emplace(
        std::move(map), layout_, key(),
        [&](uint32_t collation) -> Charset& { return log_.fetch_charset(collation); }, findings());
    description_ = description;
    if (batch_.columns.empty()) announce_columns();
  });
}

size_t Delivery::take_rows(const Event& event, const Stamp& stamp) {
  size_t count = 0;
  attempt([&] {
    if (!decoder_) throw_damaged("rows come before their table's description");
    const size_t rows_before = batch_.rows();
    decoder_->append(parse_rows(event, expanded_), stamp, batch_);
    count = batch_.rows() - rows_before;
    if (batch_.rows() >= Batch::rows_target || batch_.byte_size() >= Batch::bytes_target) flush();
  });
  return count;
}

bool Delivery::take_statement(const Statement& statement, const Stamp& stamp) {
  bool changes = false;
  attempt([&] {
    Layout altered = layout_;
    const Effect effect = apply_statement(statement, altered, follower_.table().source.needed);
    if (effect == Effect::unknown) {
      findings().warn(
          "a change in another database was logged as a statement; refresh the table if a trigger or a view "
          "leads from there to it");
    }
    changes = effect == Effect::truncated || altered != layout_;
    if (!changes) return;
    flush();
    if (effect == Effect::truncated) return follower_.truncate(stamp.position, stamp.micros);
    for (const std::string& name : key()) {
      if (altered.find(name) == nullptr)
        throw gap_error(fmt::format("the key's column {} was dropped", quote(name)));
    }
    layout_ = std::move(altered);
    decoder_.reset();
    follower_.set_layout(layout_.to_json());
    announce_columns();
  });
  return changes;
}

void Delivery::flush() {
  if (is_stopped_ || batch_.rows() == 0) return;
  follower_.add(batch_);
  batch_.clear();
}

void Delivery::stop(const Error& error) {
  if (!std::exchange(is_stopped_, true)) follower_.stop(error);
}

const std::vector<std::string>& Delivery::key() const {
  return follower_.table().key.empty() ? layout_.key : follower_.table().key;
}

/// Rows that the destination takes for one may differ once the primary key does.
void Delivery::check_key(const TableMap& map) const {
  const auto is_same = [](const std::vector<std::string>& a, const std::vector<std::string>& b) {
    return std::ranges::is_permutation(a, b, equals_ignoring_case);
  };
  if (follower_.table().appends || !is_same(key(), layout_.key)) return;
  std::vector<std::string> logged;
  logged.reserve(map.key.size());
  for (const size_t column : map.key) logged.push_back(map.columns[column].name);
  if (!is_same(logged, layout_.key)) throw gap_error("the table's primary key was changed");
}

void Delivery::announce_columns() {
  Schema schema = layout_.schema(server_.prefix());
  follower_.set_columns(schema, layout_.key);
  std::ranges::copy(change_field::schema(), std::back_inserter(schema));
  batch_ = Batch(schema);
}

}  // namespace inlet::mysql::binlog
