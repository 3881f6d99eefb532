package roster.reader;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;

/** Where acknowledgements go. Implement it to write to HDFS or S3. */
@FunctionalInterface
public interface AckSink {
  /** Replaces {@code readers/<name>.json} in the dataset's folder, atomically. */
  void put(String name, byte[] json) throws IOException;

  /** Writes into a dataset's local folder. */
  static AckSink folder(Path folder) {
    return new Folder(folder)::putAck;
  }

  /** Sends to the API of {@code roster run}, such as {@code http://127.0.0.1:7370}. The token may be null. */
  static AckSink api(URI base, String dataset, String token) {
    if (token != null && !token.matches("[ -~]*")) {
      // The JDK's own refusal would quote it.
      throw new IllegalArgumentException("the token holds a line break, or another character that a header cannot");
    }
    Http api = new Http(base);
    return (name, json) -> api.put("v1/datasets/" + dataset + "/readers/" + name, token, json);
  }
}
