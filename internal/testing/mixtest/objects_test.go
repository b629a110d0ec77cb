package mixtest

import (
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

func (w *world) newContent() string {
	w.lastID++
	return strings.Repeat(strconv.Itoa(w.lastID)+";", pick(w, 0, 1, 20_000))
}

func (w *world) anyObject() (types.OID, bool) {
	oids := slices.Sorted(maps.Keys(w.top().objects))
	if len(oids) == 0 {
		w.importObject()
		return 0, false
	}
	return pick(w, oids...), true
}

// A failed import leaves the transaction as it was.
func (w *world) importObject() {
	content := w.newContent()
	j := w.newJobWith(1, pick(w, succeeds, succeeds, fails, raced))
	defer j.stop()
	var source io.Reader = strings.NewReader(content)
	if j.fate == fails {
		source = io.MultiReader(source, iotest.ErrReader(errBroken))
	}
	oid, err := largeobject.Import(j.ctx, w.c, source)
	switch {
	case j.fate == fails && !w.failed:
		require.ErrorIs(w, err, errBroken)
	case j.fate == raced && !w.failed && err != nil:
		require.ErrorIs(w, err, context.Canceled)
	case w.succeeded(err):
		w.top().objects[oid] = content
	}
}

func (w *world) exportObject() {
	if oid, ok := w.anyObject(); ok {
		var out strings.Builder
		if _, err := largeobject.Export(w.ctx, w.c, oid, &out); w.succeeded(err) {
			require.True(w, w.top().objects[oid] == out.String(), "object %d differs", oid) //nolint:testifylint // too long to print
		}
	}
}

func (w *world) unlinkObject() {
	if w.depth > 0 { // it may be open
		return
	}
	if oid, ok := w.anyObject(); ok && w.succeeded(largeobject.Unlink(w.ctx, w.c, oid)) {
		delete(w.top().objects, oid)
	}
}

// editObject has writes in flight during another operation.
func (w *world) editObject() {
	if w.depth > 0 {
		return
	}
	if !w.inTx() {
		w.begin()
	}
	oid, ok := w.anyObject()
	if !ok {
		return
	}
	object, err := largeobject.Open(w.ctx, w.c, oid, largeobject.ReadWrite)
	if !w.succeeded(err) {
		return
	}
	content := w.newContent()
	require.NoError(w, object.Truncate(0))
	_, err = object.Write([]byte(content))
	require.NoError(w, err)
	w.top().objects[oid] = content
	if w.nested(); w.failed {
		_ = object.Close() // it died with the transaction
		return
	}
	_, err = object.Seek(0, io.SeekStart)
	require.NoError(w, err)
	read, err := io.ReadAll(object)
	require.NoError(w, err)
	require.True(w, content == string(read), "object %d differs", oid) //nolint:testifylint // too long to print
	require.NoError(w, object.Close())
}
