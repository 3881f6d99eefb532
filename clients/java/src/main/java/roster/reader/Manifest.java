package roster.reader;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import com.google.gson.Strictness;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;

/** The keys of a manifest that a reader needs. Its own lists and totals are {@code whole}. */
record Manifest(Head head, Part whole) {
  static final Gson JSON = new GsonBuilder().setStrictness(Strictness.STRICT).create();

  private static final int FORMAT = 1;
  private static final String CHECKSUM_KEY = ",\"checksum\":\"";

  record Head(long version, String checksum, String base, boolean reset, long stable,
      List<Part> shards, Texts attrs, Map<String, Texts> names) {
    Head {
      shards = orEmpty(shards);
      attrs = Objects.requireNonNullElse(attrs, new Texts(null, null));
      names = Objects.requireNonNullElse(names, Map.of());
    }
  }

  /** All members, or a shard's. */
  record Part(long items, long members, String digest, List<File> snapshot, List<File> deltas, List<File> change) {
    Part {
      snapshot = orEmpty(snapshot);
      deltas = orEmpty(deltas);
      change = orEmpty(change);
    }
  }

  record Texts(List<File> files, List<File> change) {
    Texts {
      files = orEmpty(files);
      change = orEmpty(change);
    }
  }

  record File(String path, String sha256, long bytes) {}

  private static <T> List<T> orEmpty(List<T> list) {
    return list == null ? List.of() : list;
  }

  static String path(long version) {
    return String.format(Locale.ROOT, "versions/%020d.json", version);
  }

  static Manifest parse(Source source, long version, byte[] data) throws RefusedException {
    String path = path(version);
    try {
      JsonObject json = JSON.fromJson(new String(data, UTF_8), JsonObject.class);
      if (json == null || !json.has("format")) {
        throw new IllegalArgumentException("it names no format");
      }
      long format = json.get("format").getAsLong();
      if (format > FORMAT) {
        throw new RefusedException(source, path, "has the newer format " + format + "; upgrade this reader, which knows format " + FORMAT);
      }
      Manifest m = new Manifest(JSON.fromJson(json, Head.class), JSON.fromJson(json, Part.class));
      for (File file : m.allFiles().toList()) {
        if (!staysInside(file.path())) {
          throw new RefusedException(source, path, "names \"" + file.path() + "\", a path that leaves the dataset's folder");
        }
      }
      int end = new String(data, ISO_8859_1).lastIndexOf(CHECKSUM_KEY);
      if (end < 0 || !Hashes.sha256(data, end).equals(m.head.checksum)) {
        throw new IllegalArgumentException("it does not match its checksum");
      }
      if (m.version() != version) {
        throw new IllegalArgumentException("it holds version " + m.version());
      }
      return m;
    } catch (RuntimeException e) {
      throw RefusedException.damaged(source, path, e);
    }
  }

  /** A backslash or a colon would lead elsewhere on Windows, or in a Hadoop path. */
  private static boolean staysInside(String path) {
    return path.chars().noneMatch(c -> c == '\\' || c == ':' || c < ' ')
        && Stream.of(path.split("/", -1)).noneMatch(List.of("", ".", "..")::contains);
  }

  long version() {
    return head.version;
  }

  /** Tells whether the shard has no files of its own, and must be picked out of the whole. */
  boolean sifts(Shard shard) {
    return shard.of() > 1 && shard.of() != head.shards.size();
  }

  Part part(Shard shard) {
    return shard.of() == 1 || sifts(shard) ? whole : head.shards.get(shard.index());
  }

  /** Tells whether the shard's {@code change} leads here from another manifest. */
  boolean follows(Manifest before, Shard shard) {
    return !head.reset && before.head.checksum.equals(head.base) && before.sifts(shard) == sifts(shard);
  }

  /** Tells whether loading the shard reads a file. */
  boolean needs(String path, Shard shard) {
    return Stream.concat(contentOf(part(shard)), texts(Texts::files)).anyMatch(file -> file.path.equals(path));
  }

  private static Stream<File> contentOf(Part part) {
    return Stream.concat(part.snapshot.stream(), part.deltas.stream());
  }

  private Stream<File> texts(Function<Texts, List<File>> list) {
    return Stream.concat(Stream.of(head.attrs), head.names.values().stream()).map(list).flatMap(List::stream);
  }

  private Stream<File> allFiles() {
    Stream<File> members = Stream.concat(Stream.of(whole), head.shards.stream())
        .flatMap(part -> Stream.concat(contentOf(part), part.change.stream()));
    return Stream.concat(members, Stream.concat(texts(Texts::files), texts(Texts::change)));
  }
}
