package fakeserver

import (
	"encoding/binary"

	"github.com/jackc/pgproto3/v2"
)

const textOID = 25

// Encode returns the messages' bytes, for a test to cut or corrupt. It panics
// if pgproto3 cannot encode one; [Frame] can encode anything.
func Encode(messages ...pgproto3.BackendMessage) []byte {
	var data []byte
	for _, message := range messages {
		var err error
		if data, err = message.Encode(data); err != nil {
			panic(err)
		}
	}
	return data
}

// Header returns the start of a message that claims any length, which counts
// its own four bytes.
func Header(kind byte, length int32) []byte {
	return binary.BigEndian.AppendUint32([]byte{kind}, uint32(length))
}

// Frame returns a message with a true length and any body.
func Frame(kind byte, body []byte) []byte {
	return append(Header(kind, int32(len(body)+4)), body...)
}

// Idle returns ReadyForQuery outside a transaction.
func Idle() *pgproto3.ReadyForQuery { return &pgproto3.ReadyForQuery{TxStatus: 'I'} }

// Columns describes columns of type text.
func Columns(names ...string) *pgproto3.RowDescription {
	description := &pgproto3.RowDescription{}
	for _, name := range names {
		description.Fields = append(description.Fields,
			pgproto3.FieldDescription{Name: []byte(name), DataTypeOID: textOID, DataTypeSize: -1, TypeModifier: -1})
	}
	return description
}

// Row returns a DataRow without nulls.
func Row(values ...string) *pgproto3.DataRow {
	row := &pgproto3.DataRow{}
	for _, value := range values {
		row.Values = append(row.Values, []byte(value))
	}
	return row
}

// Complete returns CommandComplete with a tag such as "SELECT 1".
func Complete(tag string) *pgproto3.CommandComplete {
	return &pgproto3.CommandComplete{CommandTag: []byte(tag)}
}

// Error returns an ErrorResponse with a severity such as "ERROR" or "FATAL".
func Error(severity, sqlState, message string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: sqlState, Message: message}
}

func newMessage(kind byte) pgproto3.FrontendMessage {
	return map[byte]pgproto3.FrontendMessage{
		'B': &pgproto3.Bind{},
		'C': &pgproto3.Close{},
		'D': &pgproto3.Describe{},
		'E': &pgproto3.Execute{},
		'F': &pgproto3.FunctionCall{},
		'H': &pgproto3.Flush{},
		'P': &pgproto3.Parse{},
		'Q': &pgproto3.Query{},
		'S': &pgproto3.Sync{},
		'X': &pgproto3.Terminate{},
		'c': &pgproto3.CopyDone{},
		'd': &pgproto3.CopyData{},
		'f': &pgproto3.CopyFail{},
		'p': &pgproto3.GSSResponse{},
	}[kind]
}

// kindOf returns the type byte of an empty message.
func kindOf(message pgproto3.FrontendMessage) byte {
	data, err := message.Encode(nil)
	if err != nil {
		panic(err)
	}
	return data[0]
}
