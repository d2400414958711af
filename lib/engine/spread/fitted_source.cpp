#include "engine/spread/fitted_source.h"

#include <algorithm>

#include "engine/conformer.h"
#include "engine/mapping.h"

namespace inlet::spread {
namespace {

class FittedReader : public BatchReader {
 public:
  FittedReader(std::unique_ptr<BatchReader> reader, const Schema& own, const Conformer& conformer,
               Findings& findings)
      : reader_(std::move(reader)), read_(own), conformer_(conformer), findings_(findings) {}

  bool read(Batch& batch) override {
    read_.clear();
    if (!reader_->read(read_)) return false;
    conformer_.apply(read_, batch, findings_);
    return true;
  }

 private:
  std::unique_ptr<BatchReader> reader_;
  Batch read_;
  const Conformer& conformer_;
  Findings& findings_;
};

class FittedSource : public Source {
 public:
  FittedSource(Source& source, Schema own, Schema whole)
      : source_(source), own_(std::move(own)), whole_(std::move(whole)) {
    const auto is_alike = [](const Field& a, const Field& b) { return a.name == b.name && a.type == b.type; };
    if (!std::ranges::equal(own_, whole_, is_alike))
      conformer_.emplace(own_, map_schema({}, own_), whole_, std::vector<std::string>());
  }

  SourceIdentity identity() const override { return source_.identity(); }
  Schema fetch_schema(const Schema& /*known*/) override { return whole_; }
  ScanPlan plan(const ScanRequest& request) override { return source_.plan(request); }
  std::string file_of(const Json& split) const override { return source_.file_of(split); }
  std::string origin_of(const Json& split) const override { return source_.origin_of(split); }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    std::unique_ptr<BatchReader> reader = source_.open(split, context);
    if (!conformer_) return reader;
    return std::make_unique<FittedReader>(std::move(reader), own_, *conformer_, context.findings);
  }

 private:
  Source& source_;
  Schema own_;
  Schema whole_;
  std::optional<Conformer> conformer_;
};

}  // namespace

std::unique_ptr<Source> fit_source(Source& source, Schema own, Schema whole) {
  return std::make_unique<FittedSource>(source, std::move(own), std::move(whole));
}

}  // namespace inlet::spread
