package result

import (
	"strconv"
	"strings"
)

// A CommandTag is the server's summary of a statement, such as "INSERT 0 2".
type CommandTag string

// RowsAffected is the count at the end of the tag, or 0 if it has none.
func (t CommandTag) RowsAffected() int64 {
	n, _ := strconv.ParseInt(string(t[strings.LastIndexByte(string(t), ' ')+1:]), 10, 64)
	return n
}

// TagOf returns the tag in the body of a CommandComplete that Receive returned.
func TagOf(body []byte) CommandTag {
	return makeTag(body[:len(body)-1])
}

func makeTag(tag []byte) CommandTag {
	for _, common := range [...]string{"SELECT 1", "INSERT 0 1", "UPDATE 1", "DELETE 1", "SELECT 0", "BEGIN", "COMMIT"} {
		if string(tag) == common {
			return CommandTag(common) // saves an allocation
		}
	}
	return CommandTag(tag)
}
