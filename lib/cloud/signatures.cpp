#include "cloud/signatures.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/time.h"
#include "cloud/crypto.h"

namespace inlet {
namespace {

using Fields = std::vector<std::pair<std::string, std::string>>;

/// A request as its server will see it.
struct RequestParts {
  explicit RequestParts(const HttpRequest& request) {
    const std::string_view url = request.url;
    const size_t host_start = url.find("://") + 3;
    const size_t query_start = std::min(url.find('?'), url.size());
    const size_t path_start = std::min(url.find('/', host_start), query_start);
    is_secure = equals_ignoring_case(url.substr(0, host_start), "https://");
    host = url.substr(host_start, path_start - host_start);
    if (host.ends_with(is_secure ? ":443" : ":80")) host.erase(host.rfind(':'));
    path = path_start == query_start ? "/" : url.substr(path_start, query_start - path_start);
    for (const std::string_view parameter : split(url.substr(std::min(query_start + 1, url.size())), '&')) {
      const size_t equals = std::min(parameter.find('='), parameter.size());
      if (parameter.empty()) continue;
      query.emplace_back(percent_decode(parameter.substr(0, equals)),
                         percent_decode(parameter.substr(std::min(equals + 1, parameter.size()))));
    }
    for (const std::string_view header : request.headers) {
      const size_t colon = header.find(':');
      const std::string_view value = trim(header.substr(colon + 1));
      // libcurl does not send an empty one.
      if (value.empty()) continue;
      std::string& values = headers[to_lower(header.substr(0, colon))];
      values.append(values.empty() ? "" : ",").append(value);
    }
  }

  bool is_secure;
  std::string host;
  std::string path;
  /// Decoded.
  Fields query;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
};

void add_signed_header(HttpRequest& request, RequestParts& parts, const std::string& name,
                       const std::string& value) {
  if (parts.headers.emplace(name, value).second)
    request.credentials.push_back(fmt::format("{}: {}", name, value));
}

/// 20260301T100000Z.
std::string compact_instant(int64_t micros) {
  std::string text = format_instant(micros - micros % micros_per_second).substr(0, 19);
  std::erase_if(text, [](char c) { return c == '-' || c == ':'; });
  return text + "Z";
}

std::string v4_query(Fields query) {
  for (auto& [name, value] : query) {
    name = percent_encode(name);
    value = percent_encode(value);
  }
  std::ranges::sort(query);
  std::string text;
  for (const auto& [name, value] : query)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

std::string with_single_spaces(std::string text) {
  const auto rest = std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; });
  text.erase(rest.begin(), rest.end());
  return text;
}

/// Azure sorts as an English dictionary does: hyphens do not count, and '_' comes before digits.
std::string dictionary_key(std::string name) {
  std::erase(name, '-');
  std::ranges::replace(name, '_', ' ');
  return name;
}

}  // namespace

void sign_v4(HttpRequest& request, const AccessKey& key, const SigningScope& scope, int64_t now) {
  const std::string family = scope.is_google ? "GOOG4" : "AWS4";
  const std::string prefix = scope.is_google ? "x-goog-" : "x-amz-";
  const bool is_store = scope.is_google || scope.service == "s3";
  const std::string instant = compact_instant(now);

  RequestParts parts(request);
  const auto given = parts.headers.find(prefix + "content-sha256");
  const std::string payload = given != parts.headers.end() ? given->second
                              : is_store && parts.is_secure && !request.body.empty()
                                  ? "UNSIGNED-PAYLOAD"
                                  : to_hex(sha256(request.body));
  parts.headers.emplace("host", parts.host);
  add_signed_header(request, parts, prefix + "date", instant);
  if (is_store) add_signed_header(request, parts, prefix + "content-sha256", payload);
  if (!key.session_token.empty())
    add_signed_header(request, parts, prefix + "security-token", key.session_token);

  std::string headers;
  std::vector<std::string> names;
  for (const auto& [name, value] : parts.headers) {
    headers += fmt::format("{}:{}\n", name, with_single_spaces(value));
    names.push_back(name);
  }
  // Only the stores do not escape a path twice.
  const std::string canonical = join({request.method, is_store ? parts.path : percent_encode(parts.path, "/"),
                                      v4_query(parts.query), headers, join(names, ";"), payload},
                                     "\n");
  const std::vector<std::string> steps = {instant.substr(0, 8), scope.region, scope.service,
                                          to_lower(family) + "_request"};
  std::string signing_key = family + key.secret;
  for (const std::string& step : steps) signing_key = hmac_sha256(signing_key, step);
  const std::string algorithm = family + "-HMAC-SHA256";
  const std::string text = join({algorithm, instant, join(steps, "/"), to_hex(sha256(canonical))}, "\n");
  request.credentials.push_back(
      fmt::format("Authorization: {} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm, key.id,
                  join(steps, "/"), join(names, ";"), to_hex(hmac_sha256(signing_key, text))));
}

void sign_shared_key(HttpRequest& request, std::string_view account, std::string_view key, int64_t now) {
  RequestParts parts(request);
  add_signed_header(request, parts, "x-ms-date", format_http_date(now));
  parts.headers["content-length"] = request.body.empty() ? "" : std::to_string(request.body.size());

  std::string text = request.method + "\n";
  for (const char* name :
       {"content-encoding", "content-language", "content-length", "content-md5", "content-type", "date",
        "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"})
    text += parts.headers[name] + "\n";
  Fields headers(parts.headers.lower_bound("x-ms-"), parts.headers.lower_bound("x-ms."));
  std::ranges::stable_sort(headers, {}, [](const auto& header) { return dictionary_key(header.first); });
  for (const auto& [name, value] : headers) text += fmt::format("{}:{}\n", name, value);

  text += fmt::format("/{}{}", account, parts.path);
  for (auto& parameter : parts.query) parameter.first = to_lower(parameter.first);
  std::ranges::sort(parts.query);
  std::string_view last_name;
  for (const auto& [name, value] : parts.query)
    text += std::exchange(last_name, name) == name ? "," + value : fmt::format("\n{}:{}", name, value);
  request.credentials.push_back(
      fmt::format("Authorization: SharedKey {}:{}", account, to_base64(hmac_sha256(key, text))));
}

}  // namespace inlet
