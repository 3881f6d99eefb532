package roster.reader;

import java.io.IOException;

/** Hears what a reader does. Calls come from several threads, and hold up the reader while they last. */
public interface Listener {
  /** Sees each version before it is served, and vetoes it by throwing. The refresh then fails, and the next asks again. */
  default void accept(Version version) throws IOException {}

  /** Tells of a version that has become current, the first one too. */
  default void onVersion(Version version) {}

  /** Tells of a failed refresh or acknowledgement. The last good version stays current. By default it is logged. */
  default void onFailure(Throwable failure) {
    RosterReader.LOG.log(System.Logger.Level.WARNING, "roster: " + failure);
  }
}
