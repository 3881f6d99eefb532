package roster.reader;

/** Hears what a reader does. Calls come from several threads, and hold up the reader while they last. */
public interface Listener {
  /** Tells of a version that has become current, the first one too. */
  default void onVersion(Version version) {}

  /** Tells of a failed refresh or acknowledgement. The last good version stays current. By default it is logged. */
  default void onFailure(Throwable failure) {
    RosterReader.LOG.log(System.Logger.Level.WARNING, "roster: " + failure);
  }
}
