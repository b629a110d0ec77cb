// Package pqwire is a PostgreSQL driver for database/sql, registered as "pqwire".
//
//	db, err := sql.Open("pqwire", "postgres://alice@db.example.com/shop")
//
// It takes any connection string that libpq does. Errors from the server are
// [*conn.Error] values. [WithConn] reaches the native connection, for COPY, large
// objects and pipelines. To replace lib/pq, import package pq instead.
package pqwire
