package libpq

/*
#include <stdlib.h>
#include <libpq-fe.h>

static void ignore_notice(void *arg, const char *message) {}
static void silence(PGconn *conn) { PQsetNoticeProcessor(conn, ignore_notice, NULL); }

static PGresult *call_with_int(PGconn *conn, int oid, int value, int *result) {
	int length;
	PQArgBlock arg = {.len = 4, .isint = 1, .u.integer = value};
	return PQfn(conn, oid, result, &length, 1, &arg, 1);
}
*/
import "C"

import (
	"strings"
	"unsafe"
)

// Result is a copy of a PGresult.
type Result struct {
	Status  string // PQresStatus without its PGRES_ prefix
	Tag     string
	Params  []uint32
	Columns []Column
	Rows    [][]*string
	Error   map[byte]string // by field code
}

// Column is what a PGresult says of one column.
type Column struct {
	Name                string
	Table, Type         uint32
	Attribute, Modifier int
}

// ErrorFields are the codes of every field that an error can have.
const ErrorFields = "SVCMDHPpqWstcdnFLR"

func take(r *C.PGresult) Result {
	defer C.PQclear(r)
	result := Result{
		Status: strings.TrimPrefix(C.GoString(C.PQresStatus(C.PQresultStatus(r))), "PGRES_"),
		Tag:    C.GoString(C.PQcmdStatus(r)),
	}
	for i := range C.PQnparams(r) {
		result.Params = append(result.Params, uint32(C.PQparamtype(r, i)))
	}
	for i := range C.PQnfields(r) {
		result.Columns = append(result.Columns, Column{
			Name: C.GoString(C.PQfname(r, i)), Table: uint32(C.PQftable(r, i)), Type: uint32(C.PQftype(r, i)),
			Attribute: int(C.PQftablecol(r, i)), Modifier: int(C.PQfmod(r, i)),
		})
	}
	for i := range C.PQntuples(r) {
		row := make([]*string, len(result.Columns))
		for j := range C.PQnfields(r) {
			if C.PQgetisnull(r, i, j) == 0 {
				value := C.GoStringN(C.PQgetvalue(r, i, j), C.PQgetlength(r, i, j))
				row[j] = &value
			}
		}
		result.Rows = append(result.Rows, row)
	}
	for _, code := range []byte(ErrorFields) {
		if value := C.PQresultErrorField(r, C.int(code)); value != nil {
			if result.Error == nil {
				result.Error = map[byte]string{}
			}
			result.Error[code] = C.GoString(value)
		}
	}
	return result
}

// cStrings frees together the C copies that it makes.
type cStrings []*C.char

func (s *cStrings) of(text string) *C.char {
	*s = append(*s, C.CString(text))
	return (*s)[len(*s)-1]
}

func (s *cStrings) free() {
	for _, p := range *s {
		C.free(unsafe.Pointer(p))
	}
}

// Silence keeps notices off standard error.
func (c *Conn) Silence() { C.silence(c.pg) }

// Send is PQsendQuery, or PQsendQueryParams if there are arguments or c is in
// pipeline mode. A failure shows in the results.
func (c *Conn) Send(sql string, args ...*string) {
	var s cStrings
	defer s.free()
	if len(args) == 0 && C.PQpipelineStatus(c.pg) == C.PQ_PIPELINE_OFF {
		C.PQsendQuery(c.pg, s.of(sql))
		return
	}
	values := make([]*C.char, len(args)+1)
	for i, arg := range args {
		if arg != nil {
			values[i] = s.of(*arg)
		}
	}
	C.PQsendQueryParams(c.pg, s.of(sql), C.int(len(args)), nil, &values[0], nil, nil, 0)
}

// Next is PQgetResult.
func (c *Conn) Next() (Result, bool) {
	r := C.PQgetResult(c.pg)
	if r == nil {
		return Result{}, false
	}
	return take(r), true
}

// Results calls Next until there is no more.
func (c *Conn) Results() (all []Result) {
	for r, ok := c.Next(); ok; r, ok = c.Next() {
		all = append(all, r)
	}
	return all
}

// Describe is PQprepare and PQdescribePrepared of the unnamed statement.
func (c *Conn) Describe(sql string) Result {
	var s cStrings
	defer s.free()
	if r := take(C.PQprepare(c.pg, s.of(""), s.of(sql), 0, nil)); r.Error != nil {
		return r
	}
	return take(C.PQdescribePrepared(c.pg, s.of("")))
}

// PutCopy is PQputCopyData and PQputCopyEnd.
func (c *Conn) PutCopy(data string) {
	var s cStrings
	defer s.free()
	C.PQputCopyData(c.pg, s.of(data), C.int(len(data)))
	C.PQputCopyEnd(c.pg, nil)
}

// GetCopy calls PQgetCopyData to the end.
func (c *Conn) GetCopy() string {
	var all strings.Builder
	for {
		var row *C.char
		n := C.PQgetCopyData(c.pg, &row, 0) //nolint:gocritic // cgo's expansion repeats an operand
		if n < 0 {
			return all.String()
		}
		all.WriteString(C.GoStringN(row, n))
		C.PQfreemem(unsafe.Pointer(row))
	}
}

// EnterPipeline is PQenterPipelineMode.
func (c *Conn) EnterPipeline() { C.PQenterPipelineMode(c.pg) }

// Sync is PQpipelineSync.
func (c *Conn) Sync() { C.PQpipelineSync(c.pg) }

// ExitPipeline is PQexitPipelineMode.
func (c *Conn) ExitPipeline() { C.PQexitPipelineMode(c.pg) }

// Call is PQfn for a function from one integer to another.
func (c *Conn) Call(oid uint32, arg int32) (int32, Result) {
	var value C.int
	r := take(C.call_with_int(c.pg, C.int(oid), C.int(arg), &value))
	return int32(value), r
}

// Cancel is PQcancelBlocking.
func (c *Conn) Cancel() {
	cancel := C.PQcancelCreate(c.pg)
	defer C.PQcancelFinish(cancel)
	C.PQcancelBlocking(cancel)
}

// TxStatus is PQtransactionStatus, as the byte that ReadyForQuery has.
func (c *Conn) TxStatus() byte {
	switch C.PQtransactionStatus(c.pg) {
	case C.PQTRANS_IDLE:
		return 'I'
	case C.PQTRANS_INTRANS:
		return 'T'
	case C.PQTRANS_INERROR:
		return 'E'
	default:
		return '?'
	}
}

// Parameter is PQparameterStatus.
func (c *Conn) Parameter(name string) string {
	var s cStrings
	defer s.free()
	return C.GoString(C.PQparameterStatus(c.pg, s.of(name)))
}

// ServerVersion is PQserverVersion.
func (c *Conn) ServerVersion() int { return int(C.PQserverVersion(c.pg)) }
