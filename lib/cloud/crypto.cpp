#include "cloud/crypto.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/error.h"

namespace inlet {
namespace {

Error missing_algorithm(std::string_view name) {
  return {ErrorKind::unsupported, fmt::format("this system's OpenSSL does not offer {}", name),
          "check its configuration"};
}

std::string hash_with(const char* algorithm, std::string_view bytes) {
  unsigned char hash[EVP_MAX_MD_SIZE];
  size_t size = 0;
  if (EVP_Q_digest(nullptr, algorithm, nullptr, bytes.data(), bytes.size(), hash, &size) != 1)
    throw missing_algorithm(algorithm);
  return {hash, hash + size};
}

}  // namespace

std::string md5(std::string_view bytes) { return hash_with("MD5", bytes); }

std::string sha256(std::string_view bytes) { return hash_with("SHA256", bytes); }

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  unsigned char hash[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (HMAC(EVP_sha256(), key.empty() ? "" : key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash, &size) == nullptr)
    throw missing_algorithm("HMAC-SHA256");
  return {hash, hash + size};
}

}  // namespace inlet
