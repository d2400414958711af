#include "connectors/files/schemas/table.h"

#include "connectors/files/schemas/evolving.h"
#include "connectors/files/schemas/partitions.h"

namespace inlet {

std::unique_ptr<FileTable> open_file_table(const Format& format, Inputs& inputs, OptionReader options,
                                           const FileFilter& filter, const SchemaOptions& schema,
                                           const CancelToken& cancel) {
  const Origins origins = schema.evolves || schema.adds_metadata ? origins_of(inputs.files) : nullptr;
  std::unique_ptr<FileTable> table = format.open(std::move(inputs.files), options, cancel);
  options.finish(fmt::format("{} files", format.name));

  if (schema.partition_columns || filter.discovers_partitions == true) {
    table = with_partitions(std::move(table), inputs.paths, schema);
  } else if (!filter.discovers_partitions && !filter.is_binary()) {
    if (std::optional<std::string> note = note_partitions(inputs.paths))
      inputs.warnings.push_back(std::move(*note));
  }
  // A header is typed by a person, whereas keys that differ by case may mean different things.
  const bool ignores_case = format.name == "csv";
  if (schema.evolves) table = with_evolution(std::move(table), origins, schema, ignores_case, cancel);
  return schema.adds_metadata ? with_metadata(std::move(table), origins) : std::move(table);
}

}  // namespace inlet
