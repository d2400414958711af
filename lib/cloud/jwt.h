#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace inlet {

struct JwtKey {
  /// An RSA key as PEM or PKCS #12.
  std::string content;
  std::string password = {};
  /// What errors call it.
  std::string name = {};
  /// The content also has a certificate, whose thumbprint the token is to carry.
  bool has_certificate = false;
  /// Left out if empty.
  std::string id = {};
};

/// A JSON Web AccessToken, signed with RS256, that holds `claims` and is valid from now for a few minutes.
std::string sign_jwt(Json claims, const JwtKey& key);

}  // namespace inlet
