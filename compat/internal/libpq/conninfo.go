package libpq

/*
#include <stdlib.h>
#include <libpq-fe.h>
*/
import "C"

import "unsafe"

// Keyword is what libpq says about one of its connection keywords.
type Keyword struct {
	Name   string
	Env    string // its environment variable, or empty
	Hidden bool   // a dialog should treat it as a password
}

// Keywords lists every connection keyword.
func Keywords() []Keyword {
	empty := C.CString("")
	defer C.free(unsafe.Pointer(empty))
	var keywords []Keyword
	consume(C.PQconninfoParse(empty, nil), func(o *C.PQconninfoOption) {
		keywords = append(keywords, Keyword{
			Name:   C.GoString(o.keyword),
			Env:    C.GoString(o.envvar),
			Hidden: C.GoString(o.dispchar) == "*",
		})
	})
	return keywords
}

// ParseConninfo is PQconninfoParse. The result holds the keywords that are set.
func ParseConninfo(conninfo string) (map[string]string, error) {
	text := C.CString(conninfo)
	defer C.free(unsafe.Pointer(text))
	var message *C.char
	list := C.PQconninfoParse(text, &message) //nolint:gocritic // The finding is in code that cgo generates.
	if list == nil {
		defer C.PQfreemem(unsafe.Pointer(message))
		return nil, messageError(message)
	}
	return values(list), nil
}

// Conninfo is PQconninfo. The result holds the keywords that are set.
func (c *Conn) Conninfo() map[string]string {
	return values(C.PQconninfo(c.pg))
}

func values(list *C.PQconninfoOption) map[string]string {
	set := map[string]string{}
	consume(list, func(o *C.PQconninfoOption) {
		if o.val != nil {
			set[C.GoString(o.keyword)] = C.GoString(o.val)
		}
	})
	return set
}

// consume visits each entry of an option array and then frees the array.
func consume(list *C.PQconninfoOption, visit func(*C.PQconninfoOption)) {
	defer C.PQconninfoFree(list)
	for o := list; o != nil && o.keyword != nil; o = (*C.PQconninfoOption)(unsafe.Add(unsafe.Pointer(o), unsafe.Sizeof(*o))) {
		visit(o)
	}
}
