#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/json.h"

namespace inlet {

/// Where something stands in a definition.
struct Place {
  std::string file;
  /// If not empty, the encoded part of the file to which the rest refers.
  std::string part = {};
  /// Such as "$.activities[0].properties.source".
  std::string path = "$";
  /// From 1. Columns count characters.
  size_t line = 1;
  size_t column = 1;
};

/// Something to tell the author of a definition.
struct Diagnostic {
  enum class Severity {
    /// The definition is wrong.
    error,
    /// It is valid, but inlet cannot run this part.
    unsupported,
    warning,
  };

  Severity severity;
  Place place;
  std::string message;
  /// The key or word that was probably meant, if any. The message has it too.
  std::string suggestion = {};
};

/// "file:line:column"
std::string to_string(const Place& place);
/// "file:line:column: path: message"
std::string to_string(const Diagnostic& diagnostic);

class Node;

/// A JSON definition being read. It gathers every fault instead of stopping at the first, and knows which
/// keys nobody asked for.
class Definition {
 public:
  /// `origin` gives the file and the part.
  Definition(Place origin, std::string text);
  Definition(const Definition&) = delete;
  Definition& operator=(const Definition&) = delete;

  /// If the syntax is beyond mending, it is absent and nothing more is reported.
  Node root();
  /// What has been refused since the last call, in one sentence; "" if nothing.
  std::string take_refusal();
  /// The faults in the order of the text, with a warning for each key that was never read.
  std::vector<Diagnostic> finish();

 private:
  friend class Node;

  struct Cursor {
    size_t line = 1;
    size_t column = 1;
  };

  Cursor advanced(Cursor cursor, size_t from, size_t to) const;
  Place place_of(const std::string& path, size_t offset) const;
  size_t key_offset(const Json& value) const;
  void report(Diagnostic::Severity severity, const std::string& path, size_t offset, std::string message,
              const std::optional<std::string>& meant = {});
  void report_unread(const Json& json, const std::string& path);
  void report_unread_key(const Json& object, const Json::Member& member, const std::string& path);

  Place origin_;
  std::string text_;
  std::string mended_;
  Json json_;
  bool is_parsed_ = false;
  /// At regular offsets, so that a place costs little however long its line.
  std::vector<Cursor> cursors_;
  std::unordered_set<const Json*> read_;
  std::unordered_set<const Json*> skipped_;
  std::unordered_map<const Json*, std::vector<std::string>> keys_asked_;
  std::unordered_set<std::string> reported_;
  std::vector<Diagnostic> diagnostics_;
  std::vector<std::string> refusals_;
};

/// A place in a definition, which may be empty. Keys match without regard to case. A value of the wrong kind
/// is reported, and then reads as absent.
class Node {
 public:
  using Words = std::vector<std::string>;

  bool exists() const { return !json_->is_null(); }
  /// Looks without reading.
  bool has(std::string_view key) const;
  Place place() const { return definition_->place_of(path_, offset_); }

  Node operator[](std::string_view key) const;
  /// A key that has two spellings.
  Node either(std::string_view key, std::string_view other) const;
  std::vector<Node> items() const;
  /// Reports the place if it is empty. What it should have held is then not missed one by one.
  Node required() const;

  /// "" if absent.
  std::string text() const;
  std::string required_text() const { return required().text(); }
  /// A string, or a number or boolean as it is spelled.
  std::string scalar() const;
  std::optional<bool> boolean() const;
  std::optional<int64_t> count() const;
  /// The entry of `choices` that the text spells, or "" if it is absent or reported as an error.
  std::string one_of(const Words& choices) const;
  /// The same where the service knows more words than inlet: only a near miss is an error, and any other word
  /// is refused.
  std::string one_supported_of(const Words& choices) const;
  /// Reports a word that is none of `known` in that way.
  void reject_word(std::string_view word, const Words& known) const;

  /// Accepts whatever is here without reading it.
  void skip() const;
  /// Looks without reading.
  const Json& json() const { return *json_; }
  void error(std::string message, const std::optional<std::string>& meant = {}) const;
  void warn(std::string message) const;
  /// Reports this place as unsupported, and skips it.
  void refuse(std::string message) const;

 private:
  friend class Definition;
  Node(Definition& definition, const Json& json, std::string path, size_t offset, bool is_excused)
      : definition_(&definition),
        json_(&json),
        path_(std::move(path)),
        offset_(offset),
        is_excused_(is_excused) {}

  bool is(Json::Kind kind, std::string_view expected) const;
  void report(Diagnostic::Severity severity, std::string message,
              const std::optional<std::string>& meant) const;

  Definition* definition_;
  const Json* json_;
  std::string path_;
  size_t offset_;
  /// It is absent because of a fault that has been reported.
  bool is_excused_;
};

}  // namespace inlet
