#include "definitions/copyjob/parts.h"

#include "base/ids.h"

namespace inlet::copyjob {

ItemIdentity read_platform(const Node& root) {
  root["$schema"].text();
  const Node metadata = root["metadata"].required();
  const Node config = root["config"];
  metadata["type"].required_text();
  metadata["description"].text();
  metadata["sensitivityLabelId"].text();
  config["version"].text();
  return {metadata["displayName"].required_text(), config["logicalId"].text()};
}

std::string uuid_of(std::string_view text) {
  std::string id = digest(text);
  for (const size_t at : {8, 13, 18, 23}) id.insert(at, "-");
  return id;
}

}  // namespace inlet::copyjob
