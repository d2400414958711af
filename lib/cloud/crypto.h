#pragma once

#include <string>
#include <string_view>

// Results are raw bytes; base/text.h has to_hex and to_base64.
namespace inlet {

std::string md5(std::string_view bytes);
std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace inlet
