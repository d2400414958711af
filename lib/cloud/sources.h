#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "cloud/token.h"

// Where the clouds' credentials come from: files, programs, issuers of tokens, and the machine itself.
namespace inlet {

/// None if it is not set, or empty.
std::optional<std::string> variable(const char* name);
/// A path under the home folder. Empty if there is none.
std::string in_home(std::string_view path);
/// A file that the user may have. None if it is not there, or not this user's to read.
std::optional<std::string> read_usual_file(const std::string& path);
/// A file that the user named, as it is.
std::string read_named_file(const std::string& path);
/// A token that something else keeps fresh in a file.
std::string read_token_file(const std::string& path);

/// An object. Errors name `what`, and show nothing of the text.
Json parse_secret_json(std::string_view text, std::string_view what);
std::string required_text(const Json& object, std::string_view key, std::string_view what);

/// Throws unless it has only letters, digits and `marks`, and so cannot lead a URL astray.
void check_plain_name(std::string_view name, std::string_view marks, std::string_view what);

struct ProgramResult {
  std::string output;
  /// Empty after a success. Otherwise why not, with the first line of its complaint.
  std::string failure;
};

/// Looks for the program in PATH, and gives it a minute.
ProgramResult run_program(std::vector<std::string> words, const CancelToken& cancel);

/// With less patience than data gets, since a whole run waits for these.
ServiceClient sign_in_client(std::shared_ptr<Signer> signer);
ServiceResponse post_form(const std::string& url, const Form& form, std::shared_ptr<Signer> signer,
                          const CancelToken& cancel);
Error sign_in_error(std::string_view action, const ServiceResponse& response);

/// A look for one cloud's credentials, place by place, which can say what it tried.
class CredentialSearch {
 public:
  explicit CredentialSearch(const CancelToken& cancel) : cancel_(cancel) {}

  const CancelToken& cancel() const { return cancel_; }
  void note(std::string_view place, std::string_view outcome);
  /// Asks a service that only a cloud's own machines have, and is quick to give up on its absence. Gives a
  /// success, or notes why not.
  std::optional<ServiceResponse> ask_machine(std::string_view place, const ServiceRequest& request);
  Error nothing_found(std::string_view cloud, std::string hint) const;

 private:
  const CancelToken& cancel_;
  std::string tried_;
  bool may_pass_ = false;
};

}  // namespace inlet
