package protocol

// FunctionCall calls a function by its OID, with no SQL: the fast path.
type FunctionCall struct {
	OID          uint32
	ArgFormats   []int16  // as in [Bind]
	Args         [][]byte // nil is NULL
	ResultFormat int16
}

// Append implements [Message].
func (m *FunctionCall) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4 + 2}
	p.values("arguments", m.Args)
	p.list("argument formats", len(m.ArgFormats), 2)
	dst, err := p.begin(dst, TypeFunctionCall)
	if err != nil {
		return dst, err
	}
	dst = appendUint32(dst, m.OID)
	dst = appendFormats(dst, m.ArgFormats)
	dst = appendValues(dst, m.Args)
	return appendInt16(dst, m.ResultFormat), nil
}

// Decode implements [Message].
func (m *FunctionCall) Decode(body []byte) error {
	c := cursor{rest: body}
	m.OID = c.uint32()
	m.ArgFormats = c.formats(m.ArgFormats)
	m.Args = c.values(m.Args)
	m.ResultFormat = int16(c.uint16())
	return c.finish("FunctionCall")
}

// FunctionCallResponse is the result of a [FunctionCall].
type FunctionCallResponse struct {
	Result []byte // nil is NULL
}

// Append implements [Message].
func (m *FunctionCallResponse) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4}
	p.add(len(m.Result))
	dst, err := p.begin(dst, TypeFunctionCallResponse)
	if err != nil {
		return dst, err
	}
	return appendValue(dst, m.Result), nil
}

// Decode implements [Message].
func (m *FunctionCallResponse) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Result = c.value()
	return c.finish("FunctionCallResponse")
}
