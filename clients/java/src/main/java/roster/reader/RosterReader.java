package roster.reader;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Holds a published dataset in memory and follows its versions. Any thread may use it. */
public final class RosterReader implements AutoCloseable {
  static final System.Logger LOG = System.getLogger("roster.reader");

  private static final long LONGEST_BACKOFF_MILLIS = 30_000;
  private static final long LONGEST_CLOSE_MILLIS = 30_000;

  private final Published published;
  private final Shard shard;
  private final boolean canary;
  private final Listener listener;
  private final Heartbeat heartbeat; // null if it does not acknowledge
  private final Thread follower; // null if it does not follow
  private final CountDownLatch closing = new CountDownLatch(1);
  private final Object refreshing = new Object();

  private volatile Version current;
  private Manifest newest; // as of the last refresh, if that went well

  private RosterReader(Builder settings) {
    published = settings.published;
    shard = settings.shard;
    canary = settings.canary;
    listener = settings.listener;
    heartbeat = settings.acks == null ? null : new Heartbeat(settings.acks, shard, canary, this::tellFailure);
    long millis = settings.followMillis;
    follower = millis == 0 ? null : new Thread(() -> follow(millis), "roster-follower");
  }

  /** Begins the settings of a reader. */
  public static Builder from(Source source) {
    return new Builder(source);
  }

  /** Returns the last good version. Use one for lookups that must agree with each other. */
  public Version current() {
    return current;
  }

  /**
   * Moves to the newest version on the reader's channel, and returns it. It never steps back.
   *
   * @throws RefusedException if a file is unfit; the last good version stays current
   */
  public Version refresh() throws IOException {
    synchronized (refreshing) {
      if (isClosed()) {
        throw new IllegalStateException("the reader is closed");
      }
      Version before = current;
      try {
        advance();
      } catch (Throwable e) {
        newest = null;
        if (current != null && !isClosed()) {
          acknowledge(Objects.requireNonNullElse(e.getMessage(), e.toString()));
          tellFailure(e);
        }
        throw e;
      }
      // First, so that an acknowledgement means that the program has taken the version up.
      if (current != before) {
        tell(() -> listener.onVersion(current));
      }
      acknowledge(null);
      return current;
    }
  }

  private void advance() throws IOException {
    long held = current == null ? 0 : current.number();
    newest = published.newest(held, newest);
    if (newest.version() == held && !newest.head().checksum().equals(current.manifest.head().checksum())) {
      throw new RefusedException(published.source(), Manifest.path(held), "is no longer the version that is held");
    }
    Manifest target = canary ? newest : published.stable(newest, held);
    if (target != null && target.version() > held) {
      Version next = current == null ? null : walkTo(target);
      if (next == null) {
        next = Update.load(published, target, shard);
      }
      listener.accept(next);
      current = next;
    }
  }

  /**
   * Applies each change up to the target, or returns null if that must be loaded in full. The
   * versions on the way are not served: one may be a canary that failed, or a load that was undone.
   */
  private Version walkTo(Manifest target) throws IOException {
    Version at = current;
    try {
      while (at.number() < target.version()) {
        Manifest next = at.number() + 1 == target.version() ? target : published.manifest(at.number() + 1);
        if (!next.follows(at.manifest, shard)) {
          return null;
        }
        at = Update.step(published, at, next, shard);
      }
      return at;
    } catch (RefusedException e) {
      if (target.needs(e.path(), shard)) {
        throw e; // a reload would only meet it again
      }
      LOG.log(Level.INFO, "roster: reloading version " + target.version() + ", since " + e.getMessage());
      return null;
    }
  }

  private void acknowledge(String problem) {
    if (heartbeat != null) {
      heartbeat.report(current, problem);
    }
  }

  private void tellFailure(Throwable failure) {
    tell(() -> listener.onFailure(failure));
  }

  private static void tell(Runnable call) {
    try {
      call.run();
    } catch (Throwable e) {
      LOG.log(Level.ERROR, "roster: the listener failed", e);
    }
  }

  private void follow(long millis) {
    long pause = millis;
    try {
      while (!closing.await(pause, TimeUnit.MILLISECONDS)) {
        try {
          refresh();
          pause = millis;
        } catch (Throwable told) {
          // Each try may be a full reload.
          pause = Math.max(millis, Math.min(2 * pause, LONGEST_BACKOFF_MILLIS));
        }
      }
    } catch (InterruptedException e) {
      if (!isClosed()) {
        tellFailure(e);
      }
    }
  }

  private boolean isClosed() {
    return closing.getCount() == 0;
  }

  /** Stops following, and withdraws the acknowledgement. Versions that are held stay usable. */
  @Override
  public void close() {
    closing.countDown();
    if (follower != null && follower != Thread.currentThread()) {
      follower.interrupt();
      await(follower);
    }
    if (heartbeat != null) {
      heartbeat.leave();
    }
  }

  /** Waits for a thread's end. The wait is bounded, since a source or a sink may hang. */
  static void await(Thread thread) {
    try {
      if (thread != Thread.currentThread()) {
        thread.join(LONGEST_CLOSE_MILLIS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** A reader's settings. By default it holds everything, and neither follows nor acknowledges. */
  public static final class Builder {
    private final Published published;
    private Shard shard = Shard.ALL;
    private boolean canary;
    private Listener listener = new Listener() {};
    private Heartbeat.Settings acks;
    private long followMillis;

    private Builder(Source source) {
      published = new Published(Objects.requireNonNull(source));
    }

    /** Holds only the members of one shard, counted from 0. */
    public Builder shard(int index, int of) {
      shard = new Shard(index, of);
      return this;
    }

    /** Serves versions before they are promoted. */
    public Builder canary() {
      canary = true;
      return this;
    }

    /** Refreshes at this interval on a daemon thread, and less often while that fails. */
    public Builder follow(Duration interval) {
      if (interval.toMillis() <= 0) {
        throw new IllegalArgumentException("the interval must be at least a millisecond, not " + interval);
      }
      followMillis = interval.toMillis();
      return this;
    }

    /** Sets who hears of new versions and of failures. */
    public Builder listener(Listener listener) {
      this.listener = Objects.requireNonNull(listener);
      return this;
    }

    /** Reports what is served under a name that no other reader has. A report lasts a minute. */
    public Builder acknowledge(String name, AckSink sink) {
      return acknowledge(name, sink, Duration.ofMinutes(1));
    }

    /** Sets how long a report lasts, too. It is repeated three times in that while. */
    public Builder acknowledge(String name, AckSink sink, Duration life) {
      acks = new Heartbeat.Settings(name, Objects.requireNonNull(sink), life);
      return this;
    }

    /** Loads and verifies the newest version on the reader's channel. */
    public RosterReader open() throws IOException {
      RosterReader reader = new RosterReader(this);
      reader.refresh();
      if (reader.follower != null) {
        reader.follower.setDaemon(true);
        reader.follower.start();
      }
      return reader;
    }

    /** Loads and verifies one version alone. Of the settings, only the shard counts. */
    public Version load(long number) throws IOException {
      return Update.load(published, published.manifest(number), shard);
    }
  }
}
