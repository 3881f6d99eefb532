import java.nio.file.Path;
import java.time.Duration;
import org.roaringbitmap.RoaringBitmap;
import roster.reader.*;

public class Example {
  public static void main(String[] args) throws Exception {
    Path folder = Path.of(args[0]); // such as roster-data/out/default
    try (RosterReader reader = RosterReader.from(Source.folder(folder))
        .follow(Duration.ofSeconds(1))
        .acknowledge("search-1", AckSink.folder(folder))
        .open()) {
      Members skus = reader.current().lookup(1001, "sku");
      System.out.println(skus.count() + " " + skus.contains(7) + " " + skus.and(RoaringBitmap.bitmapOf(8, 9)));
    }
  }
}
