import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

/** Discards a number of changes from a slot. Usage: WithDebezium COUNT NAME=VALUE... */
public class WithDebezium {
  public static void main(String[] arguments) {
    Properties properties = new Properties();
    properties.put("name", "bench");
    properties.put("topic.prefix", "bench");
    properties.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
    properties.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
    properties.put("database.password", System.getenv("PGPASSWORD"));
    properties.put("plugin.name", "pgoutput");
    properties.put("publication.autocreate.mode", "disabled");
    properties.put("snapshot.mode", "no_data");
    properties.put("tombstones.on.delete", "false");
    // With the defaults it sleeps for half a second whenever its small queue has run empty.
    properties.put("poll.interval.ms", "10");
    properties.put("max.batch.size", "8192");
    properties.put("max.queue.size", "32768");
    for (int i = 1; i < arguments.length; i++) {
      String[] pair = arguments[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }

    AtomicLong left = new AtomicLong(Long.parseLong(arguments[0]));
    // As Connect's records, so that nothing is serialised.
    DebeziumEngine.create(Connect.class)
        .using(properties)
        .using((succeeded, message, error) -> System.err.println(message))
        .notifying((records, committer) -> {
          if (left.addAndGet(-records.size()) <= 0) Runtime.getRuntime().halt(left.get() == 0 ? 0 : 1);
          committer.markBatchFinished();
        })
        .build()
        .run();
    Runtime.getRuntime().halt(1);
  }
}
