# Run `sqlc generate` in this folder after a change.
version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: query.sql
    gen:
      go:
        package: store
        out: .
        emit_prepared_queries: true
