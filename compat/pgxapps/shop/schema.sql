CREATE TYPE status AS ENUM ('open', 'paid', 'sent');

CREATE TABLE orders (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key      uuid NOT NULL UNIQUE,
    status   status NOT NULL,
    previous status,
    history  status[],
    total    numeric(10, 2) NOT NULL,
    note     text,
    tags     text[] NOT NULL,
    sizes    int[],
    placed   timestamptz NOT NULL,
    due      date,
    grace    interval,
    client   inet,
    details  jsonb
);
