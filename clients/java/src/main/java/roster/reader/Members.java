package roster.reader;

import java.util.stream.LongStream;
import org.roaringbitmap.Container;
import org.roaringbitmap.ContainerPointer;
import org.roaringbitmap.RoaringBitmap;
import org.roaringbitmap.longlong.ImmutableLongBitmapDataProvider;
import org.roaringbitmap.longlong.LongIterator;
import org.roaringbitmap.longlong.Roaring64Bitmap;

/** An item's members in one dimension. It never changes, and any thread may use it. */
public final class Members {
  static final Members NONE = new Members("", LongMap.empty(), 0, 0, null);

  final String dim;
  final LongMap<Object> blocks;
  private final long count;
  /** Of the set in the files. They hold more than this does if a shard is sifted from them. */
  final long filedDigest;
  /** The item's next set by dimension, or null. A chain spares millions of items an array each. */
  final Members next;

  Members(String dim, LongMap<Object> blocks, long count, long filedDigest, Members next) {
    this.dim = dim;
    this.blocks = blocks;
    this.count = count;
    this.filedDigest = filedDigest;
    this.next = next;
  }

  static Members find(Members chain, String dim) {
    while (chain != null && !chain.dim.equals(dim)) {
      chain = chain.next;
    }
    return chain == null ? NONE : chain;
  }

  /** Returns a chain that has this set in the place of its dimension's. */
  Members into(Members chain) {
    int order = chain == null ? 1 : chain.dim.compareTo(dim);
    if (order < 0) {
      return chain.before(into(chain.next));
    }
    Members rest = order == 0 ? chain.next : chain;
    return count == 0 && filedDigest == 0 ? rest : before(rest);
  }

  private Members before(Members rest) {
    return rest == next ? this : new Members(dim, blocks, count, filedDigest, rest);
  }

  static boolean anyIn(Members chain) {
    return chain != null && (chain.count > 0 || anyIn(chain.next));
  }

  /** Returns the number of members. */
  public long count() {
    return count;
  }

  /** Tells whether an id is a member. It takes no lock and allocates nothing. */
  public boolean contains(long member) {
    return Blocks.contains(blocks, member);
  }

  /** Tells whether a string is a member, in a dimension of strings. */
  public boolean contains(String member) {
    return contains(Version.id(member));
  }

  /** Returns the members in ascending order. */
  public LongStream stream() {
    return Blocks.stream(blocks);
  }

  /** Returns a new bitmap of the members that are also in other, at the cost of the smaller side. */
  public Roaring64Bitmap and(ImmutableLongBitmapDataProvider other) {
    Roaring64Bitmap both = new Roaring64Bitmap();
    // Asking for its size would walk all of it, or write to its cache.
    LongIterator theirs = other.getLongIterator();
    for (long left = count; left > 0 && theirs.hasNext(); left--) {
      long id = theirs.next();
      if (contains(id)) {
        both.addLong(id);
      }
    }
    if (theirs.hasNext()) {
      stream().filter(other::contains).forEach(both::addLong);
    }
    return both;
  }

  /** Returns a new bitmap of the members that are also among other's unsigned 32-bit ids. */
  public RoaringBitmap and(RoaringBitmap other) {
    RoaringBitmap both = new RoaringBitmap();
    for (ContainerPointer theirs = other.getContainerPointer(); theirs.getContainer() != null; theirs.advance()) {
      Container shared = Blocks.read(blocks, (long) theirs.key() << 16).and(theirs.getContainer());
      if (!shared.isEmpty()) {
        both.append(theirs.key(), shared);
      }
    }
    return both;
  }
}
