#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "columns/type.h"

// Single values in the forms in which the server stores them. Bytes that are no such value are a data error.
namespace inlet::mysql::binlog {

uint8_t decimal_size(int precision, int scale);
/// The unscaled value. The precision is at most 38.
Int128 decimal_value(std::string_view bytes, int precision, int scale);
/// As the server prints it; with `fills`, as ZEROFILL does.
std::string decimal_text(std::string_view bytes, int precision, int scale, bool fills = false);

/// A date that may be impossible, and a time of day.
struct StoredTime {
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  int64_t micros = 0;
};

/// From the bits of hours, minutes and seconds.
int64_t unpack_clock(uint64_t bits);
/// From those of a date, followed by 17 of a time of day.
StoredTime unpack_datetime(uint64_t bits);

StoredTime date_value(std::string_view bytes);
StoredTime datetime_value(std::string_view bytes);
/// Microseconds since 1970, where 0 stands for the zero date.
int64_t timestamp_value(std::string_view bytes);
std::string time_text(std::string_view bytes, int digits);

/// MariaDB's INET4 or INET6, by its 4 or 16 bytes.
std::string address_text(std::string_view bytes);

}  // namespace inlet::mysql::binlog
