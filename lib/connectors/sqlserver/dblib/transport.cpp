#include "connectors/sqlserver/dblib/transport.h"

#include <algorithm>
#include <array>

#include "base/buffer.h"
#include "connectors/sqlserver/dblib/values.h"

namespace inlet::sqlserver::dblib {
namespace {

/// The header has no name for it.
constexpr int guid_type = 36;
using GuidText = std::array<char, 36>;

Wire wire_of(int type) {
  switch (type) {
    case SYBBIT:
    case SYBINT1:
    case SYBINT2:
    case SYBINT4:
    case SYBINT8: return Wire::integer;
    case SYBREAL:
    case SYBFLT8: return Wire::real;
    case SYBDECIMAL:
    case SYBNUMERIC:
    case SYBMONEY:
    case SYBMONEY4: return Wire::decimal;
    case SYBDATETIME:
    case SYBDATETIME4:
    case SYBMSDATE:
    case SYBMSTIME:
    case SYBMSDATETIME2:
    case SYBMSDATETIMEOFFSET: return Wire::moment;
    case SYBCHAR:
    case SYBTEXT:
    case SYBNTEXT:
    case SYBNVARCHAR:
    case guid_type: return Wire::text;
    default: return Wire::binary;
  }
}

Int128 unscaled_of(const DBNUMERIC& number) {
  Int128 magnitude = 0;
  for (size_t i = 1, count = magnitude_bytes(number.precision); i <= count; ++i)
    magnitude = magnitude << 8 | number.array[i];
  return number.array[0] == 0 ? magnitude : -magnitude;
}

int64_t ticks_at(int64_t days, int64_t clock) { return (days - days_to_1970) * ticks_per_day + clock; }

/// The first three groups are little-endian.
std::string_view format_guid(const BYTE* bytes, GuidText& text) {
  constexpr uint8_t places[] = {6, 4, 2, 0, 11, 9, 16, 14, 19, 21, 24, 26, 28, 30, 32, 34};
  text.fill('-');
  for (size_t i = 0; i < std::size(places); ++i) {
    text[places[i]] = "0123456789abcdef"[bytes[i] >> 4];
    text[places[i] + 1] = "0123456789abcdef"[bytes[i] & 15];
  }
  return {text.data(), text.size()};
}

/// False for text and bytes, which need no decoding.
bool decode_fixed(int type, const BYTE* data, Cell& cell) {
  switch (type) {
    case SYBBIT:
    case SYBINT1: cell.number = *data; break;
    case SYBINT2: cell.number = load<int16_t>(data); break;
    case SYBINT4:
    case SYBMONEY4: cell.number = load<int32_t>(data); break;
    case SYBINT8: cell.number = load<int64_t>(data); break;
    case SYBMONEY:
      cell.number = int64_t{load<int32_t>(data)} * (int64_t{1} << 32) + load<uint32_t>(data + 4);
      break;
    case SYBREAL: cell.real = load<float>(data); break;
    case SYBFLT8: cell.real = load<double>(data); break;
    case SYBDECIMAL:
    case SYBNUMERIC: cell.number = unscaled_of(*reinterpret_cast<const DBNUMERIC*>(data)); break;
    case SYBDATETIME4:
      cell.number = ticks_at(load<uint16_t>(data), int64_t{load<uint16_t>(data + 2)} * 60 * ticks_per_second);
      break;
    case SYBDATETIME: {
      const int64_t millis = (int64_t{load<int32_t>(data + 4)} * 10 + 1) / 3;
      cell.number = ticks_at(load<int32_t>(data), millis * 1000 * ticks_per_micro);
      break;
    }
    case SYBMSTIME: cell.number = load<DBDATETIMEALL>(data).time; break;
    case SYBMSDATE:
    case SYBMSDATETIME2:
    case SYBMSDATETIMEOFFSET: {
      const auto moment = load<DBDATETIMEALL>(data);
      cell.number = ticks_at(moment.date, static_cast<int64_t>(moment.time));
      break;
    }
    default: return false;
  }
  return true;
}

class LibraryTransport final : public Transport {
 public:
  LibraryTransport(Handle handle, ErrorKind side) : handle_(std::move(handle)), side_(side) {}

  void send(const std::string& batch, const CancelToken& cancel) override {
    cancel.check();
    const Call call(cancel);
    rows_changed_ = 0;
    call.check(dbcmd(process(), batch.c_str()) == SUCCEED && dbsqlexec(process()) == SUCCEED, side_);
    has_ignored_duplicates_ = call.has_ignored_duplicates();
  }

  std::vector<SentColumn> next_result(const CancelToken& cancel) override {
    const Call call(cancel);
    while (true) {
      const RETCODE result = dbresults(process());
      call.check(result != FAIL, side_);
      has_ignored_duplicates_ |= call.has_ignored_duplicates();
      if (result == SUCCEED && dbnumcols(process()) > 0) return describe();
      if (const DBINT count = dbcount(process()); count >= 0) rows_changed_ = count;
      if (result == NO_MORE_RESULTS) return {};
    }
  }

  Fetched fetch(std::span<Cell> cells, const CancelToken& cancel) override {
    const Call call(cancel);
    const STATUS status = dbnextrow(process());
    call.check(status == REG_ROW || status == NO_MORE_ROWS, side_);
    if (status == NO_MORE_ROWS) return Fetched::end;
    for (size_t i = 0; i < cells.size(); ++i) {
      const int column = static_cast<int>(i + 1);
      const BYTE* data = dbdata(process(), column);
      Cell& cell = cells[i];
      cell.is_null = data == nullptr;
      if (cell.is_null || decode_fixed(types_[i], data, cell)) continue;
      cell.bytes = types_[i] == guid_type
                       ? format_guid(data, guids_[i])
                       : std::string_view(reinterpret_cast<const char*>(data), dbdatlen(process(), column));
    }
    return call.is_garbled() ? Fetched::garbled_row : Fetched::row;
  }

  uint64_t rows_changed() const override { return rows_changed_; }
  bool has_ignored_duplicates() const override { return has_ignored_duplicates_; }

  std::unique_ptr<BulkCopy> start_bulk_copy(const std::string& table, const CancelToken& cancel) override {
    return dblib::start_bulk_copy(process(), table, cancel);
  }

 private:
  DBPROCESS* process() const { return handle_.get(); }

  std::vector<SentColumn> describe() {
    std::vector<SentColumn> columns;
    types_.clear();
    for (int column = 1; column <= dbnumcols(process()); ++column) {
      const int type = types_.emplace_back(dbcoltype(process(), column));
      const bool is_money = type == SYBMONEY || type == SYBMONEY4;
      columns.push_back({wire_of(type), is_money ? 4 : dbcoltypeinfo(process(), column)->scale});
    }
    guids_.resize(columns.size());
    return columns;
  }

  Handle handle_;
  ErrorKind side_;
  std::vector<int> types_;
  std::vector<GuidText> guids_;
  uint64_t rows_changed_ = 0;
  bool has_ignored_duplicates_ = false;
};

}  // namespace

std::unique_ptr<Transport> connect(const Address& address, ErrorKind side, const CancelToken& cancel) {
  return std::make_unique<LibraryTransport>(log_in(address, cancel), side);
}

}  // namespace inlet::sqlserver::dblib
