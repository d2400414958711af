#include "engine/transfer.h"

#include <algorithm>

#include "engine/conformer.h"
#include "engine/scan.h"

namespace inlet {
namespace {

/// The largest batch that is worth copying to join it with others.
constexpr size_t gathered_rows_max = Batch::rows_target / 16;
constexpr size_t gathered_bytes_max = Batch::bytes_target / 16;

class Workers {
 public:
  Workers(const Transfer& transfer, Transferred& result) : transfer_(transfer), result_(result) {}

  void run(Cores& cores, const LoadContext& context) {
    share_splits(transfer_.splits.size(), transfer_.writing.keeps_order() ? 1 : cores.count(), cores,
                 context.cancel, [&](const NextSplit& next, const CancelToken& cancel) {
                   load_splits(next, {context.findings, cancel});
                 });
    result_.splits += transfer_.splits.size();
  }

 private:
  /// What a worker keeps from split to split.
  struct Worker {
    LoadContext context;
    Batch read;
    Batch conformed;
    /// The rows of small batches, which would cost a writer nearly as much as full ones.
    Batch gathered;
    std::unique_ptr<BatchWriter> writer = {};
    uint64_t rows = 0;
    uint64_t rows_left_out = 0;
  };

  BatchWriter& writer_of(Worker& worker) {
    if (!worker.writer) worker.writer = transfer_.writing.open_writer(worker.context);
    return *worker.writer;
  }

  /// Fills Merge::change_columns.
  static void number_changes(Worker& worker, const std::vector<uint8_t>& deletes, int64_t& sequence) {
    Column& deleted = worker.conformed.columns.back();
    Column& sequences = *std::prev(worker.conformed.columns.end(), 2);
    for (const uint8_t is_delete : deletes) {
      sequences.append(sequence++);
      deleted.append(is_delete);
    }
  }

  void write_gathered(Worker& worker) {
    if (worker.gathered.rows() > 0) writer_of(worker).write(worker.gathered);
    worker.gathered.clear();
  }

  void write(Worker& worker) {
    const Batch& batch = worker.conformed;
    worker.rows += batch.rows();
    if (batch.rows() > gathered_rows_max || transfer_.writing.keeps_order() ||
        batch.byte_size() > gathered_bytes_max) {
      write_gathered(worker);
      return writer_of(worker).write(batch);
    }
    for (size_t i = 0; i < batch.columns.size(); ++i)
      worker.gathered.columns[i].append_range(batch.columns[i], 0, batch.rows());
    if (worker.gathered.rows() >= Batch::rows_target || worker.gathered.byte_size() >= Batch::bytes_target)
      write_gathered(worker);
  }

  void load_split(Worker& worker, size_t index) {
    const Json& split = transfer_.splits[index];
    Provenance provenance = transfer_.provenance;
    provenance.file = transfer_.source.file_of(split);
    provenance.origin = transfer_.source.origin_of(split);
    if (transfer_.writing.keeps_order()) writer_of(worker).begin_split(provenance.file);
    KeyRepeats* repeats = transfer_.pass.holds_changes(split) ? nullptr : transfer_.repeats;
    int64_t sequence = first_sequence_of(result_.splits + index);
    const std::unique_ptr<BatchReader> reader = transfer_.source.open(split, worker.context);
    for (; reader->read(worker.read); worker.read.clear(), worker.conformed.clear()) {
      worker.context.cancel.check();
      const size_t rows_read = worker.read.rows();
      transfer_.rows_seen += rows_read;
      transfer_.pass.filter(worker.read);
      const size_t rows_new = worker.read.rows();
      const std::vector<uint8_t> deletes = transfer_.choice.apply(worker.read);
      worker.rows_left_out += rows_new - deletes.size();
      if (transfer_.merges) number_changes(worker, deletes, sequence);
      provenance.reader = worker.read.rows() == rows_read ? reader.get() : nullptr;
      transfer_.conformer.apply(worker.read, worker.conformed, worker.context.findings, provenance);
      if (worker.conformed.rows() > 0) writer_of(worker).screen(worker.conformed);
      if (repeats != nullptr) repeats->see(worker.conformed);
      if (worker.conformed.rows() > 0) write(worker);
    }
  }

  void load_splits(const NextSplit& next, const LoadContext& context) {
    const Schema& target = transfer_.writing.schema();
    const Schema written = transfer_.merges ? with_change_columns(target) : target;
    Worker worker{context, Batch(transfer_.schema), Batch(written), Batch(written)};
    while (const std::optional<size_t> split = next()) load_split(worker, *split);
    write_gathered(worker);
    const std::optional<Json> receipt = worker.writer ? std::optional(worker.writer->finish()) : std::nullopt;
    const std::scoped_lock lock(mutex_);
    result_.rows += worker.rows;
    result_.rows_left_out += worker.rows_left_out;
    if (receipt) result_.receipts.push_back(*receipt);
  }

  const Transfer& transfer_;
  std::mutex mutex_;
  Transferred& result_;
};

}  // namespace

Schema with_change_columns(Schema schema) {
  std::ranges::move(Merge::change_columns(), std::back_inserter(schema));
  return schema;
}

void run_transfer(const Transfer& transfer, Cores& cores, const LoadContext& context, Transferred& moved) {
  Workers(transfer, moved).run(cores, context);
}

}  // namespace inlet
