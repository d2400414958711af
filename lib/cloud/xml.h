#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

// Only .cpp files include this.
namespace inlet {

/// Keeps text that is only white space, which may be an object's name. Throws a retryable error that names
/// `what` if the text is not XML.
pugi::xml_document parse_xml(std::string_view text, std::string_view what);

/// For an element's text or an attribute's value.
std::string escape_xml(std::string_view text);
/// <name>text</name>, with the text escaped.
std::string xml_element(std::string_view name, std::string_view text);

}  // namespace inlet
