package roster.reader;

/** The part of the members that a reader holds. */
record Shard(int index, int of) {
  static final Shard ALL = new Shard(0, 1);

  Shard {
    if (index < 0 || index >= of) {
      throw new IllegalArgumentException("there is no shard " + index + " of " + of + "; shards count from 0");
    }
  }

  boolean holds(long member) {
    return Long.remainderUnsigned(Hashes.mix(member), of) == index;
  }
}
