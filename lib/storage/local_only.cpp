#include "storage/local_only.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet {

void refuse_store(std::string_view path, std::string_view what) {
  if (!is_store(path)) return;
  throw Error(
      ErrorKind::unsupported,
      fmt::format("{} cannot be in an object store, as this {}:// location is", what, scheme_of(path)),
      "give a local path; `inlet copy` with the format binary copies files to and from a store");
}

void refuse_tilde(std::string_view path) {
  if (path.substr(0, path.find('/')) != "~" || access("~", F_OK) == 0) return;
  throw Error(
      ErrorKind::config, "a path starts with '~', which no shell has expanded",
      "write the home folder out, or as $HOME on a command line; put ./ before a folder of that name");
}

}  // namespace inlet
