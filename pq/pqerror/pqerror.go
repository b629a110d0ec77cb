package pqerror

import "github.com/pqwire/pqwire/sqlstate"

// The severities of errors and notices, besides "ERROR".
const (
	SeverityFatal   = "FATAL"
	SeverityPanic   = "PANIC"
	SeverityWarning = "WARNING"
	SeverityNotice  = "NOTICE"
	SeverityDebug   = "DEBUG"
	SeverityInfo    = "INFO"
	SeverityLog     = "LOG"
)

// Code is an SQLSTATE, such as "23505".
type Code string

// Name returns the name that PL/pgSQL has for the code, such as
// "unique_violation", or "" for an unknown code.
func (ec Code) Name() string { return sqlstate.Name(string(ec)) }

// Class returns the first two characters of the code.
func (ec Code) Class() Class { return Class(sqlstate.Class(string(ec))) }

// Class is a group of codes, such as "23".
type Class string

// Name returns the name of the class's general code, the one that ends in 000.
func (ec Class) Name() string { return Code(ec + "000").Name() }
