package hstore

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/literal"
)

// Hstore is an hstore value. A nil Map is NULL.
type Hstore struct {
	Map map[string]sql.NullString
}

var errSyntax = errors.New("hstore: the text is not an hstore")

// Scan implements [sql.Scanner]. It gives h a new Map, and on an error leaves h
// alone.
func (h *Hstore) Scan(value any) error {
	var text []byte
	switch value := value.(type) {
	case nil:
		h.Map = nil
		return nil
	case []byte:
		text = value
	case string:
		text = []byte(value)
	default:
		return fmt.Errorf("hstore: a %T is not an hstore", value)
	}
	if err := literal.Unknown.Check(text, `\`); err != nil {
		return fmt.Errorf("hstore: %w", err)
	}
	pairs := map[string]sql.NullString{}
	for text = skipSpace(text); len(text) > 0; {
		key, rest, keyOK := cutItem(text)
		rest, arrow := bytes.CutPrefix(rest, []byte("=>"))
		item, rest, itemOK := cutItem(skipSpace(rest))
		rest, comma := bytes.CutPrefix(rest, []byte(","))
		if !keyOK || !key.Valid || !arrow || !itemOK || !comma && len(rest) > 0 {
			return errSyntax
		}
		pairs[key.String], text = item, skipSpace(rest)
	}
	h.Map = pairs
	return nil
}

func skipSpace(text []byte) []byte { return bytes.TrimLeft(text, " \t\r\n") }

// cutItem reads NULL or a quoted string, which is all that the server prints.
func cutItem(text []byte) (item sql.NullString, rest []byte, ok bool) {
	if rest, null := bytes.CutPrefix(text, []byte("NULL")); null {
		return item, skipSpace(rest), true
	}
	quoted, rest, ok := literal.CutQuoted(text, false)
	return sql.NullString{String: string(quoted), Valid: ok}, skipSpace(rest), ok
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Value implements [driver.Valuer]. The text is sorted by key.
func (h Hstore) Value() (driver.Value, error) {
	if h.Map == nil {
		return nil, nil
	}
	text := []byte{}
	for i, key := range slices.Sorted(maps.Keys(h.Map)) {
		if i > 0 {
			text = append(text, ',')
		}
		item := "NULL"
		if v := h.Map[key]; v.Valid {
			item = `"` + escaper.Replace(v.String) + `"`
		}
		text = fmt.Appendf(text, `"%s"=>%s`, escaper.Replace(key), item)
	}
	if err := literal.Unknown.Check(text, `\`); err != nil {
		return nil, fmt.Errorf("hstore: %w", err)
	}
	return text, nil
}

// BinaryValue returns the type's binary format, as a binary COPY holds it, or
// nil for NULL. For an argument, pass the Hstore itself.
func (h Hstore) BinaryValue() ([]byte, error) {
	if h.Map == nil {
		return nil, nil
	}
	data := binary.BigEndian.AppendUint32(nil, uint32(len(h.Map)))
	for _, key := range slices.Sorted(maps.Keys(h.Map)) {
		for _, item := range []sql.NullString{{String: key, Valid: true}, h.Map[key]} {
			if item.Valid {
				data = append(binary.BigEndian.AppendUint32(data, uint32(len(item.String))), item.String...)
			} else {
				data = binary.BigEndian.AppendUint32(data, math.MaxUint32)
			}
		}
	}
	return data, nil
}
