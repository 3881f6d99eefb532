package roster.reader;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Repeats a reader's acknowledgement. It has its own thread, so that a long reload does not let that expire. */
final class Heartbeat {
  record Settings(String name, AckSink sink, Duration life) {
    Settings {
      if (!name.matches("[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}")) {
        throw new IllegalArgumentException("the reader name \"" + name + "\" must be 1 to 128 letters, digits and _ . @ - and start with a letter or digit");
      }
      if (life.compareTo(Duration.ofSeconds(1)) < 0 || life.compareTo(Duration.ofHours(1)) > 0) {
        throw new IllegalArgumentException("an acknowledgement lasts from a second to an hour, not " + life);
      }
    }
  }

  private static final int MOST_PROBLEM_CHARS = 1000;

  private record Report(Version version, String problem) {}

  private final Settings settings;
  private final Shard shard;
  private final boolean canary;
  private final Consumer<Throwable> onFailure;
  private final Semaphore news = new Semaphore(0);
  private final Thread thread = new Thread(this::run, "roster-heartbeat");
  private volatile Report report;
  private volatile boolean leaving;

  Heartbeat(Settings settings, Shard shard, boolean canary, Consumer<Throwable> onFailure) {
    this.settings = settings;
    this.shard = shard;
    this.canary = canary;
    this.onFailure = onFailure;
    thread.setDaemon(true);
  }

  /** Sets what is acknowledged; the problem may be null. The first call starts the beat. Calls do not overlap. */
  void report(Version version, String problem) {
    Report before = report;
    report = new Report(version, problem);
    if (before == null) {
      thread.start();
    } else if (!before.equals(report)) {
      news.release();
    }
  }

  /** Sends a last acknowledgement, which has expired, and waits for that. */
  void leave() {
    leaving = true;
    news.release();
    RosterReader.await(thread);
  }

  private void run() {
    try {
      while (!leaving) {
        send(settings.life);
        if (news.tryAcquire(settings.life.toMillis() / 3, TimeUnit.MILLISECONDS)) {
          news.drainPermits();
        }
      }
      send(Duration.ZERO);
    } catch (InterruptedException e) {
      onFailure.accept(e);
    }
  }

  private void send(Duration life) {
    try {
      settings.sink.put(settings.name, spell(report, life));
    } catch (Throwable e) {
      onFailure.accept(new IOException("the acknowledgement of " + settings.name + " failed: " + e, e));
    }
  }

  private byte[] spell(Report report, Duration life) {
    JsonObject ack = new JsonObject();
    ack.addProperty("format", 1);
    ack.addProperty("name", settings.name);
    ack.addProperty("canary", canary);
    if (shard.of() > 1) {
      ack.addProperty("shard", shard.index());
      ack.addProperty("shards", shard.of());
    }
    ack.addProperty("version", report.version.number());
    ack.addProperty("manifest", report.version.manifest.head().checksum());
    ack.addProperty("digest", report.version.digest());
    if (report.problem != null) {
      ack.addProperty("problem", report.problem.substring(0, Math.min(report.problem.length(), MOST_PROBLEM_CHARS)));
    }
    Instant now = Instant.now();
    ack.addProperty("at", now.toString());
    ack.addProperty("expires", now.plus(life).toString());
    return ack.toString().getBytes(UTF_8);
  }
}
