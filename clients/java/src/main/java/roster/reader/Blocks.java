package roster.reader;

import java.util.stream.LongStream;
import org.roaringbitmap.ArrayContainer;
import org.roaringbitmap.CharIterator;
import org.roaringbitmap.Container;

/**
 * Keeps a set in a {@link LongMap}, by blocks of 2^16 ids. A block is either one Roaring container
 * under its first id, or a few bare keys. So a change to a giant set copies only the blocks that it
 * touches, and hashed ids cost 8 bytes each. A stored container is never modified.
 */
final class Blocks {
  private static final int MOST_BARE = 8; // beyond which a container is smaller
  private static final Container FIRST_ID = new ArrayContainer().add((char) 0);

  private Blocks() {}

  static boolean contains(LongMap<Object> set, long member) {
    return set.get(member & ~0xffffL) instanceof Container block ? block.contains((char) member) : set.get(member) != null;
  }

  static LongStream stream(LongMap<Object> set) {
    return set.entries().flatMapToLong(entry -> {
      if (!(entry.value() instanceof Container block)) {
        return LongStream.of(entry.key());
      }
      long[] members = new long[block.getCardinality()];
      CharIterator lows = block.getCharIterator();
      for (int i = 0; i < members.length; i++) {
        members[i] = entry.key() | lows.next();
      }
      return LongStream.of(members);
    });
  }

  /** Returns the block that begins at base, which may be empty. */
  static Container read(LongMap<Object> set, long base) {
    Container bare = new ArrayContainer();
    for (var entry = set.after(base - 1); entry != null && entry.key() - base <= 0xffff; entry = set.after(entry.key())) {
      if (entry.value() instanceof Container block) {
        return block;
      }
      bare = bare.add((char) entry.key());
    }
    return bare;
  }

  /** Records the changes that turn the block at base from before into after. */
  static void write(LongMap.Batch<Object> changes, long base, Container before, Container after) {
    Container keys = keysOf(after);
    Object value = keys == FIRST_ID ? after : LongMap.PRESENT;
    CharIterator touched = (before.isEmpty() ? keys : keys.or(keysOf(before))).getCharIterator();
    while (touched.hasNext()) {
      char low = touched.next();
      changes.put(base | low, keys.contains(low) ? value : null);
    }
  }

  private static Container keysOf(Container block) {
    return block.getCardinality() > MOST_BARE ? FIRST_ID : block;
  }
}
