#include "formats/typed/fit.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "columns/cast.h"
#include "columns/format.h"
#include "formats/records/guess.h"
#include "formats/typed/merge.h"
#include "formats/typed/values.h"

namespace inlet::typed {
namespace {

using Leftovers = SchemaRules::Leftovers;

/// What a value holds that has no place in the table.
enum Fault : uint8_t { misfit = 1, stray = 2 };

/// How the values of one stored field become those of a wanted one.
struct Conversion {
  enum class Kind { same, cast, fields, entries, impossible, unwanted };

  Kind kind = Kind::unwanted;
  std::string name;
  std::string path;
  /// Among the wanted fields of the parent.
  size_t target = 0;
  std::vector<Conversion> children;
  /// For each row of the batch, its faults. Empty if none has any.
  std::vector<uint8_t> faults;

  uint8_t faults_at(size_t row) const { return faults.empty() ? 0 : faults[row]; }
  void note(size_t row, size_t rows, uint8_t found) {
    if (found == 0) return;
    faults.resize(rows);
    faults[row] |= found;
  }
};

using Kind = Conversion::Kind;

/// Makes rows NULL and leaves nothing of their values behind.
template <class Test>
void blank_rows(Column& column, Test is_blanked) {
  Column kept(column.type());
  for (size_t row = 0; row < column.size(); ++row) {
    if (is_blanked(row)) {
      kept.append_null();
    } else {
      kept.append_range(column, row, 1);
    }
  }
  column = std::move(kept);
}

class FittingReader : public BatchReader {
 public:
  FittingReader(const FitRequest& request, const LoadContext& context)
      : file_(request.file),
        reader_(file_->read(request.part, context)),
        stored_(file_->schema()),
        rules_(request.rules),
        leftovers_(rules_ ? rules_->leftovers : Leftovers::rejected),
        where_(request.where),
        findings_(context.findings),
        columns_(request.wanted.size()),
        batch_(stored_) {
    root_.children = plan_fields(stored_, request.wanted, "");
  }

  bool read(Batch& batch) override {
    batch_.clear();
    if (!reader_->read(batch_)) return false;
    const size_t rows = batch_.rows();
    root_.faults.clear();
    // A column that needs no change is moved last, since the leftovers may quote it.
    for (size_t i = 0; i < stored_.size(); ++i) {
      if (root_.children[i].kind != Kind::same) convert_field(root_, i, batch_.columns[i], batch.columns);
    }
    if (rules_) append_leftovers(rows, batch.columns.back());
    const bool rejects = leftovers_ == Leftovers::rejected && !root_.faults.empty();
    const std::vector<uint32_t> kept = rejects ? reject_misfits(batch) : std::vector<uint32_t>();
    for (size_t i = 0; i < stored_.size(); ++i) {
      const Conversion& column = root_.children[i];
      if (column.kind == Kind::same) std::swap(batch_.columns[i], batch.columns[column.target]);
    }
    for (size_t i = 0; i < columns_; ++i) batch.columns[i].append_nulls(rows - batch.columns[i].size());
    if (rejects) batch.keep(kept);
    rows_read_ += rows;
    return true;
  }

 private:
  std::vector<Conversion> plan_fields(const Schema& stored, const Schema& wanted, const std::string& prefix) {
    const FieldMatch match(stored, wanted, rules_);
    std::vector<Conversion> fields;
    for (size_t i = 0; i < stored.size(); ++i) {
      const std::optional<size_t> target = match.targets[i];
      const std::string path = prefix + match.names[i];
      fields.push_back(target ? plan(stored[i].type, wanted[*target].type, path) : Conversion());
      fields.back().name = match.names[i];
      fields.back().target = target.value_or(0);
      if (!target && leftovers_ != Leftovers::rescued && stored[i].declared != null_type)
        findings_.warn(fmt::format("{} is not in the schema, so it is not loaded", quote(path)));
    }
    return fields;
  }

  Conversion plan(const Type& stored, const Type& wanted, const std::string& path) {
    Conversion conversion{.path = path};
    if (stored == wanted) {
      conversion.kind = Kind::same;
    } else if (!stored.is_nested() || stored.id != wanted.id) {
      conversion.kind = can_cast(stored, wanted) ? Kind::cast : Kind::impossible;
    } else if (stored.id == TypeId::structure) {
      conversion.kind = Kind::fields;
      conversion.children = plan_fields(stored.children, wanted.children, path + ".");
    } else {
      conversion.kind = Kind::entries;
      for (size_t i = 0; i < stored.children.size(); ++i)
        conversion.children.push_back(plan(stored.children[i].type, wanted.children[i].type, path));
    }
    return conversion;
  }

  /// `to` is empty.
  void convert(Conversion& conversion, const Column& from, Column& to) {
    conversion.faults.clear();
    switch (conversion.kind) {
      case Kind::same: return to.append_range(from, 0, from.size());
      case Kind::fields: return convert_struct(conversion, from, to);
      case Kind::entries: return convert_entries(conversion, from, to);
      default: return convert_values(conversion, from, to);
    }
  }

