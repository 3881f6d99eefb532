package roster.check;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.LongStream;
import org.roaringbitmap.RoaringBitmap;
import org.roaringbitmap.longlong.Roaring64Bitmap;
import org.roaringbitmap.longlong.Roaring64NavigableMap;
import roster.reader.AckSink;
import roster.reader.Listener;
import roster.reader.Members;
import roster.reader.RefusedException;
import roster.reader.RosterReader;
import roster.reader.Source;
import roster.reader.Version;

/** Lets TestJava in internal/endtoend use the library: a line of JSON in, and one out. It judges nothing. */
public final class Driver {
  private static final long VETOED = 999_999; // as a member of item 1
  private static final long ASSERTED = 999_998; // makes accept throw an Error
  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  private record Settings(String from, int shard, int shards, boolean canary, long followMillis,
      String name, String acks, String token, long lifeMillis, boolean faulty) {}

  private record Request(String op, int reader, Settings settings, long version, long[] probes, List<String> strings) {}

  private record Answers(long count, long[] members, long[] contained, long[] and64, long[] and32) {}

  private static final class Reply {
    String error;
    String refused;
    int reader;
    long version;
    long items;
    long members;
    String digest;
    final Map<Long, Map<String, Answers>> sets = new HashMap<>();
    final Map<Long, String> attrs = new HashMap<>();
    final Map<String, Map<Long, String>> names = new HashMap<>();
    List<String> opened;
    List<String> heard;
    long allocated;
    String printed;
  }

  /** A reader, with all that it has opened and told. */
  private static final class Watched implements Listener {
    final List<String> opened = new CopyOnWriteArrayList<>();
    final List<String> heard = new CopyOnWriteArrayList<>();
    RosterReader reader;
    Version earlier; // than the last refresh
    boolean faulty; // onVersion, onFailure and the first acknowledgement throw Errors

    @Override
    public void accept(Version version) throws IOException {
      if (version.lookup(1, "member").contains(VETOED)) {
        throw new IOException("the program vetoes version " + version.number());
      }
      if (version.lookup(1, "member").contains(ASSERTED)) {
        throw new AssertionError("an assertion fails on version " + version.number());
      }
    }

    @Override
    public void onVersion(Version version) {
      hear("version " + version.number());
    }

    @Override
    public void onFailure(Throwable failure) {
      hear(failure.getMessage());
    }

    private void hear(String news) {
      heard.add(news);
      if (faulty) {
        throw new AssertionError("the listener is faulty");
      }
    }
  }

  private final Map<Integer, Watched> readers = new HashMap<>();

  private Driver() {}

