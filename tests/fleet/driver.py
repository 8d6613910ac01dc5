"""usage: driver.py ENGINE write|read PLACE. session.py has the protocol.

Each engine imports its client, since only that one is installed. Time limits are
the caller's.
"""

import itertools
import json
import os
import sys
import time
from importlib import import_module
from typing import Callable, Iterable

# Commits a key and a value; lists the values.
Store = tuple[Callable[[str, str], object], Callable[[], Iterable[str | bytes]]]


def wait_until(is_met: Callable[[], object]) -> None:
    while not is_met():
        time.sleep(0.02)


def myrocks(socket: str) -> Store:
    pymysql = import_module("pymysql")
    wait_until(lambda: os.path.exists(socket))
    cursor = pymysql.connect(unix_socket=socket, autocommit=True).cursor()
    cursor.execute("CREATE DATABASE IF NOT EXISTS d")
    cursor.execute("CREATE TABLE IF NOT EXISTS d.t (k BIGINT PRIMARY KEY, v CHAR(100))")

    def values() -> Iterable[str]:
        cursor.execute("SELECT v FROM d.t")
        return (value for (value,) in cursor)

    return lambda k, v: cursor.execute(f"INSERT INTO d.t VALUES ({k}, '{v}')"), values


def kvrocks(ports: str) -> Store:
    redis = import_module("redis")
    primary, replica = (redis.Redis("127.0.0.1", int(port), single_connection_client=True)
                        for port in ports.split(","))
    wait_until(lambda: replica.info("replication")["master_link_status"] == "up")

    def values() -> Iterable[bytes]:
        """Those that the primary has, and the replica once it has caught up."""
        end = primary.info("replication")["master_repl_offset"]
        wait_until(lambda: replica.info("replication")["slave_repl_offset"] >= end)
        keys = primary.keys()
        return {*primary.mget(keys)} & {*replica.mget(keys)} if keys else []

    return primary.set, values


def ceph(settings: str) -> Store:
    cluster = import_module("rados").Rados(conffile=settings)
    cluster.connect()

    def ask(prefix: str, **arguments: str) -> bytes:
        request = json.dumps({"prefix": prefix, **arguments})
        status, reply, message = cluster.mon_command(request, b"")
        if status != 0:
            raise OSError(-status, message)
        return bytes(reply)

    return (lambda k, v: ask("config-key set", key=f"fleet/{k}", val=v),
            lambda: list(json.loads(ask("config-key dump", key="fleet/")).values()))


def plyvel(directory: str) -> Store:
    db = import_module("plyvel").DB(directory, create_if_missing=True)
    return (lambda k, v: db.put(k.encode(), v.encode(), sync=True),
            lambda: list(db.iterator(include_key=False)))


def main(engine: str, verb: str, place: str) -> None:
    engines = {"myrocks": myrocks, "kvrocks": kvrocks, "ceph": ceph, "plyvel": plyvel}
    put, values = engines[engine](place)
    if verb == "write":
        for number in itertools.count():
            put(str(number), f"{number:0100}")
            os.write(1, b"ack\n")
    else:
        for value in values():
            print(value.decode() if isinstance(value, bytes) else value)


if __name__ == "__main__":
    main(*sys.argv[1:])
