#include "connections/template.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "connections/attributes.h"
#include "connections/url.h"
#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet {
namespace {

/// `{name}`, from its first brace to just after its last.
struct Placeholder {
  size_t start;
  size_t end;
  std::string_view name;
};

bool is_made_of(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text,
                             [&](char c) { return is_letter(c) || is_digit(c) || marks.find(c) != npos; });
}

const Options::value_type* find_value(const Options& values, std::string_view name) {
  const auto found = std::ranges::find_if(
      values, [&](const auto& value) { return equals_ignoring_case(value.first, name); });
  return found == values.end() ? nullptr : &*found;
}

bool is_secret(std::string_view url, const Placeholder& place) {
  // A mark that nothing else in the URL has shows whether redaction hides this very place.
  const std::string marked = fmt::format("{}{{\2}}{}", url.substr(0, place.start), url.substr(place.end));
  return redact(marked).find('\2') == npos;
}

/// ODBC's braces also quote, and a password may hold any. No row ever chooses a driver, which is code.
bool is_literal(std::string_view url, const Placeholder& place, const Options& values) {
  const std::string_view before = url.substr(0, place.start);
  if (url.starts_with(odbc_prefix)) {
    const std::string_view attribute = before.substr(std::max(before.rfind(';') + 1, odbc_prefix.size()));
    if (equals_ignoring_case(trim(attribute.substr(0, attribute.find('='))), "driver")) return true;
  }
  const bool is_whole_password = before.ends_with(':') && url.substr(place.end).starts_with('@');
  return find_value(values, place.name) == nullptr && !is_whole_password && is_secret(url, place);
}

std::vector<Placeholder> find_placeholders(std::string_view url, const Options& values) {
  std::vector<Placeholder> found;
  if (is_ado_string(url)) return found;
  for (size_t open = url.find('{'); open != npos; open = url.find('{', open + 1)) {
    const size_t close = url.find('}', open);
    if (close == npos) break;
    const Placeholder place{open, close + 1, url.substr(open + 1, close - open - 1)};
    const bool opens_reference = open > 0 && url[open - 1] == '$';
    if (!opens_reference && !place.name.empty() && is_made_of(place.name, "_-") &&
        !is_literal(url, place, values))
      found.push_back(place);
  }
  return found;
}

/// The value is never shown, since it may be a secret.
Error unfit(const Placeholder& place, std::string_view reason) {
  return {ErrorKind::config,
          fmt::format("the value of {} in ConnectionSettings {}", quote(place.name), reason)};
}

Error misplaced(const Placeholder& place) {
  return {ErrorKind::config, fmt::format("the URL cannot have {{{}}} where it stands", place.name)};
}

size_t count_references(std::string_view text) { return text.size() - replace_all(text, "${", "$").size(); }

class Filler {
 public:
  Filler(std::string_view url, const Options& values)
      : url_(url), values_(values), places_(find_placeholders(url, values)), shape_(mask_references(url)) {
    for (const Placeholder& place : places_) {
      if (!is_in_reference(place))
        shape_.replace(place.start, place.end - place.start, place.end - place.start, 'x');
    }
  }

  std::string fill() const {
    std::string filled = url_.starts_with(odbc_prefix) ? fill_odbc() : fill_span(0, url_.size());
    if (count_references(filled) != count_references(url_))
      throw Error(ErrorKind::config, "a value in ConnectionSettings would make a ${...} reference");
    return filled;
  }

 private:
  bool is_in_reference(const Placeholder& place) const { return shape_[place.start] == masked_reference; }

  const std::string& value_of(const Placeholder& place) const {
    const auto* found = find_value(values_, place.name);
    if (found == nullptr || found->second.empty())
      throw Error(ErrorKind::config,
                  fmt::format("ConnectionSettings has no value for {}", quote(place.name)));
    if (std::ranges::any_of(found->second, [](unsigned char c) { return c < 0x20; }))
      throw unfit(place, "holds a control character");
    return found->second;
  }

  /// With `escapes_braces`, the span's own text is going between ODBC's braces.
  std::string fill_span(size_t start, size_t end, bool escapes_braces = false) const {
    std::string filled;
    auto place = std::ranges::lower_bound(places_, start, {}, &Placeholder::start);
    for (size_t at = start; at < end; ++at) {
      if (place != places_.end() && place->start == at) {
        filled += escaped(*place);
        at = (place++)->end - 1;
      } else {
        filled.append(escapes_braces && shape_[at] == '}' ? 2 : 1, url_[at]);
      }
    }
    return filled;
  }

