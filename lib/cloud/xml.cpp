#include "cloud/xml.h"

#include "base/error.h"

namespace inlet {

pugi::xml_document parse_xml(std::string_view text, std::string_view what) {
  pugi::xml_document document;
  const unsigned flags = pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata_single;
  if (const pugi::xml_parse_result result = document.load_buffer(text.data(), text.size(), flags); !result) {
    throw Error(ErrorKind::connection, fmt::format("{} is not XML: {}", what, result.description()),
                "check the endpoint, and any proxy on the way")
        .as_retryable();
  }
  return document;
}

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      // A parser would change these.
      case '\r': escaped += "&#13;"; break;
      case '\n': escaped += "&#10;"; break;
      case '\t': escaped += "&#9;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string xml_element(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, escape_xml(text));
}

}  // namespace inlet
