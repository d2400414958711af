#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/cancel.h"

namespace inlet {

class CurlSession;

bool is_smtp(std::string_view location);
/// Whether it can stand for one mailbox in a command and in a header.
bool is_mail_address(std::string_view address);

/// A client of one SMTP server: smtp://[USER:PASSWORD@]HOST[:PORT][/?from=ADDRESS&tls=none], or smtps://. The
/// first demands STARTTLS unless `tls` is none. No error shows the password.
class Mailer {
 public:
  /// `cancel` outlives the mailer.
  Mailer(const std::string& url, const CancelToken& cancel, long timeout_seconds);
  Mailer(const Mailer&) = delete;
  Mailer& operator=(const Mailer&) = delete;
  ~Mailer();

  /// Logs in, and sends nothing.
  void greet();
  /// The subject and the text may hold any bytes. After a `destination` error, which concerns this recipient
  /// alone, the mailer can be used again.
  void send(const std::string& to, std::string_view subject, std::string_view text);

 private:
  void read_parameters(std::string_view query);
  void perform();

  const CancelToken& cancel_;
  long timeout_seconds_;
  std::string server_;
  std::string from_;
  std::string unsent_;
  std::unique_ptr<CurlSession> curl_;
};

}  // namespace inlet
