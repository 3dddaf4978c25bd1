import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.catalog.ViewCatalog;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.types.Types;

/** Makes one call to one of Iceberg's own catalogs for each line of input. */
public class CatalogCalls {
  public record Request(Map<String, String> properties, String call, String name) {}

  static final Schema SCHEMA = new Schema(Types.NestedField.optional(1, "id", Types.LongType.get()));

  public static void main(String[] args) throws IOException {
    PrintStream replies = System.out;
    System.setOut(System.err);
    ObjectMapper json = new ObjectMapper();
    Map<Map<String, String>, Catalog> catalogs = new HashMap<>();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      try {
        Request request = json.readValue(line, Request.class);
        call(catalogs.computeIfAbsent(request.properties(), CatalogCalls::connect), request.call(), request.name())
            .forEach(row -> replies.println("row " + row));
        replies.println("ok");
      } catch (CommitFailedException lostRace) {
        replies.println("ok");
      } catch (RuntimeException e) {
        e.printStackTrace();
        replies.println("error " + e.toString().replace('\n', ' '));
      }
    }
  }

  static Catalog connect(Map<String, String> properties) {
    return CatalogUtil.buildIcebergCatalog("test", properties, new Configuration());
  }

  static List<?> call(Catalog catalog, String call, String name) {
    TableIdentifier id = TableIdentifier.parse(name);
    Namespace namespace = Namespace.of(name.split("\\."));
    return switch (call) {
      case "tables" -> catalog.listTables(namespace);
      case "views" -> ((ViewCatalog) catalog).listViews(namespace);
      case "properties" -> List.copyOf(((SupportsNamespaces) catalog).loadNamespaceMetadata(namespace).entrySet());
      case "create-namespace" -> {
        ((SupportsNamespaces) catalog).createNamespace(namespace);
        yield List.of();
      }
      case "create" -> List.of(catalog.createTable(id, SCHEMA).uuid());
      case "create-view" -> List.of(
          ((ViewCatalog) catalog).buildView(id).withSchema(SCHEMA).withDefaultNamespace(id.namespace()).withQuery("spark", "select 1").create().uuid());
      case "load-view" -> List.of(((ViewCatalog) catalog).loadView(id).uuid());
      case "append" -> List.of(append(catalog.loadTable(id)));
      default -> throw new IllegalArgumentException(call);
    };
  }

  /** Returns the value of "append" in the snapshot's summary. */
  static String append(Table table) {
    String mark = UUID.randomUUID().toString();
    table.newFastAppend().set("append", mark).appendFile(DataFiles.builder(table.spec())
        .withPath(table.location() + "/data/" + mark + ".parquet").withFileSizeInBytes(1).withRecordCount(1).build()).commit();
    return mark;
  }
}
