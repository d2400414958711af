#define CATCH_CONFIG_RUNNER
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

/// No default may lead to the caller's credentials, a cloud or a metadata service.
void leave_the_clouds() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    names.push_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) {
    for (const char* prefix :
         {"AWS_", "AZURE_", "GOOGLE_", "GCE_", "GCS_", "CLOUDSDK_", "IDENTITY_", "MSI_"}) {
      if (name.starts_with(prefix) || name.ends_with("_EMULATOR_HOST")) unsetenv(name.c_str());
    }
  }
  for (const char* name :
       {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG"})
    setenv(name, "/dev/null", 1);
  setenv("INLET_MACHINE_IDENTITY", "off", 1);
  setenv("INLET_CLOUD_HOSTS", "127.0.0.1,localhost,*.localhost", 1);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the run, as it should
  // RapidCheck would otherwise choose a new seed on every run.
  setenv("RC_PARAMS", "seed=1", 0);
  leave_the_clouds();
  return Catch::Session().run(argc, argv);
}
