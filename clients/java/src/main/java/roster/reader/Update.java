package roster.reader;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Builds a version from files, onto another that it leaves as it is. It recomputes every count and digest. */
final class Update {
  private final Published published;
  private final Version base;
  private final Manifest manifest;
  private final Manifest.Part part;
  private final Shard sieve;
  private final byte[] scratch = new byte[8192]; // a container's most

  private LongMap<Members> sets;
  private long items;
  private long members;
  private long digest;
  private long filedDigest;

  private Update(Published published, Version base, Manifest manifest, Shard shard) {
    this.published = published;
    this.base = base;
    this.manifest = manifest;
    part = manifest.part(shard);
    sieve = manifest.sifts(shard) ? shard : Shard.ALL;
    sets = base.sets;
    items = base.totals.items();
    members = base.totals.members();
    digest = base.totals.digest();
    filedDigest = base.totals.filedDigest();
  }

  /** Reads a version in full. */
  static Version load(Published published, Manifest manifest, Shard shard) throws IOException {
    Update update = new Update(published, Version.NONE, manifest, shard);
    update.readSets(update.part.snapshot(), Update::applySnapshotRow);
    update.readSets(update.part.deltas(), Update::applyDeltaRow);
    return update.finish(Manifest.Texts::files);
  }

  /** Reads only the change of a manifest that follows the base. */
  static Version step(Published published, Version base, Manifest manifest, Shard shard) throws IOException {
    Update update = new Update(published, base, manifest, shard);
    update.readSets(update.part.change(), Update::applyDeltaRow);
    return update.finish(Manifest.Texts::change);
  }

  private interface RowKind {
    void apply(Update update, Rows row, SetEdit edit) throws IOException;
  }

  private void applySnapshotRow(Rows row, SetEdit edit) throws IOException {
    long count = edit.count + row.number("count");
    long sum = edit.filedDigest + row.number("digest");
    edit.add(row.bytes("members"));
    expect(edit, count, sum);
  }

  private void applyDeltaRow(Rows row, SetEdit edit) throws IOException {
    if (row.flag("cleared")) {
      edit.clear();
    }
    edit.remove(row.bytes("removed"));
    edit.add(row.bytes("added"));
    expect(edit, row.number("count"), row.number("digest"));
  }

  private void expect(SetEdit edit, long count, long sum) throws IOException {
    if (edit.filedDigest != sum || sieve.of() == 1 && edit.count != count) {
      throw edit.mismatch("its members do not match its count and digest");
    }
  }

  private void readSets(List<Manifest.File> files, RowKind kind) throws IOException {
    for (Manifest.File file : files) {
      byte[] data = published.file(file);
      try {
        sets = sets.with(changedItems(new Rows(data), kind));
      } catch (IOException | RuntimeException e) {
        throw RefusedException.damaged(published.source(), file.path(), e);
      }
    }
  }

  private LongMap.Batch<Members> changedItems(Rows row, RowKind kind) throws IOException {
    LongMap.Batch<Members> changes = new LongMap.Batch<>();
    for (boolean more = row.next(); more; ) {
      long item = row.number("item");
      Members chain = sets.get(item);
      items -= Members.anyIn(chain) ? 1 : 0;
      do {
        String dim = new String(row.bytes("dim"), UTF_8);
        Members before = Members.find(chain, dim);
        SetEdit edit = new SetEdit(item, dim, before, sieve, scratch);
        kind.apply(this, row, edit);
        members += edit.count - before.count();
        filedDigest += edit.filedDigest - before.filedDigest;
        digest += edit.digestGrowth;
        chain = edit.result().into(chain);
        more = row.next();
      } while (more && row.number("item") == item);
      items += Members.anyIn(chain) ? 1 : 0;
      changes.put(item, chain);
    }
    return changes;
  }

  private Version finish(Function<Manifest.Texts, List<Manifest.File>> pick) throws IOException {
    if (!Hashes.hex(filedDigest).equals(part.digest()) || sieve.of() == 1 && (items != part.items() || members != part.members())) {
      throw new RefusedException(published.source(), Manifest.path(manifest.version()), "has totals that its files do not add up to");
    }
    Map<String, LongMap<String>> names = new HashMap<>();
    for (var table : manifest.head().names().entrySet()) {
      names.put(table.getKey(), readTexts(base.namesOf(table.getKey()), pick.apply(table.getValue())));
    }
    Manifest.Texts attrs = manifest.head().attrs();
    return new Version(manifest, sets, new Version.Totals(items, members, digest, filedDigest),
        attrs.files().isEmpty() ? LongMap.empty() : readTexts(base.attrs, pick.apply(attrs)), names);
  }

  private LongMap<String> readTexts(LongMap<String> texts, List<Manifest.File> files) throws IOException {
    for (Manifest.File file : files) {
      byte[] data = published.file(file);
      try {
        LongMap.Batch<String> changes = new LongMap.Batch<>();
        for (Rows row = new Rows(data); row.next(); ) {
          byte[] text = row.bytes("text");
          changes.put(row.number("id"), text == null ? null : new String(text, UTF_8));
        }
        texts = texts.with(changes);
      } catch (IOException | RuntimeException e) {
        throw RefusedException.damaged(published.source(), file.path(), e);
      }
    }
    return texts;
  }
}
