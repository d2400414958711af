#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/cancel.h"
#include "base/error.h"
#include "base/json.h"

namespace inlet::spread {

struct Settings {
  /// About how many work lines a round should have.
  size_t width = 1;
  /// The tasks to load by split, as names_task takes them.
  std::vector<std::string> split_tables = {};
  /// Tasks at once for each work line. 0 for the job's own number, or what suits the helper's threads.
  size_t jobs = 0;
};

/// The way to the launcher, which has each work line done somewhere, at least once. It is told of work by
/// `print`, and answers on a descriptor; inlet-work(1) describes the lines. Thread-safe.
class Cluster {
 public:
  /// Gets a result line, which has either `result` or `error`.
  using Take = std::function<void(size_t index, const Json& line)>;

  /// `print` must keep the text of one call together.
  Cluster(Settings settings, std::function<void(std::string_view)> print, int answers);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  const Settings& settings() const { return settings_; }

  /// Hands out `count` objects that `work` makes, and gives `take` the first answer to each as it comes.
  /// Throws if one can no longer come. However it ends, later answers are dropped.
  void run_round(size_t count, const std::function<Json(size_t)>& work, const Take& take,
                 const CancelToken& cancel);

 private:
  struct Round {
    std::vector<bool> is_answered;
    std::deque<Json> answers = {};
  };

  void listen(int descriptor);
  void accept(std::string_view text);
  Json await(const std::string& round, const CancelToken& cancel);

  Settings settings_;
  std::function<void(std::string_view)> print_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Round> rounds_;
  /// Why no more answers will come.
  std::optional<Error> fault_;

  CancelToken stop_;
  std::thread listener_;
};

}  // namespace inlet::spread
