package roster.reader;

import java.io.IOException;

/**
 * A published file is damaged, missing, of a newer format or outside the dataset's folder. Any
 * other {@link IOException} means that the source could not be read.
 */
public final class RefusedException extends IOException {
  private static final long serialVersionUID = 1;

  private final String path;

  RefusedException(Object source, String path, String problem, Throwable cause) {
    super(source + "/" + path + " " + problem, cause);
    this.path = path;
  }

  RefusedException(Object source, String path, String problem) {
    this(source, path, problem, null);
  }

  /** For a file whose decoding failed. The libraries report that with unchecked exceptions too. */
  static RefusedException damaged(Source source, String path, Exception cause) {
    String reason = cause.getMessage() == null ? cause.toString() : cause.getMessage();
    return new RefusedException(source, path, "is damaged: " + reason, cause);
  }

  /** Returns the file's path in the dataset's folder. */
  public String path() {
    return path;
  }
}
