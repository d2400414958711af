#include "connectors/odbc/reader.h"

#include <map>

#include "base/text.h"
#include "connectors/sql/naming.h"

namespace inlet::odbc {

Reader::Use::Use(sql::ScanConnections<Connection>& connections, const CancelToken& cancel)
    : turn(connections, cancel) {
  turn->watch(cancel);
}

Reader::Use::~Use() {
  turn->watch(before);
  is_complete ? turn.end() : turn->abandon();
}

Reader::Reader(const Relation& relation, sql::ScanConnections<Connection>& connections, const Query& query,
               Settings settings, const LoadContext& context)
    : relation_(relation),
      settings_(std::move(settings)),
      findings_(context.findings),
      use_(connections, context.cancel),
      statement_(*use_.turn) {
  std::vector<Reading> readings = relation.readings();
  if (settings_.has_zone) readings.push_back({TypeId::int8, Wire::int8});
  if (statement_.execute(query.text, query.parameters).count_columns() != readings.size())
    throw sql::changing_columns(relation.identity());
  cursor_ = std::make_unique<Cursor>(statement_, readings, settings_.block_rows);
}

bool Reader::read(Batch& batch) {
  if (use_.is_complete) return false;
  for (size_t seen = 0;
       !use_.is_complete && seen < Batch::rows_target && batch.byte_size() < Batch::bytes_target;) {
    const size_t rows = fetch();
    use_.is_complete = rows == 0;
    append_block(rows, batch);
    seen += rows;
  }
  return true;
}

size_t Reader::fetch() {
  try {
    return cursor_->fetch();
  } catch (const Error& error) {
    if (error.code() == overflow_code) settings_.on_overflow();
    throw;
  }
}

void Reader::append_block(size_t rows, Batch& batch) {
  const size_t first = batch.rows();
  std::vector<std::pair<size_t, Mishap>> changes;
  std::map<uint32_t, size_t> misfits;
  for (size_t column = 0; column < batch.columns.size(); ++column) {
    for (const Mishap& mishap : decode(cursor_->columns()[column], rows, batch.columns[column])) {
      if (mishap.change.empty()) {
        misfits.emplace(mishap.row, column);
      } else {
        changes.emplace_back(column, mishap);
      }
    }
  }
  for (const auto& [column, mishap] : changes) {
    if (!misfits.contains(mishap.row)) findings_.changed(relation_.schema()[column].name, mishap.change);
  }
  if (misfits.empty()) return;

  for (const auto& [row, column] : misfits) reject(row, column);
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < first + rows; ++row) {
    if (row < first || !misfits.contains(row - first)) kept.push_back(row);
  }
  batch.keep(kept);
}

void Reader::reject(uint32_t row, size_t column) const {
  const Schema& schema = relation_.schema();
  sql::RowText text{names_of(schema), {}};
  for (size_t i = 0; i < schema.size(); ++i) text.values.push_back(cursor_->columns()[i].text(row));
  findings_.reject(text.bad_row(relation_.key(), column,
                                "does not fit type " + to_string(schema[column].type),
                                "correct the value, or CAST the column in a query"));
}

}  // namespace inlet::odbc
