// usage: java Driver write|read DIR. session.py has the protocol.

import static org.iq80.leveldb.impl.Iq80DBFactory.asString;
import static org.iq80.leveldb.impl.Iq80DBFactory.bytes;
import static org.iq80.leveldb.impl.Iq80DBFactory.factory;

import java.io.File;
import java.io.IOException;
import org.iq80.leveldb.DB;
import org.iq80.leveldb.Options;
import org.iq80.leveldb.WriteOptions;

class Driver {
  public static void main(String[] arguments) throws IOException {
    try (DB db = factory.open(new File(arguments[1]), new Options())) {
      if (arguments[0].equals("write")) {
        WriteOptions synced = new WriteOptions().sync(true);
        for (long number = 0; ; ++number) {
          String key = Long.toString(number);
          db.put(bytes(key), bytes("0".repeat(100 - key.length()) + key), synced);
          System.out.print("ack\n");
        }
      }
      db.forEach(record -> System.out.println(asString(record.getValue())));
    }
  }
}
