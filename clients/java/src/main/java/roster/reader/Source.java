package roster.reader;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;

/**
 * A dataset's published folder. Implement it to read from HDFS or S3. Its {@code toString} names
 * it in errors, and so must hold no secret.
 */
@FunctionalInterface
public interface Source {
  /**
   * Opens a file. The path is relative, with slashes, and has no {@code ..} in it.
   *
   * @throws java.nio.file.NoSuchFileException if there is none; FileNotFoundException will do too
   */
  InputStream open(String path) throws IOException;

  /** Reads a local folder, such as {@code roster-data/out/default}. It follows no link out of it. */
  static Source folder(Path folder) {
    return new Folder(folder);
  }

  /** Reads a folder that a web server or a CDN serves. It lists nothing, and follows no redirect. */
  static Source http(URI folder) {
    return new Http(folder);
  }
}
