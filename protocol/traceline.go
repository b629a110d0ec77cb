package protocol

import (
	"encoding/hex"
	"fmt"
	"strconv"
)

// A traceLine prints a body field by field. It does not go through Decode, so it
// shows fields in wire order, and shows a malformed message up to its fault.
type traceLine struct {
	in  cursor
	out []byte
}

// A layout is a message's name and how to print each of its fields.
type layout struct {
	name   string
	fields []func(*traceLine)
}

func lay(name string, fields ...func(*traceLine)) layout { return layout{name, fields} }

var frontendLayouts = map[byte]layout{
	TypeBind:         lay("Bind", showString, showString, showFormats, showValues, showFormats),
	TypeClose:        lay("Close", showByte, showString),
	TypeCopyData:     lay("CopyData", showRest),
	TypeCopyDone:     lay("CopyDone"),
	TypeCopyFail:     lay("CopyFail", showString),
	TypeDescribe:     lay("Describe", showByte, showString),
	TypeExecute:      lay("Execute", showString, showInt32),
	TypeFlush:        lay("Flush"),
	TypeFunctionCall: lay("FunctionCall", showInt32, showFormats, showValues, showInt16),
	TypeParse:        lay("Parse", showString, showString, showOIDs),
	TypeQuery:        lay("Query", showString),
	TypeSync:         lay("Sync"),
	TypeTerminate:    lay("Terminate"),
}

var backendLayouts = map[byte]layout{
	TypeBackendKeyData:           lay("BackendKeyData", showInt32, maskRest),
	TypeBindComplete:             lay("BindComplete"),
	TypeCloseComplete:            lay("CloseComplete"),
	TypeCommandComplete:          lay("CommandComplete", showString),
	TypeCopyBothResponse:         lay("CopyBothResponse", showByte, showFormats),
	TypeCopyData:                 lay("CopyData", showRest),
	TypeCopyDone:                 lay("CopyDone"),
	TypeCopyInResponse:           lay("CopyInResponse", showByte, showFormats),
	TypeCopyOutResponse:          lay("CopyOutResponse", showByte, showFormats),
	TypeDataRow:                  lay("DataRow", showValues),
	TypeEmptyQueryResponse:       lay("EmptyQueryResponse"),
	TypeErrorResponse:            lay("ErrorResponse", showDiagnostics),
	TypeFunctionCallResponse:     lay("FunctionCallResponse", showValue),
	TypeNegotiateProtocolVersion: lay("NegotiateProtocolVersion", showInt32, showInt32, showStrings),
	TypeNoData:                   lay("NoData"),
	TypeNoticeResponse:           lay("NoticeResponse", showDiagnostics),
	TypeNotificationResponse:     lay("NotificationResponse", showInt32, showString, showString),
	TypeParameterDescription:     lay("ParameterDescription", showOIDs),
	TypeParameterStatus:          lay("ParameterStatus", showString, showString),
	TypeParseComplete:            lay("ParseComplete"),
	TypePortalSuspended:          lay("PortalSuspended"),
	TypeReadyForQuery:            lay("ReadyForQuery", showByte),
	TypeRowDescription:           lay("RowDescription", showColumns),
}

var authenticationLayouts = map[uint32]layout{
	authOk:                lay("AuthenticationOk"),
	authKerberosV5:        lay("AuthenticationKerberosV5"),
	authCleartextPassword: lay("AuthenticationCleartextPassword"),
	authMD5Password:       lay("AuthenticationMD5Password"),
	authGSS:               lay("AuthenticationGSS"),
	authGSSContinue:       lay("AuthenticationGSSContinue", maskRest),
	authSSPI:              lay("AuthenticationSSPI"),
	authSASL:              lay("AuthenticationSASL", showStrings),
	authSASLContinue:      lay("AuthenticationSASLContinue", maskRest),
	authSASLFinal:         lay("AuthenticationSASLFinal", maskRest),
}

func (l *traceLine) frontend(typ byte, request uint32) {
	if typ != TypePasswordMessage {
		l.typed(frontendLayouts, typ)
		return
	}
	switch request {
	case authSASL:
		l.message(lay("SASLInitialResponse", maskInitialResponse))
	case authSASLContinue:
		l.message(lay("SASLResponse", maskRest))
	case authGSS, authGSSContinue, authSSPI:
		l.message(lay("GSSResponse", maskRest))
	default:
		l.in.remainder()
		l.print("PasswordMessage\t \"" + mask + "\"")
	}
}

func (l *traceLine) backend(typ byte) { l.typed(backendLayouts, typ) }

