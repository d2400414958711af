// The rows that databases send. The first line describes the columns, with commas between them.
#include <mariadb/mysql.h>

#include "base/text.h"
#include "connectors/mysql/decoder.h"
#include "connectors/odbc/cells.h"
#include "connectors/postgres/copy_decoder.h"
#include "connectors/sqlserver/connection.h"
#include "connectors/sqlserver/dblib/values.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

/// A column is type:modifier:is_array, and each part a message.
void read_postgres_copy(std::string_view input) {
  constexpr postgres::Oid array = 1;
  postgres::RowLayout layout{.key = {0}};
  Schema schema;
  for (const std::string_view column : split(take_line(input), ',')) {
    const std::vector<int64_t> numbers = numbers_in(column, 3);
    const auto type = static_cast<postgres::Oid>(numbers[0]);
    const auto modifier = static_cast<int32_t>(numbers[1]);
    if (type == array) throw UnknownParser();
    layout.types.push_back(postgres::resolve_type(numbers[2] == 0 ? type : array, modifier,
                                                  {{array, {postgres::CatalogType::Kind::array, type}}}));
    layout.types.back().check_utf8 = layout.types.back().type.id == TypeId::string;
    layout.names.emplace_back(column);
    schema.push_back({layout.names.back(), layout.types.back().type});
  }
  Load load;
  postgres::CopyDecoder decoder(layout, load.findings);
  for (const Part& message : parts_of(input)) {
    decoder.input().append(message);
    decoder.end_message();
  }
  Batch batch(schema);
  decoder.flush(batch);
  check_layout(batch);
}

/// A column is type:flags:length:decimals:charset, and then any other type that it was described as.
void read_mysql_rows(std::string_view input) {
  mysql::RowLayout layout{.key = {0}};
  std::vector<mysql::ResultColumn> sent;
  for (const std::string_view column : split(take_line(input), ',')) {
    const std::vector<int64_t> numbers = numbers_in(column, 5);
    std::string name = "c";
    MYSQL_FIELD field{};
    field.name = name.data();
    field.name_length = name.size();
    field.type = static_cast<enum_field_types>(static_cast<uint8_t>(numbers[0]));
    field.flags = static_cast<uint16_t>(numbers[1]);
    field.length = static_cast<uint32_t>(numbers[2]);
    field.decimals = static_cast<uint8_t>(numbers[3]);
    field.charsetnr = static_cast<uint16_t>(numbers[4]);
    sent.push_back(mysql::column_of(field));
    layout.schema.push_back({name, parse_type(split(column, ':').back()).value_or(sent.back().type)});
  }
  Load load;
  mysql::RowDecoder decoder(layout, sent, load.findings);
  Batch batch(layout.schema);
  for (const Part& packet : parts_of(input)) decoder.append(packet, batch);
  decoder.flush();
  check_layout(batch);
}

/// The one column is type:scale. The library has taken the value from the wire, into a struct of its own.
void read_sqlserver_value(std::string_view input) {
  const std::vector<int64_t> numbers = numbers_in(take_line(input), 2);
  const int type = static_cast<uint8_t>(numbers[0]);
  alignas(Int128) char value[64] = {};
  input.copy(value, sizeof value);
  sqlserver::Cell cell;
  if (!sqlserver::dblib::decode_fixed(type, reinterpret_cast<const BYTE*>(value), cell))
    throw UnknownParser();
  const int scale = static_cast<uint8_t>(numbers[1]) % (Type::precision_max + 1);
  sqlserver::text_of({sqlserver::dblib::wire_of(type), scale}, cell);
}

/// The one column is type:size:digits:is_unsigned:is_wide.
void read_odbc_value(std::string_view input) {
  const std::vector<int64_t> numbers = numbers_in(take_line(input), 5);
  const odbc::Reading reading =
      odbc::standard_reading({.sql_type = static_cast<int16_t>(numbers[0]),
                              .size = static_cast<uint64_t>(numbers[1]),
                              .digits = static_cast<int16_t>(numbers[2]),
                              .is_unsigned = numbers[3] != 0},
                             numbers[4] != 0 ? odbc::Wire::wide : odbc::Wire::chars);
  odbc::Cells cells(reading.wire, input.size(), 1);
  std::fill_n(cells.slot(0), cells.stride, 0);
  cells.lengths[0] = static_cast<int64_t>(input.copy(cells.slot(0), cells.room));
  Batch batch(Schema{{"c", reading.type}});
  odbc::decode(cells, 1, batch.columns[0]);
  cells.text(0);
  check_layout(batch);
}

}  // namespace

void fuzz_wire(std::string_view input) {
  dispatch(input, {{"postgres", read_postgres_copy},
                   {"mysql", read_mysql_rows},
                   {"sqlserver", read_sqlserver_value},
                   {"odbc", read_odbc_value}});
}

}  // namespace inlet::fuzz
