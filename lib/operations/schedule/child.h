#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "storage/descriptor.h"

namespace inlet::schedule {

/// Another process of this executable, whose stdout is read here and whose stderr is ours. It gets SIGTERM if
/// the thread that started it dies, and SIGKILL if this is destroyed first.
class Child {
 public:
  /// `variables` are added to the environment. An empty `folder` is the present one.
  Child(const std::vector<std::string>& arguments, const Options& variables, const std::string& folder);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t id() const { return id_; }
  /// Readable when there is more to take. Negative after the end of the output.
  int output() const { return output_ ? output_->number() : -1; }

  /// These two do not wait. The status is waitpid's, and is given once all lines have been taken.
  std::vector<std::string> take_lines();
  std::optional<int> ended();

  void signal(int number) const;

 private:
  pid_t id_ = 0;
  std::optional<Descriptor> output_;
  std::string partial_line_;
  std::optional<int> status_;
};

}  // namespace inlet::schedule
