-- +goose NO TRANSACTION
-- +goose Up
CREATE INDEX CONCURRENTLY by_body ON notes (body);

-- +goose Down
DROP INDEX CONCURRENTLY by_body;
