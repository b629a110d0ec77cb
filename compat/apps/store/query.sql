-- name: AddBook :one
INSERT INTO books (title, binding, tags, price, facts, cover, printed)
VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *;

-- name: BooksByID :many
SELECT * FROM books WHERE id = ANY(@ids::bigint[]) ORDER BY id;

-- name: DeleteTagged :execrows
DELETE FROM books WHERE tags && @tags::text[];
