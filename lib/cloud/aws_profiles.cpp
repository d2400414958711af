#include "cloud/aws_profiles.h"

#include "base/text.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

std::string read_aws_file(const char* named_by, std::string_view usual) {
  return read_usual_file(variable(named_by).value_or(in_home(usual))).value_or("");
}

}  // namespace

std::optional<std::string> AwsProfile::get(const std::string& key) const {
  const auto found = values.find(key);
  if (found == values.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

AwsProfiles AwsProfiles::read() {
  return {read_aws_file("AWS_CONFIG_FILE", ".aws/config"),
          read_aws_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")};
}

AwsProfiles::AwsProfiles(std::string_view config, std::string_view credentials) {
  parse(config, true);
  parse(credentials, false);
}

AwsProfile* AwsProfiles::open_section(std::string_view title, bool is_config) {
  auto* sections = &profiles_;
  if (is_config && title != "default") {
    const std::string_view kind = title.substr(0, title.find_first_of(" \t"));
    if (kind != "profile" && kind != "services") return nullptr;
    if (kind == "services") sections = &services_;
    title = trim(title.substr(kind.size()));
    if (title.size() > 2 && (title[0] == '"' || title[0] == '\'') && title.back() == title[0])
      title = title.substr(1, title.size() - 2);
  }
  const std::string name(title);
  return &sections->try_emplace(name, AwsProfile{name}).first->second;
}

void AwsProfiles::parse(std::string_view text, bool is_config) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  AwsProfile* section = nullptr;
  std::string outer;
  size_t outer_indent = 0;
  size_t number = 0;
  for (const std::string_view written : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(written);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t mark = line[0] == '[' ? line.find(']') : line.find_first_of("=:");
    const size_t indent = written.find_first_not_of(" \t");
    const bool is_inner = !outer.empty() && indent > outer_indent;
    if (mark == npos && is_inner) continue;
    // To pass over it might sign in as another profile.
    if (mark == npos) {
      throw Error(ErrorKind::config,
                  fmt::format("line {} of AWS's {} file is neither a [section] nor a setting", number,
                              is_config ? "config" : "credentials"),
                  "mend it, or save the file as UTF-8");
    }
    if (line[0] == '[') {
      section = open_section(trim(line.substr(1, mark - 1)), is_config);
      outer.clear();
      continue;
    }
    const std::string key = to_lower(trim(line.substr(0, mark)));
    if (section != nullptr)
      section->values[is_inner ? fmt::format("{}.{}", outer, key) : key] = trim(line.substr(mark + 1));
    if (is_inner) continue;
    outer = key;
    outer_indent = indent;
  }
}

const AwsProfile& AwsProfiles::named(const std::string& name) const {
  if (const auto found = profiles_.find(name); found != profiles_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(profiles_.size());
  for (const auto& profile : profiles_) names.push_back(profile.first);
  throw Error(ErrorKind::config, fmt::format("the AWS profile {} does not exist", quote(name)),
              names.empty() ? "add it with `aws configure`" : "the profiles are " + quote_all(names));
}

AwsProfile AwsProfiles::chosen(const CloudSettings& settings) const {
  const std::string name =
      settings.get("profile", {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}).value_or("default");
  return name == "default" && !profiles_.contains(name) ? AwsProfile{name} : named(name);
}

std::optional<std::string> AwsProfiles::endpoint(const AwsProfile& profile, std::string_view service) const {
  if (const auto section = services_.find(profile.get("services").value_or("")); section != services_.end()) {
    if (std::optional<std::string> url = section->second.get(fmt::format("{}.endpoint_url", service)))
      return url;
  }
  return profile.get("endpoint_url");
}

}  // namespace inlet