func (l *traceLine) typed(layouts map[byte]layout, typ byte) {
	if m, ok := layouts[typ]; ok {
		l.message(m)
		return
	}
	l.in.remainder()
	l.out = fmt.Appendf(l.out, "Unknown message: %02x", typ)
}

// authentication prints a request and returns its code.
func (l *traceLine) authentication() uint32 {
	code := l.in.uint32()
	m, ok := authenticationLayouts[code]
	switch {
	case !l.ok():
		l.print("Authentication")
	case !ok:
		l.in.remainder()
		l.out = fmt.Appendf(l.out, "Unknown authentication message %d", int32(code))
	default:
		if code == authMD5Password {
			l.in.uint32() // the salt
		}
		l.message(m)
	}
	return code
}

func (l *traceLine) startup(code uint32) {
	switch code {
	case codeCancel:
		l.message(lay("CancelRequest", showInt16, showInt16, showInt32, maskRest))
	case codeSSL:
		l.message(lay("SSLRequest", showInt16, showInt16))
	case codeGSSENC:
		l.message(lay("GSSENCRequest", showInt16, showInt16))
	default:
		l.message(lay("StartupMessage", showInt16, showInt16, showParameters))
	}
}

func (l *traceLine) message(m layout) {
	l.print(m.name)
	if len(m.fields) > 0 {
		l.print("\t")
	}
	for _, show := range m.fields {
		show(l)
	}
}

func (l *traceLine) ok() bool       { return l.in.fault == "" }
func (l *traceLine) print(s string) { l.out = append(l.out, s...) }

func (l *traceLine) number(n int) int {
	if l.ok() {
		l.out = strconv.AppendInt(append(l.out, ' '), int64(n), 10)
	}
	return n
}

// escaped prints data with everything but printable ASCII as \xNN.
func (l *traceLine) escaped(data ...byte) {
	for i, b := range data {
		if b >= ' ' && b <= '~' {
			l.out = append(l.out, b)
		} else {
			l.out = hex.AppendEncode(append(l.out, `\x`...), data[i:i+1])
		}
	}
}

func (l *traceLine) quoted(data []byte) {
	l.print(" '")
	l.escaped(data...)
	l.print("'")
}

// list prints a count and that many items.
func (l *traceLine) list(fields ...func(*traceLine)) {
	for n := l.number(int(l.in.uint16())); n > 0 && l.ok(); n-- {
		for _, show := range fields {
			show(l)
		}
	}
}

// As in libpq, 16-bit numbers print unsigned and 32-bit ones signed.
func showInt16(l *traceLine) { l.number(int(l.in.uint16())) }
func showInt32(l *traceLine) { l.number(int(int32(l.in.uint32()))) }

func showRest(l *traceLine)    { l.quoted(l.in.remainder()) }
func showFormats(l *traceLine) { l.list(showInt16) }
func showOIDs(l *traceLine)    { l.list(showInt32) }
func showValues(l *traceLine)  { l.list(showValue) }

func showColumns(l *traceLine) {
	l.list(showString, showInt32, showInt16, showInt32, showInt16, showInt32, showInt16)
}

func showByte(l *traceLine) {
	if b := l.in.byte(); l.ok() {
		l.print(" ")
		l.escaped(b)
	}
}

func showString(l *traceLine) {
	if s := l.in.text(); l.ok() {
		l.out = append(append(append(l.out, ` "`...), s...), '"')
	}
}

func showStrings(l *traceLine) {
	for len(l.in.rest) > 0 {
		showString(l)
	}
}

func showParameters(l *traceLine) {
	for l.in.more() {
		showString(l)
		showString(l)
	}
}

func showValue(l *traceLine) {
	if v := l.in.value(); v == nil {
		l.number(-1)
	} else {
		l.number(len(v))
		l.quoted(v)
	}
}

func showDiagnostics(l *traceLine) {
	for len(l.in.rest) > 0 && l.in.rest[0] != 0 {
		showByte(l)
		showString(l)
	}
	showByte(l)
}

const mask = "********"

func maskRest(l *traceLine) {
	l.in.remainder()
	if l.ok() {
		l.print(" '" + mask + "'")
	}
}

// maskInitialResponse shows the mechanism only if the message is well formed.
// When sessions share a Tracer this may be another one's PasswordMessage, whose
// first string is the password.
func maskInitialResponse(l *traceLine) {
	var m SASLInitialResponse
	if m.Decode(l.in.rest) == nil {
		showString(l)
		showInt32(l)
	}
	maskRest(l)
}
