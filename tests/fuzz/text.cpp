// The small languages of options, locations and definitions.
#include "base/text.h"
#include "base/glob.h"
#include "base/http.h"
#include "base/http_url.h"
#include "base/time_zone.h"
#include "base/yaml.h"
#include "cloud/aws_profiles.h"
#include "columns/ddl.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "connections/attributes.h"
#include "connections/template.h"
#include "connections/url.h"
#include "connectors/files/dates.h"
#include "connectors/mysql/address.h"
#include "connectors/sqlserver/address.h"
#include "connectors/sqlserver/text.h"
#include "definitions/autoloader/compile.h"
#include "definitions/copyjob/item.h"
#include "definitions/job.h"
#include "definitions/pipeline/spec.h"
#include "definitions/pipeline/substitution.h"
#include "definitions/schedule/timing.h"
#include "definitions/syntax.h"
#include "engine/trigger.h"
#include "formats/records/time_pattern.h"
#include "queues/events.h"
#include "storage/stores/location.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

/// A path, and then the pattern.
void match_glob(std::string_view input) {
  const Part path(take_line(input));
  glob_match(input, path);
  glob_match(input, path, {.star_crosses_folders = true, .is_prefix = true, .text_is_cut = true});
}

/// A zone, and then the expression.
void follow_cron(std::string_view input) {
  constexpr int64_t start = 20'000 * micros_per_day;
  const std::string_view zone = take_line(input);
  const std::optional<int64_t> next = schedule::next_time({schedule::cron_timing(input, zone)}, start);
  require(!next || *next > start, "the next time is past");
}

/// A type, and then a value, which must read back from its own text.
void read_value(std::string_view input) {
  Column column(parse_columns_ddl(fmt::format("c {}", take_line(input)))[0].type);
  if (append_parsed(column, input) == Fit::none) throw Error(ErrorKind::data, "the value does not fit");
  if (column.type().id == TypeId::binary) return;
  const std::string text = text_of(column, 0);
  // An offset may move a time out of the years that can be read.
  const bool is_far = column.type().is_timestamp() && (text[0] == '+' || text[0] == '-');
  require(is_far || (append_parsed(column, text) == Fit::exact && text_of(column, 1) == text),
          "a value does not read back");
}

void read_time(std::string_view input) {
  parse_trigger(input);
  parse_http_date(std::string(input));
  sqlserver::parse_ticks(input);
  sqlserver::parse_clock(input);
  files::fill_dates(input, 0);
  if (const TimeZone* zone = TimeZone::find(input)) zone->instant_of(0);
}

/// A time, and then the pattern.
void match_time_pattern(std::string_view input) {
  const Part text(take_line(input));
  std::string iso;
  if (!TimePattern("format", input).to_iso(text, iso)) throw Error(ErrorKind::data, "it does not match");
}

/// References are never expanded, since they name files.
void read_location(std::string_view input) {
  redact(input);
  has_literal_secret(input);
  with_database(input, "d");
  if (is_template(input)) fill_template(input, {{"ServerName", "a"}, {"UserName", "b;c@}"}});
  if (is_http(input)) join_url(bare_url(input), lasting_query(input));
  if (is_store(input)) StoreLocation(input).canonical_bucket();
  if (input.starts_with(odbc_prefix)) {
    for (const Attribute& attribute : parse_odbc_string(input.substr(odbc_prefix.size()))) attribute.value();
  }
  if (input.starts_with(ado_prefix)) sqlserver::parse_address({std::string(input)});
  if (input.starts_with("mysql:")) mysql::parse_address(std::string(input));
}

void read_event(std::string_view input) {
  if (!queues::parse_events({.body = std::string(input)})) throw Error(ErrorKind::data, "it is no event");
}

void read_json(std::string_view input) {
  const MendedJson mended = mend_json(as_utf8(std::string(input), "text"));
  const Json json = Json::parse(mended.text);
  require(Json::parse(json.dump()) == json, "a document does not read back");
}

void read_pipeline(std::string_view input) {
  const Json document = pipeline::parse_document(std::string(input), "spec");
  pipeline::Substitution substitution(document);
  Json spec = substitution.apply(document, "spec");
  substitution.finish();
  spec.erase("variables");
  pipeline::read_spec(pipeline::spec_in(spec), "spec");
}

void read_job(std::string_view input) {
  for (const Task& task : parse_job({"stdin", as_utf8(std::string(input), "stdin")}, "stdin").tasks)
    to_json(task);
}

}  // namespace

void fuzz_text(std::string_view input) {
  dispatch(input, {{"glob", match_glob},
                   {"cron", follow_cron},
                   {"columns", [](std::string_view text) { parse_columns_ddl(text); }},
                   {"hints", [](std::string_view text) { parse_schema_hints(text); }},
                   {"value", read_value},
                   {"time", read_time},
                   {"pattern", match_time_pattern},
                   {"location", read_location},
                   {"profiles", [](std::string_view text) { AwsProfiles(text, text).named("default"); }},
                   {"event", read_event},
                   {"json", read_json},
                   {"yaml", [](std::string_view text) { parse_yaml(text, "text"); }},
                   {"options",
                    [](std::string_view text) { autoloader::parse_options_file(std::string(text), "text"); }},
                   {"pipeline", read_pipeline},
                   {"job", read_job}});
}

}  // namespace inlet::fuzz
