#include "connectors/sqlserver/dblib/handle.h"
#include "connectors/sqlserver/errors.h"

namespace inlet::sqlserver::dblib {
namespace {

thread_local Call* current_call = nullptr;

}  // namespace

Call::Call(const CancelToken& cancel) : cancel_(cancel) { current_call = this; }
Call::~Call() { current_call = nullptr; }

void Call::set_up() {
  dbinit();
  dbmsghandle(on_message);
  dberrhandle(on_error);
}

void Call::watch(DBPROCESS* process) {
  dbsetinterrupt(process, is_cancelled, [](void*) { return INT_CANCEL; });
}

int Call::on_message(DBPROCESS*, DBINT number, int, int severity, char* text, char*, char*, int) {
  constexpr int information_max = 10;
  Call* call = current_call;
  if (call != nullptr && number == ignored_duplicate) call->has_ignored_duplicates_ = true;
  if (call == nullptr || severity <= information_max || call->is_from_server_) return 0;
  call->number_ = number;
  call->message_ = text;
  call->is_from_server_ = true;
  return 0;
}

int Call::on_error(DBPROCESS*, int, int number, int system_number, char* text, char* system_text) {
  Call* call = current_call;
  if (call != nullptr && number == SYBEICONVI) {
    call->is_garbled_ = true;
  } else if (call != nullptr && call->number_ == 0 && number != SYBESMSG) {
    call->number_ = number;
    call->message_ = system_number > 0 && system_text != nullptr ? system_text : text;
  }
  return INT_CANCEL;
}

int Call::is_cancelled(void*) {
  return current_call != nullptr && current_call->cancel_.is_cancelled() ? TRUE : FALSE;
}

void Call::fail(ErrorKind side) const {
  cancel_.check();
  if (is_from_server_) throw server_error(number_, message_, side);
  if (number_ == SYBEICONVAVAIL) {
    throw Error(ErrorKind::data, "a text value ends in half of a surrogate pair",
                "correct the value, or cast its column to varbinary in a query");
  }
  if (number_ == SYBEBCNN)
    throw Error(side, "a column that takes no NULL was given one", "correct the row, or change the column");
  throw lost_connection(message_.empty() ? "the reply is malformed" : message_);
}

void Call::fail_login(const Address& address) const {
  if (is_from_server_) refuse_login(number_, message_);
  const std::string start = fmt::format("cannot connect to SQL Server at {}", address.server());
  // FreeTDS has this one number for all that goes wrong between the socket and the login.
  if (number_ == SYBEFCON && address.encrypts) {
    throw Error(ErrorKind::connection,
                start + (address.trusts_certificate
                             ? ": it offers no encryption"
                             : ": it offers no encryption, or its certificate is not trusted for this host"),
                "name the certificate's authority with ServerCertificate=FILE; or do without the check with "
                "TrustServerCertificate=true, or without encryption with Encrypt=false");
  }
  throw Error(ErrorKind::connection, fmt::format("{}: {}", start, message_),
              address.port == 0
                  ? "check the instance's name and that SQL Server Browser runs, or give the port"
                  : "check that the server is running, and the host and port")
      .as_retryable();
}

}  // namespace inlet::sqlserver::dblib
