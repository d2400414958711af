#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "connectors/postgres/changes/pgoutput.h"
#include "connectors/postgres/session.h"
#include "task/change_stream.h"

namespace inlet::postgres {

/// What a stream reads on the server.
struct SlotNames {
  explicit SlotNames(const StreamName& name);

  std::string slot;
  bool owns_slot;
  /// The user's, or two of ours: one of all changes, then one of inserts for the tables whose own updates
  /// would fail in the first.
  std::vector<std::string> publications;
  bool owns_publications;
};

struct SlotFacts {
  /// It is a lasting slot of this database, for pgoutput.
  bool fits = false;
  /// The server has removed log that it needs.
  bool is_lost = false;
  /// No earlier transaction can be read. 0 while the slot is being made.
  Lsn confirmed = 0;
  /// The log is kept from here.
  Lsn restart = 0;
  /// How far the server had written its log.
  Lsn log_end = 0;
};

/// A stream's ordinary session. It is outside the pool, since it lasts as long as the stream, and is opened
/// again when it has been lost. Thread-safe.
class StreamControl {
 public:
  /// Connects later. `cancel` outlives it.
  StreamControl(std::string url, const StreamName& name, const CancelToken& cancel)
      : url_(std::move(url)), names_(name), cancel_(cancel) {}

  const std::string& url() const { return url_; }
  const SlotNames& names() const { return names_; }
  const CancelToken& cancel() const { return cancel_; }

  /// Gives the result of `work`, which has the connection to itself.
  template <class Work>
  auto use(const Work& work) {
    const std::scoped_lock lock(mutex_);
    try {
      return work(connection());
    } catch (...) {
      connection_.reset();
      throw;
    }
  }
  std::vector<Result> run(const std::string& statements);
  /// The first result of run.
  Result query(const std::string& statements) { return std::move(run(statements).at(0)); }
  int server_version();

  std::optional<SlotFacts> fetch_slot();
  /// As ChangeStream::fetch_kept_streams.
  std::vector<std::string> fetch_own_streams();
  /// As ChangeStream::fetch_end. Decoding reaches it without any further write.
  Lsn fetch_end();
  /// A commit is in the log, and so in the stream, a moment before other sessions see it.
  void await_visibility(uint32_t transaction);
  /// Runs `step` again for a few seconds while the slot is in use, since the WAL sender of a process that has
  /// just ended may still have it. Then throws StreamBusy.
  void when_slot_is_free(const std::function<void()>& step) const;

 private:
  SourceConnection& connection();

  std::string url_;
  SlotNames names_;
  const CancelToken& cancel_;
  std::mutex mutex_;
  std::unique_ptr<SourceConnection> connection_;
};

/// An expression of type text[].
std::string text_array(const std::vector<std::string>& items);

/// A WAL sender's session, with the settings pinned.
std::unique_ptr<Connection> open_sender(const std::string& url, const CancelToken& cancel);

}  // namespace inlet::postgres
