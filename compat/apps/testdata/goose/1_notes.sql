-- +goose Up
CREATE TABLE notes (body text);
-- +goose StatementBegin
CREATE FUNCTION twice(int) RETURNS int AS $$ BEGIN RETURN $1 * 2; END $$ LANGUAGE plpgsql;
-- +goose StatementEnd

-- +goose Down
DROP FUNCTION twice;
DROP TABLE notes;
