-- name: CreateOrder :one
INSERT INTO orders (key, status, previous, history, total, note, tags, sizes, placed, due, grace, client, details)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING *;

-- name: ImportOrders :copyfrom
INSERT INTO orders (key, status, previous, total, note, tags, sizes, placed, due)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: GetOrder :one
SELECT * FROM orders WHERE key = $1;

-- name: ListOrders :many
SELECT * FROM orders WHERE tags @> @tags::text[] AND (sqlc.narg(status)::status IS NULL OR status = sqlc.narg(status)) ORDER BY id;

-- name: DeleteOrders :execrows
DELETE FROM orders WHERE id = ANY(@ids::bigint[]);

-- name: SetStatus :batchexec
UPDATE orders SET previous = status, status = $2 WHERE id = $1;

-- name: GetTotals :batchone
SELECT total, previous FROM orders WHERE id = $1;

-- name: ListByStatus :batchmany
SELECT id, note FROM orders WHERE status = $1 ORDER BY id;
