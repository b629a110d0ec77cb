CREATE TYPE binding AS ENUM ('paper', 'cloth');

CREATE TABLE books (
    id      bigserial PRIMARY KEY,
    title   text NOT NULL UNIQUE,
    binding binding NOT NULL,
    tags    text[] NOT NULL,
    price   numeric NOT NULL,
    facts   jsonb NOT NULL,
    cover   bytea,
    printed timestamptz
);
