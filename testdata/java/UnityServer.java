import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** Runs Unity Catalog on a loopback port, with the settings in etc/conf/server.properties. */
public class UnityServer {
  public static void main(String[] args) throws Exception {
    UnityCatalogServer unity = UnityCatalogServer.builder().port(Integer.parseInt(args[0])).build();
    // Unity has no setting for its address, and would listen on every interface.
    Server server = (Server) field(UnityCatalogServer.class, "server").get(unity);
    for (ServerPort port : server.config().ports()) {
      InetSocketAddress loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), port.localAddress().getPort());
      field(ServerPort.class, "localAddress").set(port, loopback);
    }
    unity.start();
    Thread.currentThread().join();
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
