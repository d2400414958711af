#include "connectors/postgres/connector.h"
#include "connectors/postgres/scan.h"
#include "connectors/postgres/watermarks.h"
#include "connectors/sql/scanning_source.h"

namespace inlet {
namespace postgres {
namespace {

class SharingSource final : public sql::ScanningSource<Session, Scan>, SharedScan {
 public:
  using ScanningSource::ScanningSource;

  SharedScan* shared_scan() override { return this; }

  ScanPlan plan(const ScanRequest& request) override {
    return (part_.is_null() ? begin_scan(request) : begin_scan(request, part_)).plan();
  }

 private:
  Division divide(const ScanRequest& request, Findings& /*findings*/) override {
    return begin_scan(request).divide(request.workers);
  }

  void join(const Json& part) override { part_ = part; }

  Json part_;
};

}  // namespace
}  // namespace postgres

std::vector<TableName> fetch_postgres_tables(const Endpoint& database, const CancelToken& cancel) {
  postgres::Session session(database, cancel);
  return postgres::fetch_table_names(session);
}

std::unique_ptr<Source> open_postgres_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<postgres::SharingSource>(source, cancel);
}

}  // namespace inlet
