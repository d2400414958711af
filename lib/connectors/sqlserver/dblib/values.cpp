#include "connectors/sqlserver/dblib/values.h"

#include <algorithm>

#include "base/buffer.h"

namespace inlet::sqlserver::dblib {
namespace {

Int128 unscaled_of(const DBNUMERIC& number) {
  UInt128 magnitude = 0;
  for (size_t i = 1, count = magnitude_bytes(std::min<int>(number.precision, Type::precision_max));
       i <= count; ++i)
    magnitude = magnitude << 8 | number.array[i];
  return static_cast<Int128>(number.array[0] == 0 ? magnitude : -magnitude);
}

Int128 ticks_at(Int128 days, int64_t clock) { return (days - days_to_1970) * ticks_per_day + clock; }

}  // namespace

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

}  // namespace inlet::sqlserver::dblib
