import java.io.File;
import java.net.InetSocketAddress;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.SerDeInfo;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Serves Apache Hive 2.3's own metastore handler on loopback. Arguments: port, state directory, and SQL statements to
 * run on its database first.
 */
public class Metastore {
  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[0]);
    String dir = new File(args[1]).getAbsolutePath();
    // System properties, because Hive builds further HiveConf objects of its own.
    System.setProperty("derby.system.home", dir);
    System.setProperty("derby.system.durability", "test"); // no fsync
    System.setProperty("javax.jdo.option.ConnectionURL", "jdbc:derby:" + dir + "/db;create=true");
    System.setProperty("hive.metastore.warehouse.dir", "file://" + dir + "/warehouse");
    System.setProperty("hive.metastore.schema.verification", "false");
    System.setProperty("datanucleus.schema.autoCreateAll", "true");
    System.setProperty("datanucleus.connectionPoolingType", "HikariCP");
    if (!new File(dir, "db").exists()) {
      TxnDbUtil.prepDb(new HiveConf()); // the tables behind lock, heartbeat and unlock
    }
    HiveConf conf = new HiveConf();
    conf.setClassLoader(Metastore.class.getClassLoader());
    conf.set("fs.s3.impl", Buckets.class.getName());
    conf.set("fs.s3a.impl", Buckets.class.getName());
    IHMSHandler handler =
        HiveMetaStore.newRetryingHMSHandler(new HiveMetaStore.HMSHandler("metastore", conf, false), conf);
    if (args.length > 2) {
      createSchema(handler);
      try (Connection database = DriverManager.getConnection("jdbc:derby:" + dir + "/db");
          Statement statement = database.createStatement()) {
        for (int i = 2; i < args.length; i++) {
          statement.execute(args[i]);
        }
      }
    }
    TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", port));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(new TSetIpAddressProcessor<>(handler)))
        .serve();
  }

  /** Hive makes each SQL table when it first needs it. */
  private static void createSchema(IHMSHandler handler) throws Exception {
    StorageDescriptor descriptor = new StorageDescriptor();
    descriptor.addToCols(new FieldSchema("id", "bigint", null));
    descriptor.setSerdeInfo(new SerDeInfo());
    Table table = new Table();
    table.setDbName("default");
    table.setTableName("first");
    table.setSd(descriptor);
    handler.create_table(table);
    handler.drop_table("default", "first", false);
  }

  /** The metastore only asks whether a table's directory exists, and in a bucket every one does. */
  public static class Buckets extends RawLocalFileSystem {
    private URI bucket = URI.create("file:///");

    @Override public void initialize(URI uri, Configuration conf) { bucket = uri.resolve("/"); setConf(conf); }
    @Override public URI getUri() { return bucket == null ? super.getUri() : bucket; }
    @Override public FileStatus getFileStatus(Path path) { return new FileStatus(0, true, 1, 0, 0, path); }
    @Override public FileStatus[] listStatus(Path path) { return new FileStatus[0]; }
    @Override public boolean mkdirs(Path path) { return true; }
    @Override public boolean mkdirs(Path path, FsPermission permission) { return true; }
    @Override public boolean delete(Path path, boolean recursive) { return true; }
  }
}
