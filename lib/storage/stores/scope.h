#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "cloud/service.h"

namespace inlet {

/// What the requests of some stores obey and are counted in. Thread-safe.
class Errand {
 public:
  /// That of this thread's innermost StoreScope, or else the process's.
  static std::shared_ptr<Errand> current();
  /// For all that is opened outside a scope, or outlives it. `cancel` is never destroyed.
  static void cancel_all_with(const CancelToken& cancel);

  /// May be null.
  const CancelToken* token() const;
  /// For a request that starts now. Once the work is cancelled, this gives its clean-up a few seconds.
  const CancelToken& token_with_grace();

  const std::shared_ptr<RequestCounts> counts = std::make_shared<RequestCounts>();

 private:
  friend class StoreScope;

  std::atomic<const CancelToken*> cancel_ = nullptr;
  std::mutex mutex_;
  std::optional<CancelToken> grace_;
};

/// The stores that this thread opens meanwhile belong to one errand, on whichever thread they are used.
class StoreScope {
 public:
  explicit StoreScope(const CancelToken& cancel);
  StoreScope(const StoreScope&) = delete;
  StoreScope& operator=(const StoreScope&) = delete;
  ~StoreScope();

  /// Attempts, by kind.
  std::map<std::string, int64_t> requests() const { return own_->counts->read(); }

 private:
  std::shared_ptr<Errand> own_ = std::make_shared<Errand>();
  std::shared_ptr<Errand> outer_;
};

}  // namespace inlet
