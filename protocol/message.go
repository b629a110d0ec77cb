package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Message is one protocol message.
type Message interface {
	// Append adds the whole frame to dst, and allocates only if dst lacks room.
	// On error it returns dst as it was, having copied nothing.
	Append(dst []byte) ([]byte, error)

	// Decode fills the message from body, the bytes after the frame's length.
	// Fields of type []byte point into body, strings are copies, and other
	// slices reuse the receiver's storage. An error wraps [ErrMalformed] and
	// leaves the fields unspecified.
	Decode(body []byte) error
}

var (
	// ErrMalformed means that the peer sent bytes the protocol does not allow.
	ErrMalformed = errors.New("malformed message")

	// ErrTooLarge means that a message is over a [Reader]'s limit or, from
	// Append, over what a server accepts.
	ErrTooLarge = errors.New("message too large")
)

// Protocol versions: the major number in the high 16 bits, the minor in the low.
const (
	Version30 = 3 << 16
	Version32 = 3<<16 | 2
)

// Type bytes of the messages that a client sends.
const (
	TypeBind                = 'B'
	TypeClose               = 'C'
	TypeCopyFail            = 'f'
	TypeDescribe            = 'D'
	TypeExecute             = 'E'
	TypeFlush               = 'H'
	TypeFunctionCall        = 'F'
	TypeGSSResponse         = 'p'
	TypeParse               = 'P'
	TypePasswordMessage     = 'p'
	TypeQuery               = 'Q'
	TypeSASLInitialResponse = 'p'
	TypeSASLResponse        = 'p'
	TypeSync                = 'S'
	TypeTerminate           = 'X'
)

// Type bytes of the messages that either side sends.
const (
	TypeCopyData = 'd'
	TypeCopyDone = 'c'
)

// Type bytes of the messages that a server sends.
const (
	TypeAuthentication           = 'R'
	TypeBackendKeyData           = 'K'
	TypeBindComplete             = '2'
	TypeCloseComplete            = '3'
	TypeCommandComplete          = 'C'
	TypeCopyBothResponse         = 'W'
	TypeCopyInResponse           = 'G'
	TypeCopyOutResponse          = 'H'
	TypeDataRow                  = 'D'
	TypeEmptyQueryResponse       = 'I'
	TypeErrorResponse            = 'E'
	TypeFunctionCallResponse     = 'V'
	TypeNegotiateProtocolVersion = 'v'
	TypeNoData                   = 'n'
	TypeNoticeResponse           = 'N'
	TypeNotificationResponse     = 'A'
	TypeParameterDescription     = 't'
	TypeParameterStatus          = 'S'
	TypeParseComplete            = '1'
	TypePortalSuspended          = 's'
	TypeReadyForQuery            = 'Z'
	TypeRowDescription           = 'T'
)

// DecodeBackend decodes a frame that a server sent into a new Message, which
// borrows from body.
func DecodeBackend(typ byte, body []byte) (Message, error) {
	var m Message
	if typ != TypeAuthentication {
		if m = newBackend(typ); m == nil {
			return nil, fmt.Errorf("%w: unknown message type %q from the server", ErrMalformed, typ)
		}
		return decodeInto(m, body)
	}
	if len(body) < 4 {
		return nil, malformed("authentication request", endsEarly)
	}
	code := binary.BigEndian.Uint32(body)
	if m = newAuthentication(code); m == nil {
		return nil, fmt.Errorf("%w: unknown authentication request %d", ErrMalformed, code)
	}
	return decodeInto(m, body)
}

// DecodeFrontend decodes a typed frame that a client sent into a new Message,
// which borrows from body.
//
// Four messages share the type 'p', and only the server's last authentication
// request tells them apart. All four come back as a [SASLResponse], whose Data
// is the whole body: pass that to the Decode method of the one you expect.
func DecodeFrontend(typ byte, body []byte) (Message, error) {
	m := newFrontend(typ)
	if m == nil {
		return nil, fmt.Errorf("%w: unknown message type %q from the client", ErrMalformed, typ)
	}
	return decodeInto(m, body)
}

// DecodeStartup decodes a body from [Reader.NextStartup] into a new
// [StartupMessage], [SSLRequest], [GSSENCRequest] or [CancelRequest].
func DecodeStartup(body []byte) (Message, error) {
	if len(body) >= 4 {
		switch binary.BigEndian.Uint32(body) {
		case codeCancel:
			return decodeInto(new(CancelRequest), body)
		case codeSSL:
			return decodeInto(new(SSLRequest), body)
		case codeGSSENC:
			return decodeInto(new(GSSENCRequest), body)
		}
	}
	return decodeInto(new(StartupMessage), body)
}

func decodeInto(m Message, body []byte) (Message, error) {
	if err := m.Decode(body); err != nil {
		return nil, err
	}
	return m, nil
}

func newFrontend(typ byte) Message {
	switch typ {
	case TypeBind:
		return new(Bind)
	case TypeClose:
		return new(Close)
	case TypeCopyData:
		return new(CopyData)
	case TypeCopyDone:
		return new(CopyDone)
	case TypeCopyFail:
		return new(CopyFail)
	case TypeDescribe:
		return new(Describe)
	case TypeExecute:
		return new(Execute)
	case TypeFlush:
		return new(Flush)
	case TypeFunctionCall:
		return new(FunctionCall)
	case TypeParse:
		return new(Parse)
	case TypeQuery:
		return new(Query)
	case TypeSASLResponse:
		return new(SASLResponse)
	case TypeSync:
		return new(Sync)
	case TypeTerminate:
		return new(Terminate)
	}
	return nil
}

func newBackend(typ byte) Message {
	switch typ {
	case TypeBackendKeyData:
		return new(BackendKeyData)
	case TypeBindComplete:
		return new(BindComplete)
	case TypeCloseComplete:
		return new(CloseComplete)
	case TypeCommandComplete:
		return new(CommandComplete)
	case TypeCopyBothResponse:
		return new(CopyBothResponse)
	case TypeCopyData:
		return new(CopyData)
	case TypeCopyDone:
		return new(CopyDone)
	case TypeCopyInResponse:
		return new(CopyInResponse)
	case TypeCopyOutResponse:
		return new(CopyOutResponse)
	case TypeDataRow:
		return new(DataRow)
	case TypeEmptyQueryResponse:
		return new(EmptyQueryResponse)
	case TypeErrorResponse:
		return new(ErrorResponse)
	case TypeFunctionCallResponse:
		return new(FunctionCallResponse)
	case TypeNegotiateProtocolVersion:
		return new(NegotiateProtocolVersion)
	case TypeNoData:
		return new(NoData)
	case TypeNoticeResponse:
		return new(NoticeResponse)
	case TypeNotificationResponse:
		return new(NotificationResponse)
	case TypeParameterDescription:
		return new(ParameterDescription)
	case TypeParameterStatus:
		return new(ParameterStatus)
	case TypeParseComplete:
		return new(ParseComplete)
	case TypePortalSuspended:
		return new(PortalSuspended)
	case TypeReadyForQuery:
		return new(ReadyForQuery)
	case TypeRowDescription:
		return new(RowDescription)
	}
	return nil
}
