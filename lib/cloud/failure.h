#pragma once

#include <string_view>

#include "cloud/service.h"

namespace inlet {

enum class Verdict {
  final,          // a success, or a refusal that another try would meet again
  throttled,      // turned away before it had any effect
  fault,          // the server failed, perhaps after the effect
  refused_token,  // fresh credentials may help
};

Verdict judge(const ServiceResponse& response, std::string_view method);

}  // namespace inlet
