#include "formats/typed/calendar.h"

#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "formats/typed/bytes.h"
#include "formats/typed/values.h"

namespace inlet::typed {
namespace {

/// 1582-10-15 and 1900-01-01.
constexpr int32_t first_gregorian_day = -141'427;
constexpr int64_t first_zoned_instant = -25'567 * micros_per_day;

Rebase take_mode(OptionReader& options, std::string_view name) {
  const std::string mode = options.take(name).value_or("CORRECTED");
  if (equals_ignoring_case(mode, "CORRECTED")) return Rebase::corrected;
  if (equals_ignoring_case(mode, "LEGACY")) return Rebase::legacy;
  if (equals_ignoring_case(mode, "EXCEPTION")) return Rebase::exception;
  throw wrong_option(name, mode, "give CORRECTED, LEGACY or EXCEPTION");
}

class RebasingReader : public BatchReader {
 public:
  RebasingReader(std::unique_ptr<BatchReader> reader, Schema schema, Calendar calendar, std::string file)
      : reader_(std::move(reader)),
        schema_(std::move(schema)),
        calendar_(std::move(calendar)),
        file_(std::move(file)) {}

  bool read(Batch& batch) override {
    if (!reader_->read(batch)) return false;
    for (size_t i = 0; i < schema_.size(); ++i) {
      try {
        rebase(schema_[i], batch.columns[i]);
      } catch (const Error& error) {
        rethrow_naming(file_, error.within(fmt::format("column {}", quote(schema_[i].name))));
      }
    }
    return true;
  }

 private:
  void rebase(const Field& field, Column& column) const {
    for (size_t i = 0; i < field.type.children.size(); ++i)
      rebase(field.type.children[i], column.children()[i]);
    const bool is_date = field.type.id == TypeId::date;
    const bool is_int96 = field.declared == int96_type;
    const Rebase mode = is_int96 ? calendar_.int96 : calendar_.times;
    if (mode == Rebase::corrected || (!is_date && field.type.id != TypeId::timestamp)) return;
    auto* days = column.data().as<int32_t>();
    auto* micros = column.data().as<int64_t>();
    for (size_t row = 0; row < column.size(); ++row) {
      const bool is_old = is_date ? days[row] < first_gregorian_day : micros[row] < first_zoned_instant;
      if (!is_old || column.is_null(row)) continue;
      if (mode == Rebase::exception) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("{} is so old that its calendar matters", text_of(column, row)),
                    fmt::format("set {} to LEGACY if Hive or Spark 2 wrote the file, or else to CORRECTED",
                                is_int96 ? "int96RebaseMode" : "datetimeRebaseMode"));
      }
      if (is_date) days[row] = rebased_days(days[row]);
      if (!is_date) micros[row] = rebased_instant(micros[row], writer_zone(calendar_.zone));
    }
  }

  std::unique_ptr<BatchReader> reader_;
  Schema schema_;
  Calendar calendar_;
  std::string file_;
};

}  // namespace

int32_t rebased_days(int32_t days) {
  if (days >= first_gregorian_day) return days;
  // With years that start in March, the calendars part by a day whenever a century begins that is not a
  // fourth one. A 29 February that ours lacks becomes 1 March.
  constexpr int64_t julian_march_of_year_0 = -719'470;
  const int64_t year = floor_div(4 * (days - julian_march_of_year_0) + 3, 1461);
  return static_cast<int32_t>(days + 2 - floor_div(year, 100) + floor_div(year, 400));
}

int64_t rebased_wall_clock(int64_t micros) {
  const auto days = static_cast<int32_t>(floor_div(micros, micros_per_day));
  return micros + (rebased_days(days) - days) * micros_per_day;
}

int64_t java_offset(const TimeZone& zone, int64_t instant) {
  return instant < first_zoned_instant ? zone.standard_offset() : zone.offset_at(instant);
}

int64_t rebased_instant(int64_t micros, const TimeZone& zone) {
  if (micros >= first_zoned_instant) return micros;
  if (micros < INT64_MIN + micros_per_day) refuse_value(TypeId::timestamp);
  return zone.instant_of(rebased_wall_clock(micros + zone.standard_offset()));
}

const TimeZone& writer_zone(std::string_view name) {
  if (const TimeZone* zone = TimeZone::find(name)) return *zone;
  throw Error(ErrorKind::unsupported, fmt::format("its writer's time zone {} is not known", quote(name)),
              "install or update the package tzdata");
}

Calendar::Calendar(OptionReader& options, bool has_int96) : times(take_mode(options, "datetimeRebaseMode")) {
  if (has_int96) int96 = take_mode(options, "int96RebaseMode");
}

Calendar Calendar::of_file(const Options& notes) const {
  Calendar calendar = *this;
  const auto version = notes.find("org.apache.spark.version");
  if (version == notes.end()) return calendar;
  const auto mode = [&](std::string_view first_corrected, const char* mark) {
    const bool is_older = version->second.find('.') == 1 && version->second < first_corrected;
    return is_older || notes.contains(mark) ? Rebase::legacy : Rebase::corrected;
  };
  calendar.times = mode("3.0", "org.apache.spark.legacyDateTime");
  calendar.int96 = mode("3.1", "org.apache.spark.legacyINT96");
  if (const auto name = notes.find("org.apache.spark.timeZone"); name != notes.end())
    calendar.zone = name->second;
  return calendar;
}

std::unique_ptr<BatchReader> Calendar::apply(std::unique_ptr<BatchReader> reader, const Schema& schema,
                                             const std::string& file) const {
  if (times == Rebase::corrected && int96 == Rebase::corrected) return reader;
  return std::make_unique<RebasingReader>(std::move(reader), schema, *this, file);
}

}  // namespace inlet::typed
