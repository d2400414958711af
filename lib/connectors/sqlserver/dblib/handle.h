#pragma once

#include <sybdb.h>

#include <memory>
#include <string>

#include "base/cancel.h"
#include "base/error.h"
#include "connectors/sqlserver/address.h"

namespace inlet::sqlserver::dblib {

using Handle = std::unique_ptr<DBPROCESS, void (*)(DBPROCESS*)>;

/// db-lib reports to handlers that the whole process shares. While a Call lives, they report to it what its
/// thread's calls meet, and end their waits once its token is cancelled.
class Call {
 public:
  explicit Call(const CancelToken& cancel);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Installs the handlers, before any other use of the library.
  static void set_up();
  /// Has a session's waits look at the token, which they do each second.
  static void watch(DBPROCESS* process);

  /// Throws if an error was reported, or else if the call's result was not good.
  void check(bool is_good, ErrorKind side) const {
    if (!is_good || number_ != 0) [[unlikely]] {
      fail(side);
    }
  }
  /// The same for a login that failed.
  [[noreturn]] void fail_login(const Address& address) const;
  /// Whether a character could not be converted.
  bool is_garbled() const { return is_garbled_; }
  bool has_ignored_duplicates() const { return has_ignored_duplicates_; }

 private:
  [[noreturn]] void fail(ErrorKind side) const;

  static int on_message(DBPROCESS*, DBINT number, int, int severity, char* text, char*, char*, int);
  static int on_error(DBPROCESS*, int, int number, int system_number, char* text, char* system_text);
  static int is_cancelled(void*);

  const CancelToken& cancel_;
  /// The first error.
  int number_ = 0;
  std::string message_;
  bool is_from_server_ = false;
  bool is_garbled_ = false;
  bool has_ignored_duplicates_ = false;
};

/// Whatever FreeTDS's files and variables say, the session is as the address has it.
Handle log_in(const Address& address, const CancelToken& cancel);

}  // namespace inlet::sqlserver::dblib
