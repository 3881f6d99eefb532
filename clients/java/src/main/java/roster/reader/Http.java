package roster.reader;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.file.NoSuchFileException;

/**
 * The paths under a URL. It uses HttpURLConnection because Java 17's HttpClient has no time limit
 * for a body that stalls.
 */
final class Http implements Source {
  private static final int SILENCE_MILLIS = 10_000;

  private final String base;

  Http(URI base) {
    boolean web = "http".equals(base.getScheme()) || "https".equals(base.getScheme());
    String host = base.getRawAuthority();
    if (!web || host == null || host.contains("@") || base.getRawQuery() != null || base.getRawFragment() != null) {
      // It is not quoted, since those parts may be secrets.
      throw new IllegalArgumentException("the URL must be http or https, with a host and no user, query or fragment");
    }
    this.base = base.toASCIIString().replaceFirst("/+$", "");
  }

  @Override
  public InputStream open(String path) throws IOException {
    HttpURLConnection request = request(path);
    if (!path.contains("/")) { // the pointers are the only files that change
      request.setRequestProperty("Cache-Control", "no-cache");
    }
    int status = request.getResponseCode();
    if (status == 200) {
      return request.getInputStream();
    }
    String answer = describe(request);
    // S3 answers 403 for a missing file to those who may not list.
    if (status == 404 || status == 410 || status == 403) {
      throw new NoSuchFileException(path, null, "the server answered " + status);
    }
    throw new IOException(answer);
  }

  void put(String path, String token, byte[] json) throws IOException {
    HttpURLConnection request = request(path);
    request.setRequestMethod("PUT");
    request.setRequestProperty("Content-Type", "application/json");
    if (token != null && !token.isEmpty()) {
      request.setRequestProperty("Authorization", "Bearer " + token);
    }
    request.setDoOutput(true);
    try (OutputStream body = request.getOutputStream()) {
      body.write(json);
    }
    if (request.getResponseCode() / 100 != 2) {
      throw new IOException(request.getURL() + ": " + describe(request));
    }
    request.getInputStream().close();
  }

  private HttpURLConnection request(String path) throws IOException {
    String escaped = URLEncoder.encode(path, UTF_8).replace("+", "%20").replace("%2F", "/");
    HttpURLConnection request = (HttpURLConnection) URI.create(base + "/" + escaped).toURL().openConnection();
    request.setInstanceFollowRedirects(false);
    request.setConnectTimeout(SILENCE_MILLIS);
    request.setReadTimeout(SILENCE_MILLIS);
    request.setRequestProperty("Accept", "*/*");
    return request;
  }

  /** Reads a failure's body, which also frees the connection for the next request. */
  private static String describe(HttpURLConnection request) throws IOException {
    try (InputStream body = request.getErrorStream()) {
      String text = body == null ? "" : new String(body.readNBytes(300), UTF_8);
      return ("the server answered " + request.getResponseCode() + " " + text).replaceAll("\\s+", " ").strip();
    }
  }

  @Override
  public String toString() {
    return base;
  }
}
