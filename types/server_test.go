package types_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// session is a bare client. Unlike conn, it lets a test choose every format.
type session struct {
	*types.Settings
	socket  net.Conn
	wire    *pgproto3.Frontend
	version int
}

type column struct {
	oid      types.OID
	format   types.Format
	modifier int32
	data     []byte
}

var formats = []types.Format{types.Text, types.Binary}

func open(t *testing.T) *session { return openDatabase(t, "postgres", nil) }

func openDatabase(t *testing.T, database string, registry *types.Registry) *session {
	t.Helper()
	server := pgtest.Server(t)
	path := filepath.Join(server.SocketDir, ".s.PGSQL."+strconv.Itoa(server.Port))
	socket, err := new(net.Dialer).DialContext(t.Context(), "unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(3*time.Minute)))
	s := &session{Settings: types.NewSettings(registry), socket: socket}
	s.wire = pgproto3.NewFrontend(pgproto3.NewChunkReader(socket), socket)
	_, _, err = s.exchange(t, &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersionNumber,
		Parameters:      map[string]string{"user": cluster.Superuser, "database": database, "client_encoding": "UTF8", "TimeZone": "UTC"},
	})
	require.NoError(t, err)
	require.NoError(t, s.scan(t, "current_setting('server_version_num')::int / 10000", types.Text, &s.version))
	return s
}

// exchange returns the last row and the parameter types of a request.
func (s *session) exchange(t require.TestingT, messages ...pgproto3.FrontendMessage) (row []column, params []types.OID, refusal error) {
	var request []byte
	for _, m := range messages {
		var err error
		request, err = m.Encode(request)
		require.NoError(t, err)
	}
	_, err := s.socket.Write(request)
	require.NoError(t, err)
	for {
		reply, err := s.wire.Receive()
		require.NoError(t, err)
		switch m := reply.(type) {
		case *pgproto3.ParameterStatus:
			s.Settings = s.With(m.Name, m.Value)
		case *pgproto3.ParameterDescription:
			params = append(params, m.ParameterOIDs...)
		case *pgproto3.RowDescription:
			row = nil
			for _, f := range m.Fields {
				row = append(row, column{oid: f.DataTypeOID, format: f.Format, modifier: f.TypeModifier})
			}
		case *pgproto3.DataRow:
			for i, data := range m.Values {
				row[i].data = bytes.Clone(data)
			}
		case *pgproto3.ErrorResponse:
			refusal = fmt.Errorf("server: %s", m.Message)
		case *pgproto3.ReadyForQuery:
			return row, params, refusal
		}
	}
}

func (s *session) exec(t require.TestingT, script string) []column {
	row, _, err := s.exchange(t, &pgproto3.Query{String: script})
	require.NoError(t, err, script)
	return row
}

// selectOne evaluates an expression, whose parameters are already encoded.
func (s *session) selectOne(t require.TestingT, expression string, format types.Format, params ...column) (column, error) {
	bind := &pgproto3.Bind{ResultFormatCodes: []int16{format}}
	for _, p := range params {
		bind.Parameters = append(bind.Parameters, p.data)
		bind.ParameterFormatCodes = append(bind.ParameterFormatCodes, p.format)
	}
	row, _, err := s.exchange(t, &pgproto3.Parse{Query: "SELECT " + expression}, bind,
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
	if err != nil {
		return column{}, err
	}
	return row[0], nil
}

func (s *session) scan(t require.TestingT, expression string, format types.Format, dest any, params ...column) error {
	c, err := s.selectOne(t, expression, format, params...)
	require.NoError(t, err, expression)
	return s.Decode(c.oid, c.format, c.data, dest)
}

func (s *session) oid(t require.TestingT, typeName string) types.OID {
	_, params, err := s.exchange(t, &pgproto3.Parse{Query: "SELECT $1::" + typeName},
		&pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Sync{})
	require.NoError(t, err)
	return params[0]
}

// The ways in which an argument can travel.
var routes = []string{"untyped", "typed", "text", "binary"}

// encode follows a route as the driver does, with its fallbacks.
func (s *session) encode(route string, oid types.OID, v any) (param column, err error) {
	const prefix = "earlier bytes"
	dst, null := []byte(prefix), false
	var out []byte
	switch route {
	case "untyped":
		if out, param.format, null, err = s.Encode(dst, 0, v); errors.Is(err, types.ErrNeedsType) {
			return s.encode("typed", oid, v)
		}
	case "typed":
		out, param.format, null, err = s.Encode(dst, oid, v)
	case "text":
		out, null, err = s.EncodeText(dst, oid, v)
	case "binary":
		if out, null, err = s.EncodeBinary(dst, oid, v); errors.Is(err, types.ErrNeedsText) {
			return s.encode("text", oid, v)
		}
		param.format = types.Binary
	}
	if !strings.HasPrefix(string(out), prefix) {
		panic("the encoder changed the bytes before its own")
	}
	if !null {
		param.data = out[len(prefix):]
	}
	return param, err
}

const refused = "(refused)"

// stored returns the server's text of v as the type, which every route must
// agree on, or refused if the client or the server refuses it.
func (s *session) stored(t require.TestingT, typeName string, v any) string {
	oid := s.oid(t, typeName)
	var first string
	for i, route := range routes {
		var result column
		param, err := s.encode(route, oid, v)
		if err == nil {
			result, err = s.selectOne(t, "$1::"+typeName, types.Text, param)
		}
		text := string(result.data)
		if err != nil {
			text = refused
		} else if result.data == nil {
			text = "(null)"
		}
		if i == 0 {
			first = text
		}
		require.Equal(t, first, text, "%#v as %s differs by the %s route (%v)", v, typeName, route, err)
	}
	return first
}
