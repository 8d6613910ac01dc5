// usage: node driver.mjs ENGINE write|read DIR. session.py has the protocol.

import { writeSync } from 'node:fs';

const engines = {
  async surrealdb(directory) {
    const { Surreal, RecordId } = await import('surrealdb');
    const { createNodeEngines } = await import('@surrealdb/node');
    const db = new Surreal({ engines: createNodeEngines() });
    await db.connect(`rocksdb://${directory}?sync=every`);
    await db.use({ namespace: 'n', database: 'd' });
    return {
      put: (key, v) => db.create(new RecordId('t', key)).content({ v }),
      values: async () => (await db.query('SELECT VALUE v FROM t'))[0],
    };
  },

  async 'rocksdb-js'(directory) {
    const { RocksDatabase } = await import('@harperfast/rocksdb-js');
    const db = RocksDatabase.open(directory);
    return {
      // It has no option that syncs a write.
      put(key, value) {
        db.putSync(key, value);
        db.syncWalSync();
      },
      values: () => db.getRange().map(({ value }) => value),
    };
  },

  async 'classic-level'(directory) {
    const { ClassicLevel } = await import('classic-level');
    const db = new ClassicLevel(directory);
    return {
      put: (key, value) => db.put(key, value, { sync: true }),
      values: () => db.values().all(),
    };
  },
};

const [engine, verb, directory] = process.argv.slice(2);
const { put, values } = await engines[engine](directory);
if (verb === 'write') {
  for (let number = 0; ; ++number) {
    await put(`${number}`, `${number}`.padStart(100, '0'));
    writeSync(1, 'ack\n');
  }
}
for (const value of await values()) writeSync(1, `${value}\n`);
process.exit();
