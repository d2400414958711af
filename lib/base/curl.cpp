#include "base/curl.h"

#include <new>

#include "base/environment.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

void start_libcurl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK)
    throw Error(ErrorKind::internal, fmt::format("cannot start libcurl: {}", curl_easy_strerror(started)));
}

void check_multi(CURLMcode code) {
  if (code != CURLM_OK)
    throw Error(ErrorKind::internal, fmt::format("libcurl failed: {}", curl_multi_strerror(code)));
}

}  // namespace

void CurlList::add(const std::string& text) {
  curl_slist* list = curl_slist_append(list_.get(), text.c_str());
  if (list == nullptr) throw std::bad_alloc();
  if (!list_) list_.reset(list);
}

CurlSession::CurlSession() {
  start_libcurl();
  multi_.reset(curl_multi_init());
  easy_.reset(curl_easy_init());
  if (!multi_ || !easy_) throw std::bad_alloc();
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_ERRORBUFFER, detail_);
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const char* file = filled_variable(name)) set(CURLOPT_CAINFO, file);
  }
  if (const char* folder = filled_variable("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder);
}

CurlSession::~CurlSession() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

curl_off_t CurlSession::bytes_moved() const {
  curl_off_t sent = 0;
  curl_off_t received = 0;
  long headers = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_UPLOAD_T, &sent);
  curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_DOWNLOAD_T, &received);
  curl_easy_getinfo(easy_.get(), CURLINFO_HEADER_SIZE, &headers);
  return sent + received + headers;
}

CURLcode CurlSession::perform(const CancelToken& cancel, double stall_seconds) {
  detail_[0] = '\0';
  check_multi(curl_multi_add_handle(multi_.get(), easy_.get()));
  curl_off_t moved = 0;
  double moved_at = steady_seconds();
  for (int running = 0; check_multi(curl_multi_perform(multi_.get(), &running)), running > 0;) {
    cancel.check();
    if (const curl_off_t bytes = bytes_moved(); bytes != moved) {
      moved = bytes;
      moved_at = steady_seconds();
    } else if (steady_seconds() - moved_at > stall_seconds) {
      check_multi(curl_multi_remove_handle(multi_.get(), easy_.get()));
      const std::string reason = fmt::format("nothing arrived for {} seconds", stall_seconds);
      detail_[reason.copy(detail_, sizeof detail_ - 1)] = '\0';
      return CURLE_OPERATION_TIMEDOUT;
    }
    check_multi(curl_multi_poll(multi_.get(), nullptr, 0, CancelToken::poll_ms, nullptr));
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi_.get(), &queued);
  INLET_CHECK(done != nullptr);
  const CURLcode result = done->data.result;
  check_multi(curl_multi_remove_handle(multi_.get(), easy_.get()));
  return result;
}

std::string CurlSession::reason(CURLcode code) const {
  return detail_[0] == '\0' ? curl_easy_strerror(code) : detail_;
}

std::string CurlSession::redirect_url() const {
  const char* url = nullptr;
  curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &url);
  return url != nullptr ? url : "";
}

CurlUrl::CurlUrl(const std::string& url) {
  if (!url_) throw std::bad_alloc();
  if (curl_url_set(url_.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) url_.reset(curl_url());
}

std::string CurlUrl::part(CURLUPart which, unsigned flags) const {
  char* text = nullptr;
  curl_url_get(url_.get(), which, &text, flags);
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text != nullptr ? text : "";
}

std::string CurlUrl::origin() const {
  return to_lower(fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST),
                              part(CURLUPART_PORT, CURLU_DEFAULT_PORT)));
}

}  // namespace inlet
