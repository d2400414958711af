#pragma once

#include <atomic>
#include <memory>

#include "connectors/sql/naming.h"
#include "task/source.h"
#include "task/task.h"

namespace inlet::sql {

/// A server's table, view or query as a source. The connector's catalog gives fetch_relation,
/// fetch_description and make_watermarks; its Scan has plan, open and finish, and throws Replan if the
/// columns are no longer those described.
template <class Session, class Scan>
class ScanningSource : public Source {
 public:
  ScanningSource(const Endpoint& endpoint, const CancelToken& cancel)
      : session_(endpoint, cancel), relation_(fetch_relation(session_, endpoint)) {}

  Session& session() { return session_; }

  SourceIdentity identity() const override { return relation_.identity; }
  void rule_out_replan() override { replans_left_ = 0; }

  Schema fetch_schema(const Schema& /*known*/) override {
    scan_.reset();
    description_ = fetch_description(session_, relation_);
    return description_.schema;
  }

  std::vector<std::string> fetch_key() override { return names_at(description_.schema, description_.key); }

  std::unique_ptr<Watermarks> watermarks(const std::string& column) override {
    return make_watermarks(session_, relation_, description_, column);
  }

  ScanPlan plan(const ScanRequest& request) override { return begin_scan(request).plan(); }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    return counting_replans([&] { return scan_->open(split, context); });
  }

  void end_scan() override {
    if (scan_) scan_->finish();
    scan_.reset();
  }

 protected:
  template <class... More>
  Scan& begin_scan(const ScanRequest& request, const More&... more) {
    scan_.reset();
    scan_ = counting_replans(
        [&] { return std::make_unique<Scan>(session_, relation_, description_, request, more...); });
    return *scan_;
  }

 private:
  template <class Step>
  auto counting_replans(const Step& step) {
    try {
      return step();
    } catch (const Replan&) {
      if (replans_left_-- > 0) throw;
      throw changing_columns(identity());
    }
  }

  Session session_;
  decltype(fetch_relation(std::declval<Session&>(), Endpoint())) relation_;
  decltype(fetch_description(std::declval<Session&>(), relation_)) description_;
  std::unique_ptr<Scan> scan_;
  std::atomic<int> replans_left_ = 2;
};

}  // namespace inlet::sql
