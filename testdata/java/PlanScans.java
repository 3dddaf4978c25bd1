import static org.apache.iceberg.expressions.Expressions.*;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.stream.*;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.*;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.*;

/** Plans scans in Java and on the server. Each line of input is the JSON array [catalog properties, call, table, arguments...]. */
public class PlanScans {
  static final ObjectMapper JSON = new ObjectMapper();
  static final PrintStream REPLIES = System.out;
  static final Map<String, RESTCatalog> CATALOGS = new HashMap<>();

  public static void main(String[] args) throws IOException {
    System.setOut(System.err);
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      try {
        JsonNode call = JSON.readTree(line);
        TableIdentifier name = TableIdentifier.parse(call.get(2).asText());
        switch (call.get(1).asText()) {
          case "compare" -> compare(load(call.get(0), "client", name), load(call.get(0), "server", name), new Random(call.get(3).asLong()), call.get(4).asInt());
          case "delete-keys" -> deleteKeys(load(call.get(0), "client", name), new Random(call.get(3).asLong()));
          case "time" -> time(load(call.get(0), call.get(3).asText(), name), equal(call.get(4).asText(), call.get(5).asLong()));
          default -> throw new IllegalArgumentException("unknown call");
        }
        REPLIES.println("ok");
      } catch (Exception | AssertionError e) {
        e.printStackTrace();
        REPLIES.println("error " + (e + " caused by " + e.getCause()).replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  static Table load(JsonNode settings, String mode, TableIdentifier name) {
    return CATALOGS.computeIfAbsent(settings + mode, key -> {
      Map<String, String> properties = new HashMap<>(Map.of("scan-planning-mode", mode, "rest-metrics-reporting-enabled", "false",
          "io-impl", "org.apache.iceberg.aws.s3.S3FileIO"));
      settings.fields().forEachRemaining(setting -> properties.put(setting.getKey(), setting.getValue().asText()));
      RESTCatalog catalog = new RESTCatalog();
      catalog.initialize(mode, properties);
      return catalog;
    }).loadTable(name);
  }

  /** Prints the number of files in a plan, and its nanoseconds. A query needs a storage client anyway, so that is made first. */
  static void time(Table table, Expression filter) throws IOException {
    table.io().newInputFile(table.currentSnapshot().manifestListLocation()).exists();
    long start = System.nanoTime(), files = 0;
    try (CloseableIterable<FileScanTask> tasks = table.newScan().filter(filter).planFiles()) {
      for (FileScanTask ignored : tasks) files++;
    }
    REPLIES.println("row " + files + " " + (System.nanoTime() - start));
  }

  /** Compares the plans of random scans, and prints how many left out some files, and the kinds of delete file that they had. */
  static void compare(Table local, Table remote, Random random, int count) throws IOException {
    if (!remote.newScan().getClass().getSimpleName().equals("RESTTableScan")) throw new AssertionError("the server is not asked");
    List<Snapshot> snapshots = new ArrayList<>();
    local.snapshots().forEach(snapshots::add);
    Filters filters = new Filters(local, random);
    Set<String> kinds = new TreeSet<>();
    List<String> differences = new ArrayList<>();
    int selective = 0, all = describe(local.newScan(), false, kinds).size();
    for (int i = 0; i < count; i++) {
      Snapshot snapshot = random.nextInt(3) == 0 ? snapshots.get(random.nextInt(snapshots.size())) : null;
      Schema schema = snapshot == null ? local.schema() : local.schemas().get(snapshot.schemaId());
      filters.upperCase = random.nextInt(5) == 0;
      Expression filter = i == 0 ? alwaysTrue() : filters.next(schema, random.nextInt(3));
      boolean stats = random.nextInt(5) == 0;
      String name = filter + (snapshot == null ? "" : " at snapshot number " + snapshots.indexOf(snapshot));
      List<SortedSet<String>> plans = new ArrayList<>();
      for (Table table : List.of(local, remote)) {
        TableScan scan = table.newScan().caseSensitive(!filters.upperCase).filter(filter);
        scan = snapshot == null ? scan : scan.useSnapshot(snapshot.snapshotId());
        try {
          plans.add(describe(stats ? scan.includeColumnStats(List.of("id", "amount")) : scan, stats, kinds));
        } catch (RuntimeException e) {
          differences.add(name + ": " + (table == local ? "Java" : "the server") + " fails with " + e);
          plans.add(new TreeSet<>());
        }
      }
      if (!plans.get(0).equals(plans.get(1))) {
        differences.add(name + ": only Java has " + someMissing(plans.get(0), plans.get(1)) + ", only the server has " + someMissing(plans.get(1), plans.get(0)));
      }
      selective += snapshot == null && !plans.get(0).isEmpty() && plans.get(0).size() < all ? 1 : 0;
    }
    if (!differences.isEmpty()) throw new AssertionError(String.join(" ;; ", differences));
    REPLIES.println("row " + selective);
    REPLIES.println("row " + String.join(" ", kinds));
    // Java's client has no incremental scan on the server, so the caller asks for those: start, end and the files.
    for (int start = 0; start < snapshots.size() - 1; start++) {
      long from = snapshots.get(start).snapshotId(), to = snapshots.get(start + 1 + random.nextInt(snapshots.size() - start - 1)).snapshotId();
      StringBuilder row = new StringBuilder("row " + from + " " + to);
      local.newIncrementalAppendScan().fromSnapshotExclusive(from).toSnapshot(to).planFiles().forEach(task -> row.append(" " + task.file().location()));
      REPLIES.println(row);
    }
  }

  static List<String> someMissing(Set<String> plan, Set<String> from) {
    return plan.stream().filter(task -> !from.contains(task)).limit(1).toList();
  }

  static SortedSet<String> describe(TableScan scan, boolean stats, Set<String> kinds) throws IOException {
    SortedSet<String> described = new TreeSet<>();
    try (CloseableIterable<FileScanTask> tasks = scan.planFiles()) {
      for (FileScanTask task : tasks) {
        DataFile file = task.file();
        task.deletes().forEach(delete -> kinds.add(delete.format() == FileFormat.PUFFIN ? "VECTOR" : delete.content().name()));
        String text = describe(file) + " deletes " + task.deletes().stream()
            .map(delete -> describe(delete) + delete.contentOffset() + delete.contentSizeInBytes() + delete.equalityFieldIds())
            .sorted().toList();
        if (stats) {
          text += Stream.of(file.valueCounts(), file.nullValueCounts(), file.lowerBounds(), file.upperBounds()).map(PlanScans::describeStats).toList();
        }
        if (!described.add(text)) throw new AssertionError("twice in a plan: " + text);
      }
    }
    return described;
  }

  static String describe(ContentFile<?> file) {
    List<Object> partition = IntStream.range(0, file.partition().size()).mapToObj(i -> file.partition().get(i, Object.class)).toList();
    return Arrays.asList(file.location(), file.format(), file.specId(), partition, file.fileSizeInBytes(),
        file.recordCount(), file.splitOffsets(), file.sortOrderId(), file.firstRowId()).toString();
  }

  static String describeStats(Map<Integer, ?> stats) {
    Map<Integer, Object> sorted = new TreeMap<>();
    if (stats != null) stats.forEach((id, value) -> sorted.put(id, value instanceof ByteBuffer bytes ? Arrays.toString(org.apache.iceberg.util.ByteBuffers.toByteArray(bytes)) : value));
    return sorted.toString();
  }

  /** Commits records of equality deletes, which Spark never writes: some for one partition, and one for all. */
  static void deleteKeys(Table table, Random random) {
    RowDelta delta = table.newRowDelta();
    for (FileScanTask task : table.newScan().planFiles()) {
      if (task.spec().isUnpartitioned() || random.nextInt(4) == 0) {
        long first = random.nextInt(60);
        Metrics metrics = new Metrics(2L, null, Map.of(1, 2L), Map.of(1, 0L), null,
            Map.of(1, Conversions.toByteBuffer(Types.LongType.get(), first)), Map.of(1, Conversions.toByteBuffer(Types.LongType.get(), first + 25)));
        delta.addDeletes(FileMetadata.deleteFileBuilder(task.spec()).ofEqualityDeletes(1).withPartition(task.partition()).withMetrics(metrics)
            .withPath(table.location() + "/data/" + UUID.randomUUID() + ".parquet").withFileSizeInBytes(100).build());
      }
    }
    delta.commit();
  }

  /** Makes filters whose literals are the bounds of the table's files, or next to them. */
  static class Filters {
    final Random random;
    final Map<Integer, List<ByteBuffer>> bounds = new HashMap<>();
    boolean upperCase;

    Filters(Table table, Random random) {
      this.random = random;
      for (FileScanTask task : table.newScan().includeColumnStats().planFiles()) {
        Stream.of(task.file().lowerBounds(), task.file().upperBounds())
            .forEach(each -> each.forEach((id, bound) -> bounds.computeIfAbsent(id, key -> new ArrayList<>()).add(bound)));
      }
      bounds.values().forEach(Collections::sort);
    }

    Expression next(Schema schema, int depth) {
      if (depth == 0) return test(schema);
      return switch (random.nextInt(5)) {
        case 0 -> not(next(schema, depth - 1));
        case 1, 2 -> and(next(schema, depth - 1), next(schema, depth - 1));
        default -> or(next(schema, depth - 1), next(schema, depth - 1));
      };
    }

    Expression test(Schema schema) {
      List<Integer> ids = bounds.keySet().stream().filter(id -> schema.findField(id) != null && schema.accessorForField(id) != null).sorted().toList();
      int id = ids.get(random.nextInt(ids.size()));
      Type type = schema.findType(id);
      String name = upperCase ? schema.findColumnName(id).toUpperCase(Locale.ROOT) : schema.findColumnName(id);
      List<Object> values = IntStream.range(0, 3).mapToObj(i -> near(type, bounds.get(id).get(random.nextInt(bounds.get(id).size())))).toList();
      UnboundTerm<Object> term = ref(name);
      var transform = List.of(Transforms.bucket(3), Transforms.truncate(2), Transforms.month(), Transforms.day(), Transforms.hour(), Transforms.year()).get(random.nextInt(6));
      if (random.nextInt(3) == 0 && transform.canTransform(type)) {
        term = transform(name, (org.apache.iceberg.transforms.Transform<?, Object>) transform);
        values = values.stream().map(value -> (Object) transform.bind(type).apply(value)).toList();
      }
      Object value = values.get(0);
      boolean floats = value instanceof Float || value instanceof Double;
      Expression test = switch (random.nextInt(7)) {
        case 0 -> floats && random.nextBoolean() ? isNaN(name) : isNull(term);
        case 1 -> lessThan(term, value);
        case 2 -> lessThanOrEqual(term, value);
        case 3 -> in(term, values);
        case 4, 5 -> value instanceof String text && term instanceof NamedReference ? startsWith(name, prefixOf(text)) : equal(term, value);
        default -> equal(term, value);
      };
      return random.nextInt(3) == 0 ? test.negate() : test;
    }

    /** Never one character of two UTF-16 units: for that Java loses rows, as TestIntegrationAPlanKeepsRowsThatJavaLoses shows. */
    String prefixOf(String text) {
      String prefix = text.substring(0, text.offsetByCodePoints(0, random.nextInt(text.codePointCount(0, text.length()) + 1)));
      return prefix.length() == 2 && Character.isHighSurrogate(prefix.charAt(0)) ? prefix + "a" : prefix;
    }

    Object near(Type type, ByteBuffer bound) {
      int step = random.nextInt(3) - 1;
      Object value = Conversions.fromByteBuffer(type, bound);
      if (value instanceof Integer number) return number + step;
      if (value instanceof Long number) return number + step;
      if (value instanceof BigDecimal number) return number.add(BigDecimal.valueOf(step, number.scale()));
      if (value instanceof CharSequence text) return text + (step > 0 ? "a" : "");
      return value;
    }
  }
}
