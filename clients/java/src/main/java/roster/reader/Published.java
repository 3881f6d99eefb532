package roster.reader;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonParseException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.NoSuchFileException;

/** Reads a source's pointers, manifests and files, and returns none unchecked. */
record Published(Source source) {
  private static final int MOST_POINTER_BYTES = 4 << 10;
  private static final int MOST_MANIFEST_BYTES = 256 << 20;
  private static final int MOST_FILE_BYTES = 1 << 30;

  private record Pointer(long version) {}

  /**
   * Finds the newest manifest. It is not older than the version that is held, even behind a stale
   * cache. A manifest that is known, which may be null, is not read again while CURRENT names it.
   */
  Manifest newest(long held, Manifest known) throws IOException {
    long current = pointer("CURRENT", required("CURRENT", MOST_POINTER_BYTES));
    long version = Math.max(held, Math.max(current, pointer("UNBROKEN")));
    byte[] data = null;
    for (byte[] next; (next = optional(Manifest.path(version + 1), MOST_MANIFEST_BYTES)) != null; version++) {
      data = next;
    }
    if (data != null) {
      return Manifest.parse(source, version, data);
    }
    return known != null && known.version() == version && current == version ? known : manifest(version);
  }

  /** Returns the manifest to serve off the canary channel, or null if it is not past the one held. */
  Manifest stable(Manifest newest, long held) throws IOException {
    long version = newest.version();
    if (newest.head().stable() != 0) {
      version = Math.max(newest.head().stable(), promoted());
    }
    if (version > newest.version()) { // which does not vouch for the newest: a version between may have undone it
      try {
        return manifest(version);
      } catch (RefusedException e) {
        RosterReader.LOG.log(System.Logger.Level.WARNING, "roster: " + e.getMessage());
        version = newest.head().stable();
      }
    }
    return version <= held ? null : version == newest.version() ? newest : manifest(version);
  }

  /** A damaged pointer only keeps the reader at {@code stable}, until the next promotion mends it. */
  private long promoted() throws IOException {
    try {
      return pointer("PROMOTED");
    } catch (RefusedException e) {
      RosterReader.LOG.log(System.Logger.Level.WARNING, "roster: " + e.getMessage());
      return 0;
    }
  }

  Manifest manifest(long version) throws IOException {
    return Manifest.parse(source, version, required(Manifest.path(version), MOST_MANIFEST_BYTES));
  }

  byte[] file(Manifest.File file) throws IOException {
    if (file.bytes() < 0 || file.bytes() > MOST_FILE_BYTES) {
      throw new RefusedException(source, file.path(), "is listed with " + file.bytes() + " bytes; the limit is " + MOST_FILE_BYTES);
    }
    byte[] data = required(file.path(), (int) file.bytes());
    if (data.length != file.bytes()) {
      throw new RefusedException(source, file.path(), "is damaged: it has " + data.length + " of its " + file.bytes() + " bytes");
    }
    if (!Hashes.sha256(data, data.length).equals(file.sha256())) {
      throw new RefusedException(source, file.path(), "is damaged: it does not match its SHA-256");
    }
    return data;
  }

  /** Returns 0 if there is none. */
  private long pointer(String path) throws IOException {
    byte[] data = optional(path, MOST_POINTER_BYTES);
    return data == null ? 0 : pointer(path, data);
  }

  private long pointer(String path, byte[] data) throws RefusedException {
    try {
      Pointer pointer = Manifest.JSON.fromJson(new String(data, UTF_8), Pointer.class);
      if (pointer == null || pointer.version <= 0) {
        throw new JsonParseException("it names no version");
      }
      return pointer.version;
    } catch (JsonParseException e) {
      throw RefusedException.damaged(source, path, e);
    }
  }

  private byte[] optional(String path, int limit) throws IOException {
    try {
      return read(path, limit);
    } catch (NoSuchFileException | FileNotFoundException e) {
      return null;
    }
  }

  private byte[] required(String path, int limit) throws IOException {
    try {
      return read(path, limit);
    } catch (NoSuchFileException | FileNotFoundException e) {
      String reason = e instanceof NoSuchFileException missing ? missing.getReason() : null;
      throw new RefusedException(source, path, reason == null ? "is missing" : "is missing: " + reason, e);
    }
  }

  private byte[] read(String path, int limit) throws IOException {
    try (InputStream in = source.open(path)) {
      byte[] data = in.readNBytes(limit);
      if (in.read() >= 0) {
        throw new RefusedException(source, path, "is damaged: it has more than " + limit + " bytes");
      }
      return data;
    } catch (NoSuchFileException | FileNotFoundException | RefusedException e) {
      throw e;
    } catch (IOException e) {
      throw new IOException(source + "/" + path + " cannot be read: " + e, e);
    }
  }
}
