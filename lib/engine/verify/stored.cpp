#include "engine/verify/stored.h"

#include <algorithm>

#include "base/text.h"
#include "columns/cast.h"
#include "engine/mapping.h"
#include "engine/scan.h"

namespace inlet::verify {
namespace {

class StoredPrints : public StoredTable::Taker {
 public:
  explicit StoredPrints(Prints& prints) : collector_(prints) {}

  void take(Batch& /*rows*/, std::span<const uint32_t> chosen, std::span<const uint32_t> /*misfits*/,
            ColumnViews& views) override {
    roles_.resize(chosen.size(), Role::stored);
    collector_.add(views, roles_, {});
  }
  void finish() override { collector_.finish(); }

 private:
  Prints::Collector collector_;
  std::vector<Role> roles_;
};

void fill_column(Column& column, const std::string& text) {
  const size_t rows = column.size();
  column.clear();
  for (size_t row = 0; row < rows; ++row) column.append_bytes(storable_name(text));
}

}  // namespace

StoredTable::StoredTable(Sink& sink, Shape& shape, StoredChoice choice, Layout layout)
    : shape_(shape),
      choice_(std::move(choice)),
      layout_(layout),
      table_(sink.read_back()),
      places_(shape.columns.size()) {
  for (size_t i = 0; i < shape.columns.size(); ++i) {
    const Field& column = shape.columns[i];
    asked_.push_back({layout == Layout::headless ? fmt::format("_c{}", i) : column.name,
                      shape.forms[i].as_text ? TypeId::string : column.type});
  }
  schema_ = table_->fetch_schema(asked_);
  for (const std::vector<size_t>* compared : {&shape.key, &shape.values}) {
    for (const size_t i : *compared) {
      places_[i] = find_field(schema_, asked_[i].name);
      if (!places_[i]) continue;
      const Field& stored = schema_[*places_[i]];
      Shape::Form& form = shape.forms[i];
      if (!form.as_text && !can_cast(stored.type, shape.columns[i].type)) {
        if (compared == &shape.key) {
          throw Error(ErrorKind::unsupported,
                      fmt::format("the key {} comes back from the destination as {}", quote(stored.name),
                                  to_string(stored.type)),
                      "reach the database through its own connector");
        }
        left_out_.push_back(stored.name);
        places_[i].reset();
      }
      if (form.spelling == Spelling::exact) form.spelling = spelling_of(stored.declared);
    }
  }
  std::erase_if(shape.values, [&](size_t i) { return !places_[i] && find_field(schema_, asked_[i].name); });
  if (!choice_.end.empty()) end_ = require_field(schema_, choice_.end, "history column");
  if (choice_.task.empty()) return;
  task_ = require_field(schema_, origin_column::task, "origin column");
  file_ = require_field(schema_, origin_column::file, "origin column");
}

void StoredTable::choose(const Batch& batch, std::vector<uint32_t>& chosen) {
  chosen.clear();
  for (uint32_t row = 0, rows = batch.rows(); row < rows; ++row) {
    if (end_ && !batch.columns[*end_].is_null(row)) continue;
    if (task_ && batch.columns[*task_].bytes(row) != choice_.task) continue;
    if (file_ && choice_.unread_files.contains(batch.columns[*file_].bytes(row))) {
      ++of_unread_files_;
    } else {
      chosen.push_back(row);
    }
  }
}

void StoredTable::look_at(const Batch& batch, View& view, Findings& findings) {
  view.made.clear();
  view.made.reserve(2 * places_.size());
  view.columns.assign(places_.size(), nullptr);
  std::vector<uint32_t> misfits;
  for (size_t i = 0; i < places_.size(); ++i) {
    const Type type = shape_.forms[i].as_text ? TypeId::string : shape_.columns[i].type;
    if (!places_[i]) {
      view.made.emplace_back(type).append_nulls(view.chosen.size());
      view.columns[i] = &view.made.back();
      continue;
    }
    const Column* column = &batch.columns[*places_[i]];
    if (view.chosen.size() < batch.rows()) {
      view.made.emplace_back(column->type()).append_rows(*column, view.chosen);
      column = &view.made.back();
    }
    if (column->type() != type && !shape_.forms[i].as_text) {
      std::ranges::copy(cast(*column, view.made.emplace_back(type)).misfits, std::back_inserter(misfits));
      column = &view.made.back();
    }
    view.columns[i] = column;
  }
  if (misfits.empty()) return;
  // As NULL, such a value could pass for the source's.
  std::ranges::sort(misfits);
  std::vector<uint32_t> fitting;
  for (uint32_t i = 0; i < view.chosen.size(); ++i) {
    if (std::ranges::binary_search(misfits, i)) {
      view.misfits.push_back(view.chosen[i]);
      findings.reject({"a row of the destination", "", "a value is not of its column's type"});
    } else {
      fitting.push_back(view.chosen[i]);
    }
  }
  view.chosen = std::move(fitting);
  look_at(batch, view, findings);
}

void StoredTable::scan(Cores& cores, const LoadContext& context,
                       const std::function<std::unique_ptr<Taker>()>& open) {
  if (!std::exchange(is_fetched_, false) && !are_alike(table_->fetch_schema(asked_), schema_)) throw Replan();
  const ScanPlan plan = table_->plan({cores.count()});
  share_splits(plan.splits.size(), cores.count(), cores, context.cancel,
               [&](const NextSplit& next, const CancelToken& cancel) {
                 const std::unique_ptr<Taker> taker = open();
                 const LoadContext own{context.findings, cancel};
                 Batch batch(schema_);
                 View view;
                 while (const std::optional<size_t> split = next()) {
                   for (const auto reader = table_->open(plan.splits[*split], own); reader->read(batch);
                        batch.clear()) {
                     cancel.check();
                     if (layout_ == Layout::bytes)
                       fill_column(batch.columns[0], table_->file_of(plan.splits[*split]));
                     view.misfits.clear();
                     choose(batch, view.chosen);
                     look_at(batch, view, context.findings);
                     taker->take(batch, view.chosen, view.misfits, view.columns);
                   }
                 }
                 taker->finish();
               });
  table_->end_scan();
}

uint64_t StoredTable::add_to(Prints& prints, Cores& cores, const LoadContext& context) {
  scan(cores, context, [&] { return std::make_unique<StoredPrints>(prints); });
  return of_unread_files_;
}

}  // namespace inlet::verify
