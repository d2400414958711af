#include "base/mail.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/curl.h"
#include "base/http.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

bool is_control_byte(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

std::string this_host() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return is_mail_address(name) ? name : "localhost";
}

std::string with_valid_utf8(std::string_view text) {
  std::string valid;
  for (size_t good = 0; (good = valid_utf8_prefix(text)) < text.size(); text.remove_prefix(good + 1))
    valid.append(text.substr(0, good)).append("\xEF\xBF\xBD");
  return valid.append(text);
}

/// One line of text as a header's value, in RFC 2047's words unless it is short and plain.
std::string header_words(std::string_view given) {
  constexpr size_t plain_max = 68;
  constexpr size_t word_bytes_max = 39;
  std::string text = with_valid_utf8(given);
  std::ranges::replace_if(text, is_control_byte, ' ');
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  if (is_ascii && text.size() <= plain_max && text.find("=?") == std::string::npos) return text;
  std::vector<std::string> words;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t size = valid_utf8_prefix(rest.substr(0, word_bytes_max));
    words.push_back(fmt::format("=?UTF-8?B?{}?=", to_base64(rest.substr(0, size))));
    rest.remove_prefix(size);
  }
  return join(words, "\r\n ");
}

std::string base64_lines(std::string_view text) {
  constexpr size_t line_size = 76;
  const std::string encoded = to_base64(replace_all(with_valid_utf8(text), "\n", "\r\n"));
  std::string lines;
  for (size_t at = 0; at < encoded.size(); at += line_size) lines += encoded.substr(at, line_size) + "\r\n";
  return lines;
}

std::string mail_date() { return replace_all(format_http_date(now_micros()), "GMT", "+0000"); }

size_t give_message(char* out, size_t width, size_t count, void* data) {
  auto& unsent = *static_cast<std::string*>(data);
  const size_t size = unsent.copy(out, width * count);
  unsent.erase(0, size);
  return size;
}

size_t drop_reply(char* /*bytes*/, size_t width, size_t count, void* /*data*/) { return width * count; }

std::string smtp_hint(CURLcode code) {
  switch (code) {
    case CURLE_USE_SSL_FAILED: return "use smtps://, or add ?tls=none to send in the clear";
    case CURLE_PEER_FAILED_VERIFICATION:
      return "check the host's name; name a private certificate authority's file in CURL_CA_BUNDLE";
    case CURLE_LOGIN_DENIED: return "check the user and the password";
    default: return "check the server's URL and the addresses";
  }
}

}  // namespace

bool is_smtp(std::string_view location) {
  const std::string start = to_lower(location.substr(0, 8));
  return start.starts_with("smtp://") || start == "smtps://";
}

bool is_mail_address(std::string_view address) {
  constexpr size_t size_max = 254;
  return !address.empty() && address.size() <= size_max && is_utf8(address) &&
         std::ranges::none_of(address, is_control_byte) && std::ranges::count(address, '@') <= 1 &&
         address.find_first_of(" <>()[],;:\\\"") == std::string_view::npos && !address.starts_with('@') &&
         !address.ends_with('@');
}

Mailer::Mailer(const std::string& url, const CancelToken& cancel, long timeout_seconds)
    : cancel_(cancel), timeout_seconds_(timeout_seconds), curl_(std::make_unique<CurlSession>()) {
  const CurlUrl parts(url);
  if (!is_smtp(url) || parts.part(CURLUPART_HOST).empty() || parts.part(CURLUPART_PATH) != "/") {
    throw Error(ErrorKind::config, "the mail server's URL is malformed",
                "write it as smtp://USER:PASSWORD@HOST:587/?from=ADDRESS, with special characters as %XX");
  }
  server_ = parts.origin();
  const std::string user = percent_decode(parts.part(CURLUPART_USER));
  from_ = is_mail_address(user) && user.find('@') != std::string::npos ? user : "inlet@" + this_host();
  // The path is the name by which the client introduces itself.
  curl_->set(CURLOPT_URL, fmt::format("{}/{}", server_, percent_encode(this_host())).c_str());
  curl_->set(CURLOPT_PROTOCOLS_STR, "smtp,smtps");
  curl_->set(CURLOPT_PROXY, "");
  curl_->set(CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_ALL));
  // libcurl blocks for the last reply to a message, and for that to QUIT.
  curl_->set(CURLOPT_SERVER_RESPONSE_TIMEOUT, timeout_seconds);
  curl_->set(CURLOPT_TIMEOUT, 2 * timeout_seconds);
  curl_->set(CURLOPT_READFUNCTION, give_message);
  curl_->set(CURLOPT_READDATA, &unsent_);
  curl_->set(CURLOPT_WRITEFUNCTION, drop_reply);
  if (!user.empty()) {
    curl_->set(CURLOPT_USERNAME, user.c_str());
    curl_->set(CURLOPT_PASSWORD, percent_decode(parts.part(CURLUPART_PASSWORD)).c_str());
  }
  read_parameters(parts.part(CURLUPART_QUERY));
}

Mailer::~Mailer() = default;

void Mailer::read_parameters(std::string_view query) {
  for (const std::string_view parameter : split(query, '&')) {
    if (parameter == "tls=none" && server_.starts_with("smtp:")) {
      curl_->set(CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_NONE));
    } else if (parameter.starts_with("from=") && is_mail_address(percent_decode(parameter.substr(5)))) {
      from_ = percent_decode(parameter.substr(5));
    } else if (!parameter.empty()) {
      throw Error(ErrorKind::config, "the mail server's URL has a parameter that is unknown or wrong",
                  "it takes from=ADDRESS, and smtp:// takes tls=none");
    }
  }
}

void Mailer::perform() {
  const CURLcode code = curl_->perform(cancel_, static_cast<double>(timeout_seconds_));
  if (code == CURLE_OK) return;
  throw Error(code == CURLE_SEND_ERROR ? ErrorKind::destination : ErrorKind::connection,
              fmt::format("the mail server '{}': {}", server_, curl_->reason(code)), smtp_hint(code));
}

void Mailer::greet() {
  curl_->set(CURLOPT_UPLOAD, 0L);
  curl_->set(CURLOPT_MAIL_RCPT, static_cast<curl_slist*>(nullptr));
  curl_->set(CURLOPT_CUSTOMREQUEST, "NOOP");
  perform();
}

void Mailer::send(const std::string& to, std::string_view subject, std::string_view text) {
  if (!is_mail_address(to))
    throw Error(ErrorKind::destination, "that is no mail address", "write it as name@example.com");
  unsent_ = fmt::format(
      "Date: {}\r\nFrom: {}\r\nTo: {}\r\nMessage-ID: <{}@{}>\r\nSubject: {}\r\n"
      "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\n"
      "Content-Transfer-Encoding: base64\r\n\r\n{}",
      mail_date(), from_, to, random_uuid(), this_host(), header_words(subject), base64_lines(text));
  CurlList recipients;
  recipients.add("<" + to + ">");
  curl_->set(CURLOPT_MAIL_FROM, ("<" + from_ + ">").c_str());
  curl_->set(CURLOPT_MAIL_RCPT, recipients.get());
  curl_->set(CURLOPT_UPLOAD, 1L);
  perform();
}

}  // namespace inlet
