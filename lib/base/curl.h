#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>

#include "base/cancel.h"
#include "base/error.h"

// Owners of libcurl's handles, for HTTP and for mail. Only .cpp files include this.
namespace inlet {

class CurlList {
 public:
  void add(const std::string& text);
  curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> list_{nullptr, curl_slist_free_all};
};

/// One transfer at a time, and the connections that are left open. Certificates are checked, against the
/// authorities that the environment names for curl.
class CurlSession {
 public:
  CurlSession();
  CurlSession(const CurlSession&) = delete;
  CurlSession& operator=(const CurlSession&) = delete;
  ~CurlSession();

  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(easy_.get(), option, value); code != CURLE_OK)
      throw Error(ErrorKind::internal,
                  fmt::format("libcurl refuses a setting: {}", curl_easy_strerror(code)));
  }

  /// Times out when nothing has moved for `stall_seconds`. After an exception the session can only be
  /// destroyed.
  CURLcode perform(const CancelToken& cancel, double stall_seconds);
  /// Why the last transfer ended with `code`.
  std::string reason(CURLcode code) const;
  /// Where the last response redirects to, or "".
  std::string redirect_url() const;

 private:
  curl_off_t bytes_moved() const;

  char detail_[CURL_ERROR_SIZE] = {};
  /// A multi handle lets a wait be cancelled.
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{nullptr, curl_easy_cleanup};
};

/// A URL as libcurl understands it.
class CurlUrl {
 public:
  explicit CurlUrl(const std::string& url);

  /// As it is written; "" if it is absent or the URL is malformed.
  std::string part(CURLUPart which, unsigned flags = 0) const;
  /// Scheme, host and port.
  std::string origin() const;

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
};

}  // namespace inlet
