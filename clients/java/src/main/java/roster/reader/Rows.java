package roster.reader;

import io.airlift.compress.snappy.SnappyDecompressor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Queue;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.impl.ColumnReaderImpl;
import org.apache.parquet.column.page.DataPage;
import org.apache.parquet.column.page.DataPageV1;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.format.ColumnChunk;
import org.apache.parquet.format.ColumnMetaData;
import org.apache.parquet.format.CompressionCodec;
import org.apache.parquet.format.DataPageHeader;
import org.apache.parquet.format.FieldRepetitionType;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.RowGroup;
import org.apache.parquet.format.Util;
import org.apache.parquet.io.api.PrimitiveConverter;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.apache.parquet.schema.Type.Repetition;

/**
 * A cursor over a flat Parquet file that is in memory and has passed its SHA-256. It only finds the
 * pages, which is what parquet-hadoop would be needed for; parquet-column decodes them.
 *
 * <p>A column that is read at all must be read in every row.
 */
final class Rows {
  private static final int TAIL_BYTES = 8; // the footer's length, and "PAR1"
  private static final PrimitiveConverter UNUSED = new PrimitiveConverter() {};

  private final byte[] file;
  private final FileMetaData footer;
  private final Iterator<RowGroup> groups;
  private final Map<String, ColumnReader> columns = new HashMap<>();
  private RowGroup group;
  private long rowsLeft;

  Rows(byte[] file) throws IOException {
    int end = file.length - TAIL_BYTES;
    int length = ByteBuffer.wrap(file).order(ByteOrder.LITTLE_ENDIAN).getInt(end);
    this.file = file;
    footer = Util.readFileMetaData(new ByteArrayInputStream(file, end - length, length));
    groups = footer.getRow_groups().iterator();
  }

  /** Moves to the next row, if there is one. */
  boolean next() {
    while (rowsLeft == 0) {
      if (!groups.hasNext()) {
        return false;
      }
      group = groups.next();
      rowsLeft = group.getNum_rows();
      columns.clear();
    }
    for (ColumnReader column : columns.values()) {
      column.consume();
    }
    rowsLeft--;
    return true;
  }

  long number(String name) throws IOException {
    return column(name).getLong();
  }

  boolean flag(String name) throws IOException {
    return column(name).getBoolean();
  }

  /** Returns a binary or a string, or null. */
  byte[] bytes(String name) throws IOException {
    ColumnReader column = column(name);
    boolean absent = column.getCurrentDefinitionLevel() < column.getDescriptor().getMaxDefinitionLevel();
    return absent ? null : column.getBinary().getBytesUnsafe();
  }

  private ColumnReader column(String name) throws IOException {
    ColumnReader column = columns.get(name);
    if (column == null) {
      column = open(name);
      columns.put(name, column);
    }
    return column;
  }

  private ColumnReader open(String name) throws IOException {
    ColumnMetaData chunk = group.getColumns().stream().map(ColumnChunk::getMeta_data)
        .filter(c -> c.getPath_in_schema().get(0).equals(name))
        .findFirst().orElseThrow(() -> new IOException("it has no column " + name));
    boolean nullable = footer.getSchema().stream()
        .anyMatch(field -> field.getName().equals(name) && field.getRepetition_type() == FieldRepetitionType.OPTIONAL);
    PrimitiveTypeName kind = switch (chunk.getType()) {
      case INT64 -> PrimitiveTypeName.INT64;
      case BOOLEAN -> PrimitiveTypeName.BOOLEAN;
      case BYTE_ARRAY -> PrimitiveTypeName.BINARY;
      default -> throw new IOException("its column " + name + " has the type " + chunk.getType());
    };
    PrimitiveType type = new PrimitiveType(nullable ? Repetition.OPTIONAL : Repetition.REQUIRED, kind, name);
    return new ColumnReaderImpl(new ColumnDescriptor(new String[] {name}, type, 0, nullable ? 1 : 0), pagesOf(chunk), UNUSED, null);
  }

  private Pages pagesOf(ColumnMetaData chunk) throws IOException {
    long start = chunk.getDictionary_page_offset() > 0 ? chunk.getDictionary_page_offset() : chunk.getData_page_offset();
    int end = Math.toIntExact(start + chunk.getTotal_compressed_size());
    ByteArrayInputStream in = new ByteArrayInputStream(file, (int) start, end - (int) start);
    DictionaryPage dictionary = null;
    Queue<DataPage> pages = new ArrayDeque<>();
    while (in.available() > 0) {
      PageHeader header = Util.readPageHeader(in);
      BytesInput body = inflate(chunk.getCodec(), header, end - in.available());
      in.skipNBytes(header.getCompressed_page_size());
      switch (header.getType()) {
        case DICTIONARY_PAGE -> dictionary = new DictionaryPage(body, header.getDictionary_page_header().getNum_values(), Encoding.PLAIN);
        case DATA_PAGE -> {
          DataPageHeader data = header.getData_page_header();
          pages.add(new DataPageV1(body, data.getNum_values(), header.getUncompressed_page_size(), null,
              Encoding.RLE, Encoding.RLE, Encoding.valueOf(data.getEncoding().name())));
        }
        default -> throw new IOException("it has a page of the type " + header.getType());
      }
    }
    return new Pages(dictionary, pages, chunk.getNum_values());
  }

  private BytesInput inflate(CompressionCodec codec, PageHeader header, int at) throws IOException {
    return switch (codec) {
      case UNCOMPRESSED -> BytesInput.from(file, at, header.getCompressed_page_size());
      case SNAPPY -> {
        byte[] plain = new byte[header.getUncompressed_page_size()];
        new SnappyDecompressor().decompress(file, at, header.getCompressed_page_size(), plain, 0, plain.length);
        yield BytesInput.from(plain);
      }
      default -> throw new IOException("it is compressed with " + codec);
    };
  }

  private record Pages(DictionaryPage readDictionaryPage, Queue<DataPage> rest, long getTotalValueCount) implements PageReader {
    @Override
    public DataPage readPage() {
      return rest.poll();
    }
  }
}