  public static void main(String[] args) throws IOException {
    Gson json = new Gson();
    Driver driver = new Driver();
    PrintStream out = new PrintStream(System.out, true, UTF_8);
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      Reply reply = new Reply();
      try {
        driver.serve(json.fromJson(line, Request.class), reply);
      } catch (IOException | ReflectiveOperationException | RuntimeException e) {
        reply.error = e.toString();
        reply.refused = e instanceof RefusedException refusal ? refusal.path() : null;
      }
      out.println(json.toJson(reply));
    }
  }

  private void serve(Request request, Reply reply) throws IOException, ReflectiveOperationException {
    Watched watched = readers.getOrDefault(request.reader, new Watched());
    switch (request.op) {
      case "open" -> {
        watched.reader = builder(request.settings, watched).open();
        reply.reader = readers.size() + 1;
        readers.put(reply.reader, watched);
      }
      case "refresh" -> {
        watched.earlier = watched.reader.current();
        watched.opened.clear();
        long before = THREADS.getCurrentThreadAllocatedBytes();
        reply.version = watched.reader.refresh().number();
        reply.allocated = THREADS.getCurrentThreadAllocatedBytes() - before;
      }
      case "current" -> describe(watched.reader.current(), request, reply);
      case "earlier" -> describe(watched.earlier, request, reply);
      case "load" -> describe(builder(request.settings, watched).load(request.version), request, reply);
      case "contains" -> probe(watched.reader.current(), request.probes, reply);
      case "close" -> watched.reader.close();
      case "example" -> reply.printed = runExample(request.settings.from);
      default -> throw new IllegalArgumentException(request.op);
    }
    reply.opened = watched.opened;
    reply.heard = watched.heard;
  }

  private static RosterReader.Builder builder(Settings settings, Watched watched) {
    Source source = settings.from.startsWith("http") ? Source.http(URI.create(settings.from)) : Source.folder(Path.of(settings.from));
    RosterReader.Builder builder = RosterReader.from(new Source() {
      @Override
      public InputStream open(String path) throws IOException {
        watched.opened.add(path);
        return source.open(path);
      }

      @Override
      public String toString() {
        return source.toString();
      }
    }).listener(watched);
    watched.faulty = settings.faulty;
    if (settings.shards > 0) {
      builder.shard(settings.shard, settings.shards);
    }
    if (settings.canary) {
      builder.canary();
    }
    if (settings.followMillis > 0) {
      builder.follow(Duration.ofMillis(settings.followMillis));
    }
    if (!settings.name.isEmpty()) {
      AckSink sink = settings.acks.startsWith("http")
          ? AckSink.api(URI.create(settings.acks), "default", settings.token)
          : AckSink.folder(Path.of(settings.acks));
      AtomicBoolean fails = new AtomicBoolean(settings.faulty);
      builder.acknowledge(settings.name, (name, json) -> {
        if (fails.getAndSet(false)) {
          throw new AssertionError("the sink is faulty");
        }
        sink.put(name, json);
      }, Duration.ofMillis(settings.lifeMillis));
    }
    return builder;
  }

  private static void describe(Version version, Request request, Reply reply) {
    long[] probes = LongStream.concat(LongStream.of(request.probes), request.strings.stream().mapToLong(Version::id)).sorted().toArray();
    reply.version = version.number();
    reply.items = version.itemCount();
    reply.members = version.memberCount();
    reply.digest = version.digest();
    LongStream.of(probes).forEach(item -> version.attrs(item).ifPresent(attrs -> reply.attrs.put(item, attrs)));
    Roaring64NavigableMap wide = Roaring64NavigableMap.bitmapOf(probes);
    RoaringBitmap narrow = RoaringBitmap.bitmapOf(LongStream.of(probes).filter(id -> id >>> 32 == 0).mapToInt(id -> (int) id).toArray());
    version.items().forEach(item -> {
      Map<String, Answers> dims = new HashMap<>();
      reply.sets.put(item, dims);
      version.itemName(item).ifPresent(name -> reply.names.computeIfAbsent("", dim -> new HashMap<>()).put(item, name));
      for (String dim : version.dims(item)) {
        Members set = version.itemName(item).map(name -> version.lookup(name, dim)).orElse(version.lookup(item, dim));
        Roaring64Bitmap and64 = set.and(wide);
        RoaringBitmap and32 = set.and(narrow);
        long[] unsigned = and32.stream().mapToLong(Integer::toUnsignedLong).toArray();
        LongStream.of(unsigned).forEach(id -> and32.remove((int) id)); // the result is the caller's to change
        dims.put(dim, new Answers(set.count(), set.stream().toArray(), LongStream.of(probes).filter(set::contains).toArray(), and64.toArray(), unsigned));
        set.stream().forEach(member -> version.memberName(dim, member).filter(set::contains)
            .ifPresent(name -> reply.names.computeIfAbsent(dim, key -> new HashMap<>()).put(member, name)));
      }
    });
  }

  /** Counts the members of item 1 among the ids, and what that allocates. */
  private static void probe(Version version, long[] ids, Reply reply) {
    String dim = version.dims(1).get(0);
    long before = THREADS.getCurrentThreadAllocatedBytes();
    for (long id : ids) {
      reply.members += version.lookup(1, dim).contains(id) ? 1 : 0;
    }
    reply.allocated = THREADS.getCurrentThreadAllocatedBytes() - before;
  }

  private static String runExample(String folder) throws ReflectiveOperationException {
    PrintStream out = System.out;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, UTF_8));
    try {
      Class.forName("Example").getMethod("main", String[].class).invoke(null, (Object) new String[] {folder});
    } finally {
      System.setOut(out);
    }
    return printed.toString(UTF_8);
  }
}
