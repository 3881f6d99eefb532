package roster.reader;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import org.roaringbitmap.ArrayContainer;
import org.roaringbitmap.CharIterator;
import org.roaringbitmap.Container;
import org.roaringbitmap.ContainerPointer;
import org.roaringbitmap.RoaringBitmap;

/** Applies one row to one set, and hashes every member that the row names. */
final class SetEdit {
  private final long item;
  private final Members before;
  private final String dim;
  private final long seed;
  private final Shard sieve;
  private final byte[] scratch;

  private LongMap<Object> blocks;
  long count;
  long filedDigest;
  /** How the digest of the members that are held has changed. */
  long digestGrowth;

  SetEdit(long item, String dim, Members before, Shard sieve, byte[] scratch) {
    this.item = item;
    this.before = before;
    this.dim = before == Members.NONE ? dim.intern() : before.dim;
    this.seed = Hashes.mix(Hashes.mix(item) + Hashes.xxh64(dim));
    this.sieve = sieve;
    this.scratch = scratch;
    blocks = before.blocks;
    count = before.count();
    filedDigest = before.filedDigest;
  }

  /** Empties the set. It comes before any other change. */
  void clear() {
    digestGrowth -= sieve.of() == 1 ? filedDigest : before.stream().map(this::hash).sum();
    blocks = LongMap.empty();
    count = 0;
    filedDigest = 0;
  }

  void remove(byte[] bitmap) throws IOException {
    change(bitmap, -1);
  }

  void add(byte[] bitmap) throws IOException {
    change(bitmap, 1);
  }

  Members result() {
    return new Members(dim, blocks, count, filedDigest, null);
  }

  IOException mismatch(String what) {
    return new IOException("item " + item + ", dimension " + dim + ": " + what);
  }

  private long hash(long member) {
    return Hashes.mix(seed ^ member);
  }

  /** The portable 64-bit form is a count of buckets, each a high half and a 32-bit bitmap. */
  private void change(byte[] bitmap, int sign) throws IOException {
    if (bitmap == null) {
      return;
    }
    LongMap.Batch<Object> changes = new LongMap.Batch<>();
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bitmap));
    for (long buckets = Long.reverseBytes(in.readLong()); buckets != 0; buckets--) {
      long high = (long) Integer.reverseBytes(in.readInt()) << 32;
      RoaringBitmap bucket = new RoaringBitmap();
      bucket.deserialize(in, scratch);
      for (ContainerPointer at = bucket.getContainerPointer(); at.getContainer() != null; at.advance()) {
        long base = high | (long) at.key() << 16;
        changeBlock(changes, base, sift(base, at.getContainer(), sign), sign);
      }
    }
    blocks = blocks.with(changes);
  }

  private void changeBlock(LongMap.Batch<Object> changes, long base, Container named, int sign) throws IOException {
    if (named.isEmpty()) {
      return;
    }
    Container old = Blocks.read(blocks, base);
    Container now = sign < 0 ? old.andNot(named) : old.isEmpty() ? named : old.or(named);
    int growth = now.getCardinality() - old.getCardinality();
    if (growth != sign * named.getCardinality()) {
      throw mismatch(sign < 0 ? "it removes a member that is not there" : "it adds a member that is there");
    }
    count += growth;
    Blocks.write(changes, base, old, now);
  }

  /** Adds a block's members to the digests, and returns those that pass the sieve. */
  private Container sift(long base, Container named, int sign) throws IOException {
    boolean all = sieve.of() == 1;
    Container kept = all ? named : new ArrayContainer();
    long last = -1;
    for (CharIterator lows = named.getCharIterator(); lows.hasNext(); ) {
      long member = base | lows.next();
      if (member <= last) {
        throw mismatch("its members are out of order");
      }
      last = member;
      long hash = sign * hash(member);
      filedDigest += hash;
      if (all || sieve.holds(member)) {
        digestGrowth += hash;
        kept = all ? kept : kept.add((char) member);
      }
    }
    kept.trim();
    return kept;
  }
}
