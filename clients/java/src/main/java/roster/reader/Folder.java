package roster.reader;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.UUID;

/** A dataset's folder on a local disk. */
record Folder(Path root) implements Source {
  @Override
  public InputStream open(String path) throws IOException {
    return Files.newInputStream(inside(path));
  }

  void putAck(String name, byte[] json) throws IOException {
    Path wanted = root.toRealPath().resolve("readers"); // a mistyped root is not made
    if (!Files.exists(wanted)) {
      Files.createDirectories(wanted);
    }
    Path readers = inside("readers");
    // Not createTempFile, whose file only this user could read.
    Path hidden = readers.resolve(".tmp-" + UUID.randomUUID());
    try {
      Files.write(hidden, json, StandardOpenOption.CREATE_NEW);
      Files.move(hidden, readers.resolve(name + ".json"), StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(hidden);
    }
  }

  private Path inside(String path) throws IOException {
    Path realRoot = root.toRealPath();
    Path real = realRoot.resolve(path).toRealPath();
    if (!real.startsWith(realRoot)) {
      throw new RefusedException(this, path, "is a link that leaves the dataset's folder");
    }
    return real;
  }

  @Override
  public String toString() {
    return root.toString();
  }
}