  std::string escaped(const Placeholder& place) const {
    const std::string& value = value_of(place);
    if (is_in_reference(place)) return in_reference(place, value);
    if (url_.starts_with(odbc_prefix)) return escape_enclosed(value, '}');
    const size_t scheme_end = shape_.find("://");
    if (scheme_end == npos) return path_segment(value);
    if (place.start < scheme_end) throw misplaced(place);
    const size_t authority_end = std::min(shape_.find_first_of("/?", scheme_end + 3), shape_.size());
    if (place.start < authority_end && shape_.find('@', place.start) >= authority_end)
      return in_host(place, value, place.end == authority_end);
    // A store's path has no escapes.
    if (is_store(url_) && place.start > authority_end && place.start < without_settings(url_).size())
      return path_segment(value);
    const bool is_folder =
        place.start > authority_end && place.start < shape_.find('?') && !is_database(url_);
    return percent_encode(is_folder ? path_segment(value) : value);
  }

  std::string in_reference(const Placeholder& place, std::string value) const {
    const std::string_view before = url_.substr(0, place.start).substr(url_.rfind("${", place.start));
    if (before.find(':') == npos) throw misplaced(place);
    // Anybody may make a vault of any name that is free.
    if (before.starts_with("${keyvault:") && before.find('/') == npos) {
      throw Error(ErrorKind::config, fmt::format("{{{}}} cannot stand in a key vault's name", place.name),
                  "name the vault in the template, as in ${keyvault:corp/{SecretName}}");
    }
    if (!is_made_of(value, "_-.") || value.starts_with('.'))
      throw unfit(place, "names a secret, so it may hold only letters, digits, '_', '-' and inner dots");
    // A vault's names have hyphens, which a shell's variables cannot.
    if (before.starts_with("${env:"))
      std::ranges::replace_if(value, [](char c) { return c == '-' || c == '.'; }, '_');
    return value;
  }

  std::string in_host(const Placeholder& place, std::string value, bool may_have_port) const {
    // SQL Server's own form is HOST\INSTANCE,PORT.
    const bool is_sqlserver = to_lower(url_).starts_with("sqlserver:");
    if (is_sqlserver) std::ranges::replace(value, ',', ':');
    const size_t colon = may_have_port ? std::min(value.find(':'), value.size()) : value.size();
    const std::string_view port = std::string_view(value).substr(std::min(colon + 1, value.size()));
    if (colon == 0 || !is_made_of(value.substr(0, colon), is_sqlserver ? "_-.\\" : "_-.") ||
        !std::ranges::all_of(port, is_digit))
      throw unfit(place, "is not the name of a host");
    return value;
  }

  std::string fill_odbc() const {
    std::string filled;
    size_t done = 0;
    const auto copy_up_to = [&](size_t end) {
      for (const Placeholder& place : places_) {
        if (place.start >= done && place.start < end && !is_in_reference(place)) throw misplaced(place);
      }
      filled += fill_span(done, end);
    };
    for (const Attribute& attribute :
         parse_odbc_string(std::string_view(shape_).substr(odbc_prefix.size()))) {
      if (attribute.is_malformed) continue;
      const auto start = static_cast<size_t>(attribute.written.data() - shape_.data());
      const size_t end = start + attribute.written.size();
      const bool adds_braces =
          !attribute.is_enclosed() && std::ranges::any_of(places_, [&](const Placeholder& place) {
            return place.start >= start && place.start < end &&
                   quote_odbc_value(value_of(place)) != value_of(place);
          });
      copy_up_to(start);
      filled += adds_braces ? "{" + fill_span(start, end, true) + "}" : fill_span(start, end);
      done = end;
    }
    copy_up_to(url_.size());
    return filled;
  }

  std::string_view url_;
  const Options& values_;
  std::vector<Placeholder> places_;
  /// The URL with its references and placeholders masked, so that only its own punctuation counts.
  std::string shape_;
};

}  // namespace

Options values_for(std::string_view url, const Options& offered) {
  fill_template(url, offered);
  Options values;
  for (const Placeholder& place : find_placeholders(url, offered))
    values.insert(*find_value(offered, place.name));
  return values;
}

std::string fill_template(std::string_view url, const Options& values) { return Filler(url, values).fill(); }

bool fills_secret(std::string_view url, const Options& values) {
  return std::ranges::any_of(find_placeholders(url, values),
                             [&](const Placeholder& place) { return is_secret(url, place); });
}

bool is_template(std::string_view url) {
  return is_database(url) && !scheme_of(url).empty() && !url.starts_with(odbc_prefix) &&
         !find_placeholders(url, {}).empty();
}

}  // namespace inlet
