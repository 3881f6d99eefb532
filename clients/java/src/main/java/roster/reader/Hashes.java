package roster.reader;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import org.apache.parquet.column.values.bloomfilter.XxHash;

/** The hashes of docs/format.md. */
final class Hashes {
  private static final XxHash XXH64 = new XxHash();

  private Hashes() {}

  static long xxh64(String text) {
    return XXH64.hashBytes(text.getBytes(UTF_8));
  }

  static long mix(long x) {
    x = (x ^ x >>> 30) * 0xbf58476d1ce4e5b9L;
    x = (x ^ x >>> 27) * 0x94d049bb133111ebL;
    return x ^ x >>> 31;
  }

  static String hex(long digest) {
    return HexFormat.of().toHexDigits(digest);
  }

  static String sha256(byte[] data, int length) {
    try {
      MessageDigest sha256 = MessageDigest.getInstance("SHA-256");
      sha256.update(data, 0, length);
      return HexFormat.of().formatHex(sha256.digest());
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError("every Java has SHA-256", e);
    }
  }
}
