#include "connectors/sqlserver/dblib/transport.h"

#include <algorithm>
#include <array>

#include "connectors/sqlserver/dblib/values.h"

namespace inlet::sqlserver::dblib {
namespace {

using GuidText = std::array<char, 36>;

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
