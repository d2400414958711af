#include "base/http_url.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace inlet {
namespace {

/// Those of S3, Google Cloud Storage, CloudFront and Azure's shared access signatures.
bool is_signing_parameter(const std::string& name) {
  constexpr std::string_view names[] = {
      "expires", "policy", "googleaccessid", "se",  "ses", "si",  "sip", "ske", "skoid",
      "sks",     "skt",    "sktid",          "skv", "sp",  "spr", "sr",  "srt", "ss",
      "st",      "sv"};
  return name.starts_with("x-amz-") || name.starts_with("x-goog-") || std::ranges::count(names, name) > 0;
}

}  // namespace

bool is_http(std::string_view location) {
  const std::string start = to_lower(location.substr(0, 8));
  return start.starts_with("http://") || start == "https://";
}

std::string bare_url(std::string_view url) {
  const size_t host = url.find("://") + 3;
  std::string_view rest = url.substr(host);
  // A password that was not escaped may hold '?' or '#'.
  if (const size_t at = rest.substr(0, rest.find('/')).rfind('@'); at != npos) rest.remove_prefix(at + 1);
  return to_lower(url.substr(0, host)).append(rest.substr(0, rest.find_first_of("?#")));
}

std::string join_url(std::string_view url, std::string_view path) {
  if (path.starts_with('/')) path.remove_prefix(1);
  if (path.empty()) return std::string(url);
  const std::string_view base = url.substr(0, url.find_first_of("?#"));
  std::string joined = std::string(base).append(base.ends_with('/') ? "" : "/").append(path);
  std::string rest(url.substr(base.size()));
  if (rest.starts_with('?') && path.find('?') != npos) rest[0] = '&';
  return joined + rest;
}

bool is_secret_parameter(std::string_view name) {
  constexpr std::string_view parts[] = {"signature", "token", "key", "secret", "password", "credential"};
  constexpr std::string_view names[] = {"sig", "pwd", "pass", "auth", "authorization", "code", "jwt"};
  const std::string lower = to_lower(name);
  return std::ranges::count(names, lower) > 0 ||
         std::ranges::any_of(parts, [&](std::string_view part) { return lower.find(part) != npos; });
}

std::string lasting_query(std::string_view url) {
  url = url.substr(0, url.find('#'));
  if (url.find('?') == npos) return {};
  std::vector<std::string> kept;
  for (const std::string_view parameter : split(url.substr(url.find('?') + 1), '&')) {
    const std::string name = to_lower(parameter.substr(0, parameter.find('=')));
    if (!is_secret_parameter(name) && !is_signing_parameter(name)) kept.emplace_back(parameter);
  }
  std::ranges::sort(kept);
  return join(kept, "&");
}

}  // namespace inlet
