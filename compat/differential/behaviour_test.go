package differential

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	libpq "github.com/lib/pq"
	libhstore "github.com/lib/pq/hstore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/pq"
	"github.com/pqwire/pqwire/pq/hstore"
)

func asJSON(t *testing.T, v any) string {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

func TestErrorsHaveLibPQsTextAndFields(t *testing.T) {
	theirs, ours := open(t, "")
	for _, query := range []string{
		"select 1/0", "selec 1", "select\n1,\n2,\n3,\n\t'é', 'asd'::jsonb,\n4", "select nofunc(1)", "select 1 +", "select 1 +\n",
		"select 1,\r\n x\r\n,2", "select\t'漢字',\tx", "do $$begin perform x; end$$",
		"do $$begin raise 'x' using detail='d', hint='h', schema='s', table='t', column='c', datatype='y', constraint='n'; end$$",
	} {
		_, err := theirs.Exec(query)
		want := libpq.As(err)
		_, err = ours["pq/oneshot"].Exec(query)
		require.IsType(t, &pq.Error{}, err)
		got := pq.As(err)
		assert.Equal(t, want.Error(), got.Error())
		assert.Equal(t, want.ErrorWithDetail(), got.ErrorWithDetail())
		assert.JSONEq(t, asJSON(t, want), asJSON(t, got))
		for field := range byte(128) {
			assert.Equal(t, want.Get(field), got.Get(field)) //nolint:staticcheck // deprecated, but part of the API
		}
	}
	assert.Equal(t,
		fmt.Sprint(libpq.ErrNotSupported, libpq.ErrInFailedTransaction, libpq.ErrSSLNotSupported, libpq.ErrCouldNotDetectUsername,
			libpq.ErrSSLKeyUnknownOwnership, libpq.ErrSSLKeyHasWorldPermissions, libpq.ErrChannelAlreadyOpen, libpq.ErrChannelNotOpen),
		fmt.Sprint(pq.ErrNotSupported, pq.ErrInFailedTransaction, pq.ErrSSLNotSupported, pq.ErrCouldNotDetectUsername,
			pq.ErrSSLKeyUnknownOwnership, pq.ErrSSLKeyHasWorldPermissions, pq.ErrChannelAlreadyOpen, pq.ErrChannelNotOpen))
}

func TestConnectionStringsGiveLibPQsConfig(t *testing.T) {
	t.Setenv("PGTZ", "Asia/Tokyo")
	t.Setenv("PGAPPNAME", "app")
	for _, dsn := range []string{
		"", "database=d password='x database=y'", "sslrootcert=system", "application_name='' fallback_application_name=x", "hostaddr=127.0.0.1", "sslsni=no krbspn=a/b ssl_min_protocol_version=TLSv1.0",
		"host=a,b,,c port=1,2,3, user=u connect_timeout=3 search_path=x timezone=UTC tz=Z geqo=on binary_parameters=yes sslinline=true disable_prepared_binary_result=1",
		"postgres://a:b+c@h/d?application_name=a+b&options=-c%20a=b", "postgres://a:b@c@h/d?work_mem=1 MB#x", "postgresql://[::1]:3/", "postgres://a,b/d?port=1,2",
	} {
		want, err := libpq.NewConfig(dsn)
		require.NoError(t, err, dsn)
		got, err := pq.NewConfig(dsn)
		require.NoError(t, err, dsn)
		assert.Equal(t, asJSON(t, want), asJSON(t, got), dsn)
		wantText, wantErr := libpq.ParseURL(dsn) //nolint:staticcheck // deprecated, but part of the API
		gotText, err := pq.ParseURL(dsn)         //nolint:staticcheck // likewise
		assert.Equal(t, wantText, gotText)
		assert.Equal(t, wantErr == nil, err == nil)
	}
}

type semicolon string

func (semicolon) ArrayDelimiter() string { return ";" }

func TestHelpersWriteLibPQsText(t *testing.T) {
	text, moment := `"\`, time.Date(-5, 2, 3, 4, 5, 6, 7, time.FixedZone("", -3723))
	for _, list := range []any{
		nil, []bool{true, false}, []float64{1.5, 1e30, math.Inf(1), math.NaN()}, []float32{0.1}, []int32{1}, &[]int64{-1}, []string{"", "NULL", text},
		[][]byte{{1}, {}}, []string{}, []string(nil), []int(nil), [][]int{{1}, {2}}, [][]int{{}, {}}, [2]uint{}, []byte{1, 2}, []*string{&text, nil},
		[]any{nil, 1, "a", true, 1.5, []byte("a"), moment}, []semicolon{"a", "b"}, [][]float32{{0.1}}, []sql.NullString{{}, {String: text, Valid: true}},
	} {
		want, err := libpq.Array(list).Value()
		require.NoError(t, err)
		got, err := pq.Array(list).Value()
		require.NoError(t, err)
		assert.Equal(t, want, got, "%#v", list)
	}
	for _, m := range []time.Time{moment, moment.UTC(), moment.AddDate(20000, 0, 0).In(time.FixedZone("", 3600))} {
		stamp := string(libpq.FormatTimestamp(m))
		assert.Equal(t, stamp, string(pq.FormatTimestamp(m)))
		for _, zone := range []*time.Location{nil, time.UTC} {
			want, err := libpq.ParseTimestamp(zone, stamp)
			require.NoError(t, err)
			got, err := pq.ParseTimestamp(zone, stamp)
			require.NoError(t, err)
			assert.Equal(t, want.String(), got.String())
		}
	}
	for _, s := range []string{"", "a'b", text, "a\x00b"} {
		assert.Equal(t, libpq.QuoteIdentifier(s)+libpq.QuoteLiteral(s), pq.QuoteIdentifier(s)+pq.QuoteLiteral(s))
		assert.Equal(t, libpq.CopyIn(s)+libpq.CopyInSchema(s, s, s, "c"), pq.CopyIn(s)+pq.CopyInSchema(s, s, s, "c")) //nolint:staticcheck // deprecated, but part of the API
	}
	for _, m := range []map[string]sql.NullString{nil, {}, {text: {}}, {"a": {String: text, Valid: true}}} {
		assert.Equal(t, fmt.Sprint(libhstore.Hstore{Map: m}.Value()), fmt.Sprint(hstore.Hstore{Map: m}.Value()))
		assert.Equal(t, fmt.Sprint(libhstore.Hstore{Map: m}.BinaryValue()), fmt.Sprint(hstore.Hstore{Map: m}.BinaryValue()))
	}
}

func TestSessionStartsWithLibPQsDateStyle(t *testing.T) {
	theirs, ours := open(t, "options=-cDateStyle=SQL,DMY")
	const query = `SELECT '01/02/2024'::date::text`
	assert.Equal(t, read(theirs.QueryRow(query)), read(ours["pq/oneshot"].QueryRow(query)))
}
