#include "task/contradictions.h"

#include "base/error.h"
#include "columns/predicate.h"

namespace inlet {

void refuse_contradictions(const Task& task) {
  const auto refuse_if = [](bool contradicts, const char* message, const char* hint) {
    if (contradicts) throw Error(ErrorKind::config, message, hint);
  };
  refuse_if(!task.copied.only.empty() && !task.columns.empty(),
            "the task both maps columns and lists those to include", "keep one of the two lists");
  refuse_if(!task.copied.except.empty() && !(task.columns.empty() && task.copied.only.empty()),
            "the task names both the columns to copy and the columns to exclude",
            "keep one of the two lists");
  refuse_if(!task.read.deleted_when.empty() && !task.write.merges(),
            "a condition for deletes needs the mode upsert or scd2",
            "merge by a key, or leave such rows out with a filter");
  refuse_if(!task.write.sequence_by.empty() && !task.write.merges(),
            "columns that order a key's changes need the mode upsert or scd2",
            "merge by a key, or leave the columns out");
  refuse_if(task.read.key_sync_seconds &&
                (task.read.method != ReadMethod::watermark || task.write.mode != WriteMode::upsert),
            "finding hard deletes needs a watermark and the mode upsert",
            "under scd2, mark deleted rows at the source and give a condition for deletes");
  for (const std::string* condition : {&task.read.filter, &task.read.deleted_when}) {
    if (!condition->empty()) Predicate::parse(*condition);
  }
}

}  // namespace inlet
