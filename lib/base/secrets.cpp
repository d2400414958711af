#include "base/secrets.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/text.h"

namespace inlet {
namespace {

constexpr size_t secret_bytes_min = 12;
/// A run of months renews tokens without end. The first secrets stay, and so do the latest.
constexpr size_t secrets_max = 4096;

struct KnownSecrets {
  std::mutex mutex;
  /// The most recently remembered is last.
  std::vector<std::string> texts;
};

KnownSecrets& known_secrets() {
  // Never destroyed: abandoned threads may make errors during the exit.
  static auto* const known = new KnownSecrets;
  return *known;
}

}  // namespace

void remember_secret(std::string_view secret) {
  if (secret.size() < secret_bytes_min) return;
  KnownSecrets& known = known_secrets();
  const std::scoped_lock lock(known.mutex);
  for (std::string form : {std::string(secret), percent_encode(secret)}) {
    std::erase(known.texts, form);
    if (known.texts.size() == secrets_max) known.texts.erase(known.texts.begin() + secrets_max / 2);
    known.texts.push_back(std::move(form));
  }
}

std::string hide_secrets(std::string text) {
  KnownSecrets& known = known_secrets();
  const std::scoped_lock lock(known.mutex);
  std::vector<std::string_view> found;
  for (const std::string& secret : known.texts) {
    if (text.find(secret) != npos) found.emplace_back(secret);
  }
  // One may be part of another.
  std::ranges::sort(found, std::ranges::greater(), &std::string_view::size);
  for (const std::string_view secret : found) text = replace_all(text, secret, "***");
  return text;
}

}  // namespace inlet
