# After a change, run `go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.30.0 generate` in this folder.
version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: query.sql
    gen:
      go:
        package: shop
        out: .
        sql_package: pgx/v5
