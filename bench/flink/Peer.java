import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/**
 * The job that roster replaces: read JSON events, keep the highest sequence of each pair in keyed
 * state, checkpoint, and emit the changes. Arguments: broker, topic, state backend, folder, and the
 * XXH64 of the dimension's name. It prints its time and what the changes add up to.
 */
public final class Peer {
  private static final AtomicLong FIRST_EVENT = new AtomicLong();
  private static final AtomicLong LAST_CHANGE = new AtomicLong();
  private static final AtomicLong MEMBERS = new AtomicLong();
  private static final AtomicLong DIGEST = new AtomicLong();

  /** Item, member, and twice the sequence plus one for a removal. */
  private static final TypeInformation<Tuple3<Long, Long, Long>> EVENT =
      Types.TUPLE(Types.LONG, Types.LONG, Types.LONG);

  private Peer() {}

  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("state.backend.type", args[2]);
    settings.setString("execution.checkpointing.dir", "file://" + args[3] + "/checkpoints");
    settings.setString("execution.checkpointing.incremental", "true");
    settings.setString("io.tmp.dirs", args[3]);
    settings.setString("taskmanager.memory.managed.size", "4g");
    settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("heartbeat.timeout", "10 min");
    settings.setString("restart-strategy.type", "none");
    for (String key :
        new String[] {
          "rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"
        }) {
      settings.setString(key, "127.0.0.1");
    }
    int cores = Runtime.getRuntime().availableProcessors();
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(cores, settings);
    env.enableCheckpointing(Duration.ofSeconds(30).toMillis());
    env.getCheckpointConfig().setMinPauseBetweenCheckpoints(Duration.ofSeconds(30).toMillis());

    KafkaSource<Tuple3<Long, Long, Long>> source =
        KafkaSource.<Tuple3<Long, Long, Long>>builder()
            .setBootstrapServers(args[0])
            .setTopics(args[1])
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setBounded(OffsetsInitializer.latest())
            .setProperty("isolation.level", "read_committed")
            .setProperty("max.poll.records", "10000")
            .setProperty("receive.buffer.bytes", "-1")
            .setValueOnlyDeserializer(new Events())
            .build();
    env.fromSource(source, WatermarkStrategy.noWatermarks(), "events", EVENT)
        .keyBy(e -> Tuple2.of(e.f0, e.f1), Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
        .flatMap(new Changes(), EVENT)
        .sinkTo(new Totals(Long.parseUnsignedLong(args[4])));
    env.execute("peer");
    System.out.printf(
        "{\"version\":\"%s\",\"nanoseconds\":%d,\"members\":%d,\"digest\":\"%016x\"}%n",
        Configuration.class.getPackage().getImplementationVersion(),
        LAST_CHANGE.get() - FIRST_EVENT.get(),
        MEMBERS.get(),
        DIGEST.get());
  }

  private static final class Events
      extends AbstractDeserializationSchema<Tuple3<Long, Long, Long>> {
    private static final long serialVersionUID = 1;
    private static final JsonFactory JSON = new JsonFactory();

    Events() {
      super(EVENT);
    }

    @Override
    public Tuple3<Long, Long, Long> deserialize(byte[] message) throws IOException {
      if (FIRST_EVENT.get() == 0) {
        FIRST_EVENT.compareAndSet(0, System.nanoTime());
      }
      long item = 0;
      long member = 0;
      long order = 0;
      try (JsonParser parser = JSON.createParser(message)) {
        parser.nextToken();
        for (String key; (key = parser.nextFieldName()) != null; ) {
          parser.nextToken();
          switch (key) {
            case "item" -> item = parser.getLongValue();
            case "member" -> member = parser.getLongValue();
            case "seq" -> order |= parser.getLongValue() << 1;
            case "op" -> order |= parser.getText().equals("remove") ? 1 : 0;
            default -> parser.skipChildren();
          }
        }
      }
      return Tuple3.of(item, member, order);
    }
  }

  private static final class Changes
      extends RichFlatMapFunction<Tuple3<Long, Long, Long>, Tuple3<Long, Long, Long>> {
    private static final long serialVersionUID = 1;
    private transient ValueState<Long> highest;

    @Override
    public void open(OpenContext context) {
      highest = getRuntimeContext().getState(new ValueStateDescriptor<>("highest", Types.LONG));
    }

    @Override
    public void flatMap(Tuple3<Long, Long, Long> event, Collector<Tuple3<Long, Long, Long>> out)
        throws IOException {
      Long had = highest.value();
      if (had != null && had >= event.f2) {
        return;
      }
      highest.update(event.f2);
      long wasRemoved = had == null ? 1 : had & 1;
      if (wasRemoved != (event.f2 & 1)) {
        out.collect(event);
      }
    }
  }

  /** Sums the changes into roster's digest, and writes nothing. */
  private record Totals(long dimHash) implements Sink<Tuple3<Long, Long, Long>> {
    @Override
    public SinkWriter<Tuple3<Long, Long, Long>> createWriter(WriterInitContext context) {
      return new SinkWriter<>() {
        private long members;
        private long digest;

        @Override
        public void write(Tuple3<Long, Long, Long> change, Context unused) {
          long sign = 1 - 2 * (change.f2 & 1);
          members += sign;
          digest += sign * mix(mix(mix(change.f0) + dimHash) ^ change.f1);
        }

        @Override
        public void flush(boolean endOfInput) {
          if (endOfInput) {
            LAST_CHANGE.accumulateAndGet(System.nanoTime(), Math::max);
          }
        }

        @Override
        public void close() {
          MEMBERS.addAndGet(members);
          DIGEST.addAndGet(digest);
        }
      };
    }
  }

  private static long mix(long x) {
    x = (x ^ x >>> 30) * 0xbf58476d1ce4e5b9L;
    x = (x ^ x >>> 27) * 0x94d049bb133111ebL;
    return x ^ x >>> 31;
  }
}
