#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cloud/service.h"
#include "cloud/settings.h"

namespace inlet {

/// The setting `region`, the environment's or the profile's. None if nothing says.
std::optional<std::string> aws_region(const CloudSettings& settings);

/// Where the user sends a service such as "s3", "sqs" or "sts": the setting `SERVICE_endpoint`, `endpoint`,
/// AWS_ENDPOINT_URL_SERVICE, AWS_ENDPOINT_URL or the profile's. None means AWS itself.
std::optional<std::string> aws_custom_endpoint(const CloudSettings& settings, std::string_view service);
/// That, or https://SERVICE.REGION.amazonaws.com.
std::string aws_endpoint(const CloudSettings& settings, std::string_view service, std::string_view region);

/// Signature Version 4, with credentials that are found at first use and shared by the process. Null if the
/// settings say `anonymous`. For "s3" over https the body is not hashed, unless the request has its own
/// x-amz-content-sha256.
std::shared_ptr<Signer> aws_signer(const CloudSettings& settings, std::string service, std::string region);

}  // namespace inlet
