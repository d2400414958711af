#pragma once

#include "command.h"

// What the files of `inlet pipelines` share.
namespace inlet::cmd {

/// ID: a stored pipeline's id or name.
Parameter pipeline_parameter();

}  // namespace inlet::cmd
