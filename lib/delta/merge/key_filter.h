#pragma once

#include <set>
#include <vector>

#include "delta/merge/plan.h"
#include "delta/merge/values.h"

namespace inlet::delta {

/// Roughly which values the keys of some changes have, in bounded memory: enough to rule files out.
class KeyFilter {
 public:
  /// `plan` must outlive it.
  explicit KeyFilter(const MergePlan& plan)
      : plan_(plan), columns_(plan.keys.size()), texts_(plan.keys.size()) {}

  /// The columns are indexed as the table's schema. `deleted` tells the deletes.
  void add(std::span<const Column* const> table_columns, const Column& deleted);
  void add(const KeyFilter& other);
  /// Call it between the last add and the first question.
  void seal();

  /// False only if the file's statistics or partition values prove that no change concerns its rows.
  bool may_match(const FileAction& file) const;

 private:
  struct Range {
    Int128 low;
    Int128 high;
  };
  /// The ranks of one key column.
  struct Ranks {
    void add(const Column& column, bool is_partition);
    void limit();
    void seal();
    bool meets(Range range) const;

    std::vector<Range> ranges;
    bool has_null = false;
  };
  /// The starts of a key column's strings, while there are few. Paths and URLs often share a rank.
  struct Texts {
    void add(std::string_view text);
    bool meets(const Json& low, const Json& high) const;

    std::set<std::string, std::less<>> starts;
    bool are_too_many = false;
  };

  bool is_all_in_the_past(const Json& stats) const;
  bool partition_may_match(size_t key, const Json& values) const;
  bool statistics_may_match(size_t key, const Json& stats) const;

  const MergePlan& plan_;
  std::vector<Ranks> columns_;
  std::vector<Texts> texts_;
  /// No change that may be late starts below this rank.
  Int128 lowest_start_ = ~null_rank;
};

}  // namespace inlet::delta
