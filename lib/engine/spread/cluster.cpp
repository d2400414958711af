#include "engine/spread/cluster.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/ids.h"
#include "base/text.h"
#include "engine/spread/lines.h"

namespace inlet::spread {

Cluster::Cluster(Settings settings, std::function<void(std::string_view)> print, int answers)
    : settings_(std::move(settings)), print_(std::move(print)) {
  listener_ = std::thread([this, answers] {
    try {
      listen(answers);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      fault_ = current_error();
      changed_.notify_all();
    }
  });
}

Cluster::~Cluster() {
  stop_.cancel();
  listener_.join();
}

void Cluster::listen(int descriptor) {
  constexpr const char* hint = "--spread is for a launcher such as inlet-spark.py; see inlet-work(1)";
  std::string block(size_t{1} << 16, '\0');
  std::string line;
  size_t number = 0;
  const auto end_line = [&] {
    ++number;
    try {
      if (!trim(line).empty()) accept(line);
    } catch (const Error& error) {
      throw Error(ErrorKind::io, fmt::format("line {} of stdin is no result: {}", number, error.message()),
                  hint);
    }
    line.clear();
  };
  for (pollfd input{descriptor, POLLIN, 0};; stop_.check()) {
    if (poll(&input, 1, CancelToken::poll_ms) <= 0) continue;
    const ssize_t got = read(descriptor, block.data(), block.size());
    if (got == 0) break;
    if (got < 0 && errno != EINTR && errno != EAGAIN) throw system_error("read", "stdin", errno);
    std::string_view rest(block.data(), std::max<ssize_t>(got, 0));
    for (size_t end = 0; (end = rest.find('\n')) != npos; rest.remove_prefix(end + 1)) {
      line += rest.substr(0, end);
      end_line();
    }
    line += rest;
  }
  end_line();
  throw Error(ErrorKind::io, "stdin ended before every work line had a result", hint);
}

void Cluster::accept(std::string_view text) {
  Json line = Json::parse(text);
  if (!line["round"].is_string() || !line["index"].is_number() ||
      !(line["result"].is_object() || line["error"].is_object()))
    throw Error(ErrorKind::data, "it needs `round`, `index`, and `result` or `error`");
  const auto index = static_cast<size_t>(line["index"].as_int());
  const std::scoped_lock lock(mutex_);
  const auto found = rounds_.find(line["round"].text());
  if (found == rounds_.end()) return;
  Round& round = found->second;
  if (index >= round.is_answered.size())
    throw Error(ErrorKind::data, fmt::format("its round has no index {}", line["index"].text()));
  if (round.is_answered[index]) return;
  round.is_answered[index] = true;
  round.answers.push_back(std::move(line));
  changed_.notify_all();
}

Json Cluster::await(const std::string& round, const CancelToken& cancel) {
  std::unique_lock lock(mutex_);
  std::deque<Json>& answers = rounds_.at(round).answers;
  while (answers.empty()) {
    cancel.check();
    if (fault_) throw Error(*fault_);
    changed_.wait_for(lock, std::chrono::milliseconds(CancelToken::poll_ms));
  }
  Json line = std::move(answers.front());
  answers.pop_front();
  return line;
}

void Cluster::run_round(size_t count, const std::function<Json(size_t)>& work, const Take& take,
                        const CancelToken& cancel) {
  const std::string round = random_uuid();
  const auto end = [&] {
    print_(Json::object({{"round", round}, {"done", true}}).dump() + '\n');
    const std::scoped_lock lock(mutex_);
    rounds_.erase(round);
  };
  {
    const std::scoped_lock lock(mutex_);
    rounds_.emplace(round, Round{std::vector<bool>(count)});
  }
  try {
    for (size_t index = 0; index < count; ++index) {
      Json line =
          Json::object({{"round", round}, {"index", index}, {"count", count}, {"format", work_format}});
      print_(line.set("work", work(index)).dump() + '\n');
    }
    for (size_t taken = 0; taken < count; ++taken) {
      const Json line = await(round, cancel);
      take(static_cast<size_t>(line["index"].as_int()), line);
    }
  } catch (...) {
    end();
    throw;
  }
  end();
}

}  // namespace inlet::spread
