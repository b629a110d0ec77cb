package pgxcompat

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/conninfo"
)

// Options are the settings that are about pgx. The zero value gives pgx's defaults.
type Options struct {
	// Types extends a type map, as pgx's users do in AfterConnect. A map serves one call
	// at a time, so Types is called for each of several, perhaps at once.
	Types func(*pgtype.Map)

	// Tracer is told of each query. It may also be a [pgx.BatchTracer], a
	// [pgx.CopyFromTracer] and a [pgx.PrepareTracer]. Its *pgx.Conn is nil.
	Tracer pgx.QueryTracer
}

// ParseConfig is [conn.ParseConfig] for a connection string that may have pgx's own keys.
// Pass the result to pool.ConnectConfig and then [Wrap], to [conn.ConnectConfig] and then
// [WrapConn], or to [NewConnector].
func ParseConfig(dsn string) (*conn.Config, error) {
	options, err := conninfo.Parse(dsn)
	if err != nil {
		return nil, err
	}
	if options, err = options.Complete(nil); err != nil {
		return nil, err
	}
	if err := translateKeys(options); err != nil {
		return nil, fmt.Errorf("invalid connection settings: %w", err)
	}
	return conn.NewConfig(options)
}

// translateKeys replaces pgx's keys by pqwire's, unless those are there too. No error
// shows a value, which in a mistyped string may be a part of a password.
func translateKeys(options conninfo.Options) error {
	const modeKey, statementsKey, descriptionsKey = "default_query_exec_mode", "statement_cache_capacity", "description_cache_capacity"
	if options["krbspn"] != "" {
		return errors.New("krbspn is not supported: give the principal's service as krbsrvname, its host as host, and the address to dial as hostaddr")
	}
	for _, key := range []string{statementsKey, descriptionsKey} {
		if text, given := options[key]; given {
			n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
			if err != nil {
				return fmt.Errorf("%s must be a whole number, at least 0", key)
			}
			options[key] = strconv.FormatUint(n, 10)
		}
	}
	mode, size := "oneshot", ""
	switch strings.ToLower(options[modeKey]) {
	case "", "cache_statement":
		// Without prepared statements, descriptions are still worth keeping.
		if options[statementsKey] != "0" {
			mode, size = "", options[statementsKey]
		}
	case "cache_describe":
		size = options[descriptionsKey]
	case "describe_exec":
		size = "0"
	case "exec", "simple_protocol":
	default:
		return errors.New(modeKey + " must be cache_statement, cache_describe, describe_exec, exec or simple_protocol")
	}
	// As in pgx, transactions and batches use prepared statements without verifying them.
	for key, value := range map[string]string{"statement_mode": mode, "statement_cache_size": size, "stale_guard": "off"} {
		if value != "" && options[key] == "" {
			options[key] = value
		}
	}
	delete(options, modeKey)
	delete(options, statementsKey)
	delete(options, descriptionsKey)
	return nil
}
