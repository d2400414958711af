#include "formats/json/record_parser.h"

#include <algorithm>

#include "formats/records/syntax.h"

namespace inlet::json {
namespace {

/// Adds a record that has been checked to a shape.
class Surveyor {
 public:
  Surveyor(Scanner& scanner, const Dialect& dialect, const Spelling& spelling)
      : scanner_(scanner), spelling_(spelling), wants_strings_(dialect.infers_times() || spelling.widens()) {}

  void add_value(Shape& shape, size_t depth) {
    const char first = scanner_.peek();
    if (first == '{') {
      add_object(shape, depth);
    } else if (first == '[') {
      Shape& elements = shape.element();
      for (bool more = scanner_.enter(']', depth); more; more = scanner_.go_on(']'))
        add_value(elements, depth + 1);
    } else if (first == '"') {
      const std::string_view text = scanner_.take_string();
      shape.has_strings = true;
      if (wants_strings_ && shape.scalars.wants_values(spelling_))
        shape.scalars.add(text, Token::string, spelling_);
    } else if (const std::string_view literal = scanner_.take_literal(); literal != "null") {
      shape.has_literals = true;
      if (shape.scalars.wants_values(spelling_)) shape.scalars.add(literal, Token::literal, spelling_);
    }
  }

 private:
  void add_object(Shape& shape, size_t depth) {
    shape.has_objects = true;
    size_t next = 0;
    for (bool more = scanner_.enter('}', depth); more; more = scanner_.go_on('}')) {
      const std::string_view key = scanner_.take_key();
      const bool is_next = next < shape.keys.size() && shape.keys[next] == key;
      Shape& member =
          is_next ? shape.members[next] : shape.member(key, depth == 0 ? columns_max : Shape::keys_max);
      if (!shape.has_too_many_keys()) next = static_cast<size_t>(&member - shape.members.data()) + 1;
      add_value(member, depth + 1);
    }
  }

  Scanner& scanner_;
  const Spelling& spelling_;
  bool wants_strings_;
};

}  // namespace

/// Calls `walk` with the scanner at the object, which it must take to the end.
template <class Walk>
bool RecordParser::parse(std::string_view text, const Walk& walk) {
  scanner_.start(text);
  if (scanner_.peek() != '{') {
    fault_ = {.reason = fmt::format("{} is not a JSON object", quote(text))};
    return false;
  }
  try {
    walk();
  } catch (Refusal& refusal) {
    fault_ = std::move(refusal.row);
    return false;
  }
  if (scanner_.is_at_end()) return true;
  fault_ = {.reason = fmt::format("more follows the JSON object: {}", quote(text)),
            .hint = "put each object on a line of its own, try --option multiLine=true"};
  return false;
}

/// Calls `attempt` with the record, and if that fails, with the JSON that the dialect takes it for.
template <class Attempt>
bool RecordParser::leniently(std::string_view record, const Attempt& attempt) {
  // A failure is slow, so after a lenient record the next is taken to be one too.
  const bool is_tried = !was_lenient_;
  if (is_tried && attempt(record)) [[likely]] {
    return true;
  }
  if (!is_utf8(record)) {
    fault_ = invalid_utf8(record);
    return false;
  }
  const Liberties taken = make_strict(record, dialect_.liberties(), rewritten_);
  const Liberties forbidden = taken & ~dialect_.liberties();
  const size_t size = rewritten_.size();
  rewritten_.append(Buffer::slack, ' ');
  const std::string_view strict(rewritten_.data(), size);

  was_lenient_ = taken != 0 && forbidden == 0;
  if ((was_lenient_ || !is_tried) && attempt(was_lenient_ ? strict : record)) return true;
  BadRow fault = take_fault();
  if (forbidden != 0 && (forbidden == liberty::not_finite || trim(strict).empty() || check_strictly(strict)))
    fault.hint = how_to_allow(forbidden);
  fault.raw = record;
  fault_ = std::move(fault);
  return false;
}

bool RecordParser::check_strictly(std::string_view text) {
  return parse(text, [&] { scanner_.skip_value(0); });
}

bool RecordParser::check(std::string_view record) {
  return leniently(record, [&](std::string_view text) { return check_strictly(text); });
}

bool RecordParser::survey(std::string_view record, const Spelling& spelling, Shape& shape) {
  if (!check(record)) return false;
  scanner_.rewind();
  Surveyor(scanner_, dialect_, spelling).add_value(shape, 0);
  return true;
}

bool RecordParser::append_strictly(std::string_view text, const Binding& binding, Batch& batch,
                                   Remarks& remarks) {
  const size_t rows = batch.rows();
  leftovers_.clear();
  try {
    if (parse(text, [&] { append_record(scanner_, dialect_, binding, batch, leftovers_, remarks); }))
      return true;
    // That a record is malformed says more than that one of its values does not fit.
    check_strictly(text);
  } catch (const Replan&) {
    // A malformed record has no say in the schema.
    if (check_strictly(text)) throw;
  }
  batch.truncate(rows);
  remarks.clear();
  return false;
}

bool RecordParser::append(std::string_view record, const Binding& binding, Batch& batch, Remarks& remarks) {
  if (!leniently(record,
                 [&](std::string_view text) { return append_strictly(text, binding, batch, remarks); }))
    return false;
  if (binding.has_leftovers) append_leftovers(record, remarks, batch.columns.back());
  return true;
}

void RecordParser::append_leftovers(std::string_view record, const Remarks& remarks, Column& column) const {
  if (!leftovers_.empty()) {
    column.data().push('{');
    column.data().append(leftovers_.view().substr(0, leftovers_.size() - 1));
    column.append_bytes("}");
  } else if (std::ranges::any_of(remarks.changes, [](auto& one) { return one.second == change::misfit; })) {
    column.append_bytes(record);
  } else {
    column.append_null();
  }
}

}  // namespace inlet::json
