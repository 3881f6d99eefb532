package roster.reader;

import java.util.Arrays;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * An immutable sorted map: a B+ tree, of which each instance is a node. A change copies the paths
 * to its keys and shares the rest. Nodes that shrink are not joined, and empty ones are dropped.
 */
final class LongMap<V> {
  /** The value of a key that needs none. Leaves with no other value share one array. */
  static final Object PRESENT = new Object();

  private static final int WIDTH = 64;
  private static final Object[] ALL_PRESENT = Stream.generate(() -> PRESENT).limit(WIDTH).toArray();
  private static final LongMap<?> EMPTY = new LongMap<>(true, new long[0], ALL_PRESENT);

  record Entry<V>(long key, V value) {}

  private final boolean leaf;
  private final long[] keys; // above the leaves, each child's least
  private final Object[] slots; // values, or children

  private LongMap(boolean leaf, long[] keys, Object[] slots) {
    this.leaf = leaf;
    this.keys = keys;
    this.slots = slots;
  }

  @SuppressWarnings("unchecked")
  static <V> LongMap<V> empty() {
    return (LongMap<V>) EMPTY;
  }

  @SuppressWarnings("unchecked")
  private V value(int i) {
    return (V) slots[i];
  }

  @SuppressWarnings("unchecked")
  private LongMap<V> child(int i) {
    return (LongMap<V>) slots[i];
  }

  /** Returns the last place whose key is at most the given one, or else the first. */
  private int placeOf(long key) {
    int i = Arrays.binarySearch(keys, key);
    return i >= 0 ? i : Math.max(-i - 2, 0);
  }

  /** Returns a key's value, or null. */
  V get(long key) {
    LongMap<V> node = this;
    while (!node.leaf) {
      node = node.child(node.placeOf(key));
    }
    int i = Arrays.binarySearch(node.keys, key);
    return i < 0 ? null : node.value(i);
  }

  /** Returns the first entry above a key, or null. */
  Entry<V> after(long key) {
    for (int i = placeOf(key); i < keys.length; i++) {
      Entry<V> found = !leaf ? child(i).after(key) : keys[i] > key ? new Entry<>(keys[i], value(i)) : null;
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  /** Returns the entries in order. No key is negative. */
  Stream<Entry<V>> entries() {
    return Stream.iterate(after(-1), Objects::nonNull, entry -> after(entry.key()));
  }

  /** Returns this map with the changes made. */
  LongMap<V> with(Batch<V> changes) {
    if (changes.size == 0) {
      return this;
    }
    Batch<Object> level = new Batch<>();
    merge(changes, 0, changes.size, level);
    while (level.size > 1) {
      Batch<Object> above = new Batch<>();
      level.cut(false, above);
      level = above;
    }
    if (level.size == 0) {
      return empty();
    }
    @SuppressWarnings("unchecked")
    LongMap<V> root = (LongMap<V>) level.slots[0];
    while (!root.leaf && root.keys.length == 1) {
      root = root.child(0);
    }
    return root;
  }

  /** Appends to out the nodes that take this one's place after a range of the changes. */
  private void merge(Batch<V> changes, int from, int to, Batch<Object> out) {
    Batch<Object> merged = new Batch<>();
    if (leaf) {
      for (int i = 0; i < keys.length || from < to; ) {
        if (from == to || i < keys.length && keys[i] < changes.keys[from]) {
          merged.put(keys[i], slots[i]);
          i++;
          continue;
        }
        if (i < keys.length && keys[i] == changes.keys[from]) {
          i++;
        }
        if (changes.slots[from] != null) {
          merged.put(changes.keys[from], changes.slots[from]);
        }
        from++;
      }
    } else {
      for (int i = 0; i < keys.length; i++) {
        int start = from;
        while (from < to && (i + 1 == keys.length || changes.keys[from] < keys[i + 1])) {
          from++;
        }
        if (start == from) {
          merged.put(keys[i], slots[i]);
        } else {
          child(i).merge(changes, start, from, merged);
        }
      }
    }
    merged.cut(leaf, out);
  }

  /** Entries in ascending order. As a change, a null value removes its key. */
  static final class Batch<V> {
    private long[] keys = new long[4];
    private Object[] slots = new Object[4];
    private int size;

    void put(long key, V value) {
      if (key < 0 || size > 0 && key <= keys[size - 1]) {
        throw new IllegalArgumentException("the id " + key + " is out of order");
      }
      if (size == keys.length) {
        keys = Arrays.copyOf(keys, 2 * size);
        slots = Arrays.copyOf(slots, 2 * size);
      }
      keys[size] = key;
      slots[size++] = value;
    }

    /** Appends these entries to out as the fewest nodes, evenly filled. */
    private void cut(boolean leaves, Batch<Object> out) {
      for (int from = 0, nodes = (size + WIDTH - 1) / WIDTH; nodes > 0; nodes--) {
        int to = from + (size - from) / nodes;
        boolean bare = Arrays.equals(slots, from, to, ALL_PRESENT, 0, to - from);
        Object[] held = bare ? ALL_PRESENT : Arrays.copyOfRange(slots, from, to);
        out.put(keys[from], new LongMap<>(leaves, Arrays.copyOfRange(keys, from, to), held));
        from = to;
      }
    }
  }
}
