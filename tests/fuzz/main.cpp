// usage: fuzzer --target=NAME [--sound] [libFuzzer's flags] [FOLDER... | FILE...]
// With --sound, an input that is refused is a finding too, which keeps the seeds from going stale.
#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/error.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

constexpr Parser targets[] = {{"csv", [](std::string_view input) { fuzz_files("csv", input); }},
                              {"json", [](std::string_view input) { fuzz_files("json", input); }},
                              {"parquet", [](std::string_view input) { fuzz_files("parquet", input); }},
                              {"orc", [](std::string_view input) { fuzz_files("orc", input); }},
                              {"avro", [](std::string_view input) { fuzz_files("avro", input); }},
                              {"compression", fuzz_compression},
                              {"delta", fuzz_delta},
                              {"wire", fuzz_wire},
                              {"logs", fuzz_logs},
                              {"sql", fuzz_sql},
                              {"text", fuzz_text}};

const Parser* chosen_target = nullptr;
bool expects_sound_input = false;

void choose_target(std::span<char*> arguments) {
  for (const std::string_view argument : arguments) {
    expects_sound_input |= argument == "--sound";
    for (const Parser& target : targets) {
      if (argument == fmt::format("--target={}", target.name)) chosen_target = &target;
    }
  }
  if (chosen_target != nullptr) return;
  fmt::print(stderr, "give --target= with one of:");
  for (const Parser& target : targets) fmt::print(stderr, " {}", target.name);
  fmt::print(stderr, "\n");
  std::exit(2);
}

void run_target(std::string_view input) {
  try {
    chosen_target->parse(input);
  } catch (const UnknownParser&) {
    require(!expects_sound_input, "the first line names no parser");
  } catch (const Error& error) {
    require(!expects_sound_input && error.kind() != ErrorKind::internal, error.message());
  }
}

}  // namespace
}  // namespace inlet::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  inlet::fuzz::choose_target({*arguments, static_cast<size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  inlet::fuzz::run_target({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

/// Inputs are full of addresses, and none may ever be tried.
extern "C" int socket(int /*domain*/, int /*type*/, int /*protocol*/) noexcept {
  inlet::fuzz::require(false, "a parser opened a socket");
  return -1;
}