  void convert_values(Conversion& conversion, const Column& from, Column& to) {
    const size_t rows = from.size();
    if (conversion.kind == Kind::cast) {
      findings_.changed(conversion.path, change::digits_cut, cast(from, to).cut);
    } else {
      to.append_nulls(rows);
    }
    const bool may_lose_zeros = from.type().id == TypeId::string && !to.type().is_bytes() &&
                                to.type().id != TypeId::date && !to.type().is_timestamp();
    for (size_t row = 0; may_lose_zeros && row < rows; ++row) {
      if (looks_like_code(from.bytes(row))) to.set_null(row);
    }
    const size_t misfits = to.null_count() - from.null_count();
    for (size_t row = 0; misfits > 0 && row < rows; ++row)
      conversion.note(row, rows, to.is_null(row) && !from.is_null(row) ? misfit : 0);
    if (leftovers_ == Leftovers::recorded) findings_.changed(conversion.path, change::misfit, misfits);
  }

  void convert_field(Conversion& parent, size_t index, const Column& from, std::vector<Column>& wanted) {
    Conversion& field = parent.children[index];
    const size_t rows = from.size();
    if (field.kind != Kind::unwanted) {
      convert(field, from, wanted[field.target]);
    } else if (leftovers_ == Leftovers::rescued) {
      field.faults.clear();
      for (size_t row = 0; row < rows; ++row) field.note(row, rows, from.is_null(row) ? 0 : stray);
    }
    for (size_t row = 0; row < field.faults.size(); ++row) parent.note(row, rows, field.faults[row]);
  }

  void convert_struct(Conversion& conversion, const Column& from, Column& to) {
    for (size_t i = 0; i < from.children().size(); ++i)
      convert_field(conversion, i, from.children()[i], to.children());
    for (Column& child : to.children()) child.append_nulls(from.size() - child.size());
    to.end_struct(from.size());
    copy_nulls(from, to);
  }

  void convert_entries(Conversion& conversion, const Column& from, Column& to) {
    const size_t rows = from.size();
    const std::span<const uint32_t> offsets = from.offsets();
    for (size_t i = 0; i < from.children().size(); ++i) {
      Conversion& child = conversion.children[i];
      convert(child, from.children()[i], to.children()[i]);
      for (size_t row = 0; !child.faults.empty() && row < rows; ++row) {
        for (size_t entry = offsets[row]; entry < offsets[row + 1]; ++entry)
          conversion.note(row, rows, child.faults[entry]);
      }
    }
    std::ranges::copy(offsets.subspan(1), to.extend_offsets(rows));
    copy_nulls(from, to);
    if (to.type().id != TypeId::map || to.children()[0].null_count() == 0) return;
    // A key cannot be NULL, so its map is.
    blank_rows(to, [&](size_t row) {
      for (size_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
        if (to.children()[0].is_null(entry)) return true;
      }
      return false;
    });
  }

  void append_leftovers(size_t rows, Column& out) {
    if (root_.faults.empty() || leftovers_ == Leftovers::rejected) return out.append_nulls(rows);
    for (size_t row = 0; row < rows; ++row) {
      if (root_.faults[row] == 0) {
        out.append_null();
        continue;
      }
      text_.clear();
      if (leftovers_ == Leftovers::rescued) append_faulty_fields(root_, batch_.columns, row);
      if (leftovers_ == Leftovers::recorded) append_json(text_, stored_, batch_, row);
      out.append_bytes(text_);
    }
  }

  void append_faulty_fields(const Conversion& parent, const std::vector<Column>& columns, size_t row) {
    char separator = '{';
    for (size_t i = 0; i < columns.size(); ++i) {
      const Conversion& field = parent.children[i];
      if (field.faults_at(row) == 0) continue;
      text_ += std::exchange(separator, ',');
      append_json_string(text_, field.name);
      text_ += ':';
      if (field.kind == Kind::fields) {
        append_faulty_fields(field, columns[i].children(), row);
      } else {
        append_json(text_, columns[i], row);
      }
    }
    text_ += '}';
  }

  /// Returns the other rows.
  std::vector<uint32_t> reject_misfits(const Batch& batch) {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < root_.faults.size(); ++row) {
      if (root_.faults[row] == 0) {
        kept.push_back(row);
        continue;
      }
      size_t i = 0;
      while (root_.children[i].faults_at(row) == 0) ++i;
      const Conversion& column = root_.children[i];
      BadRow bad{where_(rows_read_ + row), column.path,
                 fmt::format("{} does not fit {}", quote(text_of(batch_.columns[i], row)),
                             to_string(batch.columns[column.target].type())),
                 "give the column a type that holds it"};
      append_json(bad.raw, stored_, batch_, row);
      findings_.reject(bad);
    }
    return kept;
  }

  std::shared_ptr<const File> file_;
  std::unique_ptr<BatchReader> reader_;
  const Schema& stored_;
  std::optional<SchemaRules> rules_;
  Leftovers leftovers_;
  std::function<std::string(uint64_t)> where_;
  Findings& findings_;
  size_t columns_;
  Conversion root_;
  Batch batch_;
  uint64_t rows_read_ = 0;
  std::string text_;
};

}  // namespace

std::unique_ptr<BatchReader> read_fitted(const FitRequest& request, const LoadContext& context) {
  return std::make_unique<FittingReader>(request, context);
}

}  // namespace inlet::typed
