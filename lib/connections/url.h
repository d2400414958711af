#pragma once

#include <optional>
#include <string>
#include <string_view>

// The text of locations: secrets in them, references to secrets, and names that become parts of them.
namespace inlet {

/// The location with each literal password, and each value in a web address's query, replaced by `***`.
/// References stay.
std::string redact(std::string_view location);
bool has_literal_secret(std::string_view location);

constexpr char masked_reference = '\1';
/// The same length, with the bytes of references masked so that their punctuation does not count.
std::string mask_references(std::string_view location);

/// Replaces `${env:VAR}` and `${file:PATH}` by their values, escaped where they stand for a URL's user,
/// password or parameter, or for a value in an ODBC connection string. Only for text that the user wrote.
std::string expand_references(std::string_view location);

/// A name as one folder of a location, with ~XX for whatever would let it mean something else. Not %XX,
/// which some Delta readers decode in a table's path.
std::string path_segment(std::string_view name);

/// Whether the location names a database, rather than files.
bool is_database(std::string_view location);

/// Starts the connection of a webhook, all of whose URL but the host is a secret.
constexpr std::string_view webhook_prefix = "webhook:";

/// The database that a location names, or none if it leaves that open. Empty if it has one whose name it does
/// not show, as a file or a DSN does.
std::optional<std::string> database_of(std::string_view location);

/// The URL with this database, unless it names one already.
std::string with_database(std::string_view url, std::string_view database);

}  // namespace inlet
