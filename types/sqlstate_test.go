package types_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/types"
)

func TestRefusedTextHasTheServersCode(t *testing.T) {
	for _, arg := range []any{"a\x00b", "Ren\xe9", []byte{0}, []string{"\xff"}} {
		_, _, _, err := types.NewSettings(nil).Encode(nil, types.TextOID, arg)
		var coded interface{ SQLState() string }
		require.ErrorAs(t, err, &coded, "%q", arg)
		require.Equal(t, "22021", coded.SQLState())
	}
}
