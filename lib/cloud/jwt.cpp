#include "cloud/jwt.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <memory>

#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

constexpr int64_t assertion_seconds = 600;

template <auto release>
struct OpensslRelease {
  void operator()(auto* object) const { release(object); }
};

template <class T, auto release>
using OpensslPointer = std::unique_ptr<T, OpensslRelease<release>>;

struct KeyPair {
  OpensslPointer<EVP_PKEY, EVP_PKEY_free> key;
  OpensslPointer<X509, X509_free> certificate;
};

std::string to_base64url(std::string_view bytes) {
  return replace_all(replace_all(replace_all(to_base64(bytes), "+", "-"), "/", "_"), "=", "");
}

KeyPair read_key_pair(const JwtKey& source) {
  const auto input = [&] {
    return OpensslPointer<BIO, BIO_free>(
        BIO_new_mem_buf(source.content.data(), static_cast<int>(source.content.size())));
  };
  // Given a password, even an empty one, OpenSSL does not ask the terminal.
  std::string password = source.password;
  KeyPair pair;
  if (const OpensslPointer<PKCS12, PKCS12_free> bag(d2i_PKCS12_bio(input().get(), nullptr)); bag) {
    EVP_PKEY* key = nullptr;
    X509* certificate = nullptr;
    PKCS12_parse(bag.get(), password.c_str(), &key, &certificate, nullptr);
    pair.key.reset(key);
    pair.certificate.reset(certificate);
  } else {
    pair.key.reset(PEM_read_bio_PrivateKey(input().get(), nullptr, nullptr, password.data()));
    // A chain may have the key's own certificate anywhere.
    for (const auto rest = input(); pair.key;) {
      pair.certificate.reset(PEM_read_bio_X509(rest.get(), nullptr, nullptr, password.data()));
      if (!pair.certificate || X509_check_private_key(pair.certificate.get(), pair.key.get()) == 1) break;
    }
  }
  // This thread's next TLS call would take them for its own.
  ERR_clear_error();
  if (!pair.key || EVP_PKEY_is_a(pair.key.get(), "RSA") != 1) {
    throw Error(ErrorKind::config, fmt::format("{} holds no RSA private key that can be read", source.name),
                "give it as PEM or PKCS #12, and its password if it has one");
  }
  if (source.has_certificate && !pair.certificate) {
    throw Error(ErrorKind::config, fmt::format("{} holds no certificate of its key", source.name),
                "put the certificate and the private key in one file");
  }
  return pair;
}

std::string thumbprint_of(const X509& certificate) {
  unsigned char hash[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  X509_digest(&certificate, EVP_sha1(), hash, &size);
  return {hash, hash + size};
}

std::string sign_rs256(EVP_PKEY& key, std::string_view text) {
  const OpensslPointer<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string signature(EVP_PKEY_get_size(&key), '\0');
  size_t size = signature.size();
  if (!context || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, &key) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    ERR_clear_error();
    throw Error(ErrorKind::config, "OpenSSL cannot sign with the private key",
                "use one of 2048 bits or more");
  }
  signature.resize(size);
  return signature;
}

}  // namespace

std::string sign_jwt(Json claims, const JwtKey& key) {
  const KeyPair pair = read_key_pair(key);
  Json header = Json::object({{"alg", "RS256"}, {"typ", "JWT"}});
  if (key.has_certificate) header.set("x5t", to_base64url(thumbprint_of(*pair.certificate)));
  if (!key.id.empty()) header.set("kid", key.id);
  const int64_t now = now_micros() / micros_per_second;
  claims.set("iat", now);
  claims.set("exp", now + assertion_seconds);
  std::string token = to_base64url(header.dump()) + "." + to_base64url(claims.dump());
  token += "." + to_base64url(sign_rs256(*pair.key, token));
  remember_secret(token);
  return token;
}

}  // namespace inlet
