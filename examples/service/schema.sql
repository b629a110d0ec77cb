CREATE TYPE address AS (street text, city text);

-- What the service sees of an account, and what it upserts.
CREATE TYPE account AS (id int8, owner text, address address, cents int8);

CREATE TABLE accounts (
	tenant  text NOT NULL DEFAULT current_setting('app.tenant') CHECK (tenant <> ''),
	id      int8 NOT NULL,
	owner   text NOT NULL,
	address address,
	cents   int8 NOT NULL CONSTRAINT covered CHECK (cents >= 0),
	PRIMARY KEY (tenant, id)
);

-- FORCE binds the table's owner too. A session that has named no tenant sees nothing.
ALTER TABLE accounts ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON accounts USING (tenant = current_setting('app.tenant', true));

-- The server delivers at commit, and only one of a transaction's equal notifications.
CREATE FUNCTION announce_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_notify('accounts', NEW.tenant);
	RETURN NULL;
END $$;

CREATE TRIGGER announce AFTER INSERT OR UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION announce_change();
