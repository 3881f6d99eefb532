package roster.reader;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * One whole version of a dataset, or of a shard. It never changes, and any thread may use it without
 * a lock. Lookups do not look at an item's status.
 */
public final class Version {
  /** Counted from the members that are held. The files' digest differs if a shard was sifted from them. */
  record Totals(long items, long members, long digest, long filedDigest) {}

  static final Version NONE = new Version(null, LongMap.empty(), new Totals(0, 0, 0, 0), LongMap.empty(), Map.of());

  final Manifest manifest;
  final LongMap<Members> sets;
  final Totals totals;
  final LongMap<String> attrs;
  final Map<String, LongMap<String>> names;

  Version(Manifest manifest, LongMap<Members> sets, Totals totals, LongMap<String> attrs, Map<String, LongMap<String>> names) {
    this.manifest = manifest;
    this.sets = sets;
    this.totals = totals;
    this.attrs = attrs;
    this.names = names;
  }

  /** Returns the id that stands for a string item or member. */
  public static long id(String text) {
    return Hashes.xxh64(text) & Long.MAX_VALUE;
  }

  /** Returns the version's number. */
  public long number() {
    return manifest.version();
  }

  /** Returns how many items have a member. */
  public long itemCount() {
    return totals.items();
  }

  /** Returns how many members all sets have together. */
  public long memberCount() {
    return totals.members();
  }

  /** Returns the digest of the members that are held, as 16 hexadecimal digits. */
  public String digest() {
    return Hashes.hex(totals.digest());
  }

  /** Returns an item's members in one dimension. The set is empty if there are none. */
  public Members lookup(long item, String dim) {
    return Members.find(sets.get(item), dim);
  }

  /** Looks up an item in a dataset whose items are strings. */
  public Members lookup(String item, String dim) {
    return lookup(id(item), dim);
  }

  /** Returns the items that have members, in ascending order. */
  public LongStream items() {
    return sets.entries().filter(entry -> Members.anyIn(entry.value())).mapToLong(LongMap.Entry::key);
  }

  /** Returns the sorted dimensions in which an item has members. */
  public List<String> dims(long item) {
    return Stream.iterate(sets.get(item), Objects::nonNull, set -> set.next).filter(set -> set.count() > 0).map(set -> set.dim).toList();
  }

  /** Returns an item's attributes, as JSON. */
  public Optional<String> attrs(long item) {
    return Optional.ofNullable(attrs.get(item));
  }

  /** Returns the string behind an item's id, if items are strings. */
  public Optional<String> itemName(long item) {
    return memberName("", item);
  }

  /** Returns the string behind a member's id, if the dimension's members are strings. */
  public Optional<String> memberName(String dim, long member) {
    return Optional.ofNullable(namesOf(dim).get(member));
  }

  LongMap<String> namesOf(String dim) {
    return names.getOrDefault(dim, LongMap.empty());
  }
}
