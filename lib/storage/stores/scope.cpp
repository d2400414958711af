#include "storage/stores/scope.h"

#include <utility>

namespace inlet {
namespace {

constexpr double grace_seconds = 5;

std::atomic<const CancelToken*> process_token = nullptr;
thread_local std::shared_ptr<Errand> thread_errand;

}  // namespace

std::shared_ptr<Errand> Errand::current() {
  return thread_errand ? thread_errand : std::make_shared<Errand>();
}

void Errand::cancel_all_with(const CancelToken& cancel) { process_token = &cancel; }

const CancelToken* Errand::token() const {
  const CancelToken* own = cancel_;
  return own != nullptr ? own : process_token.load();
}

const CancelToken& Errand::token_with_grace() {
  static const CancelToken never;
  const CancelToken* cancel = token();
  if (cancel == nullptr) return never;
  if (!cancel->is_cancelled()) return *cancel;
  const std::scoped_lock lock(mutex_);
  if (!grace_) grace_.emplace(nullptr, grace_seconds);
  return grace_->is_cancelled() ? *cancel : *grace_;
}

StoreScope::StoreScope(const CancelToken& cancel) : outer_(std::exchange(thread_errand, own_)) {
  own_->cancel_ = &cancel;
}

StoreScope::~StoreScope() {
  own_->cancel_ = nullptr;
  thread_errand = std::move(outer_);
}

}  // namespace inlet
