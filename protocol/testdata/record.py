#!/usr/bin/env python3
"""Records a libpq session twice: as bytes (session.hex) and by PQtrace (session.trace).

Usage: record.py LIBPQ PORT, against a throwaway PostgreSQL 18 on 127.0.0.1 whose
superuser postgres has the SCRAM password "secret". Files go to the current folder.
"""
import ctypes as c
import select
import socket
import sys
import threading

pq, libc = c.CDLL(sys.argv[1]), c.CDLL(None)
listener = socket.create_server(("127.0.0.1", 0))


def relay():
    client = listener.accept()[0]
    server = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    with open("session.hex", "w") as out:
        while True:
            src = select.select([client, server], [], [])[0][0]
            data = src.recv(1 << 16)
            if not data:
                return
            print("F" if src is client else "B", data.hex(), file=out)
            (server if src is client else client).sendall(data)


thread = threading.Thread(target=relay, daemon=True)
thread.start()
for f in (pq.PQconnectStart, pq.PQgetResult, libc.fopen):
    f.restype = c.c_void_p
conn = c.c_void_p(pq.PQconnectStart(
    b"host=127.0.0.1 port=%d user=postgres password=secret sslmode=disable gssencmode=disable"
    b" max_protocol_version=3.2" % listener.getsockname()[1]))
pq.PQtrace(conn, c.c_void_p(libc.fopen(b"session.trace", b"w")))
pq.PQsetTraceFlags(conn, 1)  # no timestamps
state = 2
while state in (1, 2):  # reading, writing
    fd = [pq.PQsocket(conn)]
    select.select(fd if state == 1 else [], fd if state == 2 else [], [])
    state = pq.PQconnectPoll(conn)
assert state == 3, "could not connect"


def drain():
    while pq.PQgetResult(conn):
        pass


for sql in ("", "select 1 as one, null::text, '', 'é\t\"x\\'", "select nope", "listen ch; notify ch, 'hi'",
            "do $$begin raise notice 'n' using hint = 'h'; end$$", "begin; create temp table t (a int, b text)"):
    pq.PQexec(conn, sql.encode())
pq.PQprepare(conn, b"s", b"select $1::int, $2::text, $3::text", 2, (c.c_uint * 2)(23, 0))
pq.PQdescribePrepared(conn, b"s")
pq.PQexecPrepared(conn, b"s", 3, (c.c_char_p * 3)(b"\0\0\1\xff", None, b""), (c.c_int * 3)(4, 0, 0), (c.c_int * 3)(1, 0, 0), 1)
pq.PQclosePrepared(conn, b"s")
pq.PQexecParams(conn, b"set application_name = 'x'", 0, None, None, None, None, 0)
pq.PQexec(conn, b"copy t from stdin")
pq.PQputCopyData(conn, b"1\ta\n", 4)
pq.PQputCopyEnd(conn, None)
drain()
pq.PQexec(conn, b"copy t to stdout (format binary)")
while pq.PQgetCopyData(conn, c.byref(c.c_void_p()), 0) > 0:
    pass
drain()


class Arg(c.Structure):
    _fields_ = [("len", c.c_int), ("isint", c.c_int), ("value", c.c_long)]


for args in ((Arg * 2)((4, 1, 2), (4, 1, 3)), (Arg * 2)((4, 1, 2), (-1, 0, 0))):
    pq.PQfn(conn, 177, c.byref(c.c_int()), c.byref(c.c_int()), 1, args, 2)  # int4pl
pq.PQexec(conn, b"copy t from stdin")
pq.PQputCopyEnd(conn, b"no more")
drain()
pq.PQenterPipelineMode(conn)
pq.PQsendFlushRequest(conn)
pq.PQfinish(conn)
libc.fflush(None)
thread.join()
