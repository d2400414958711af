#include "storage/local_only.h"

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

}  // namespace inlet
