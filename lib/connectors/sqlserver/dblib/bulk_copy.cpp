#include <vector>

#include "base/buffer.h"
#include "connectors/odbc/wide.h"
#include "connectors/sqlserver/dblib/values.h"

namespace inlet::sqlserver::dblib {
namespace {

/// The type from which db-lib converts a column's values.
int bound_type(const Type& type) {
  switch (type.id) {
    case TypeId::float32: return SYBREAL;
    case TypeId::float64: return SYBFLT8;
    case TypeId::decimal: return SYBNUMERIC;
    case TypeId::date:
    case TypeId::timestamp:
    case TypeId::timestamp_ntz: return SYBMSDATETIME2;
    case TypeId::string: return SYBCHAR;
    case TypeId::binary: return SYBBINARY;
    default: return SYBINT8;
  }
}

DBNUMERIC numeric_of(Int128 unscaled, const Type& type) {
  DBNUMERIC number{type.precision, type.scale, {unscaled < 0}};
  auto magnitude = static_cast<UInt128>(unscaled < 0 ? -unscaled : unscaled);
  for (size_t i = magnitude_bytes(type.precision); i > 0; --i, magnitude >>= 8)
    number.array[i] = static_cast<BYTE>(magnitude);
  return number;
}

DBDATETIMEALL moment_of(int64_t micros) {
  const int64_t days = floor_div(micros, micros_per_day);
  DBDATETIMEALL moment{};
  moment.time = static_cast<DBUBIGINT>((micros - days * micros_per_day) * ticks_per_micro);
  moment.date = static_cast<DBINT>(days + days_to_1970);
  return moment;
}

/// Bulk copy converts no character set, so text goes as UTF-16.
void encode_value(const Column& column, size_t row, Buffer& out) {
  switch (column.type().id) {
    case TypeId::float32: return out.push(column.value<float>(row));
    case TypeId::float64: return out.push(column.value<double>(row));
    case TypeId::decimal: return out.push(numeric_of(column.integer(row), column.type()));
    case TypeId::date: return out.push(moment_of(column.value<int32_t>(row) * micros_per_day));
    case TypeId::timestamp:
    case TypeId::timestamp_ntz: return out.push(moment_of(column.value<int64_t>(row)));
    case TypeId::binary: return out.append(column.bytes(row));
    case TypeId::string:
      return out.resize(odbc::write_widened(out.extend(2 * column.bytes(row).size()), column.bytes(row)));
    default: return out.push(static_cast<int64_t>(column.integer(row)));
  }
}

class LibraryCopy final : public BulkCopy {
 public:
  LibraryCopy(DBPROCESS* process, const std::string& table, const CancelToken& cancel) : process_(process) {
    // Otherwise a NULL takes its column's default. The library takes no second hint.
    std::string hint = "KEEP_NULLS";
    const Call call(cancel);
    call.check(bcp_init(process_, table.c_str(), nullptr, nullptr, DB_IN) == SUCCEED &&
                   bcp_options(process_, BCPHINTS, reinterpret_cast<BYTE*>(hint.data()),
                               static_cast<int>(hint.size())) == SUCCEED,
               ErrorKind::destination);
  }

  void write(const Batch& batch, const CancelToken& cancel) override {
    cancel.check();
    const Call call(cancel);
    while (values_.size() < batch.columns.size()) {
      Buffer& value = values_.emplace_back();
      value.reserve(sizeof(DBNUMERIC));
      const int type = bound_type(batch.columns[values_.size() - 1].type());
      call.check(bcp_bind(process_, value.as<BYTE>(), 0, -1, nullptr, 0, type,
                          static_cast<int>(values_.size())) == SUCCEED,
                 ErrorKind::destination);
    }
    for (size_t row = 0; row < batch.rows(); ++row) {
      for (size_t i = 0; i < values_.size(); ++i) bind(batch.columns[i], row, i);
      call.check(bcp_sendrow(process_) == SUCCEED, ErrorKind::destination);
    }
  }

  uint64_t finish(const CancelToken& cancel) override {
    const Call call(cancel);
    const DBINT rows = bcp_done(process_);
    call.check(rows >= 0, ErrorKind::destination);
    return rows;
  }

 private:
  void bind(const Column& column, size_t row, size_t index) {
    // To db-lib a length of 0 is NULL. With -1 a value has its type's own size, or ends at a NUL.
    DBINT length = 0;
    const int number = static_cast<int>(index + 1);
    if (!column.is_null(row)) {
      Buffer& value = values_[index];
      value.clear();
      encode_value(column, row, value);
      length = column.type().is_bytes() && !value.empty() ? static_cast<DBINT>(value.size()) : -1;
      value.push('\0');
      bcp_colptr(process_, value.as<BYTE>(), number);
    }
    bcp_collen(process_, length, number);
  }

  DBPROCESS* process_;
  std::vector<Buffer> values_;
};

}  // namespace

std::unique_ptr<BulkCopy> start_bulk_copy(DBPROCESS* process, const std::string& table,
                                          const CancelToken& cancel) {
  return std::make_unique<LibraryCopy>(process, table, cancel);
}

}  // namespace inlet::sqlserver::dblib
