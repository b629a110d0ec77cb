package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/xdg-go/scram"
)

// keyedConversation is SCRAM from ClientKey and ServerKey (RFC 5802, section 3).
// Package scram can only start from a password.
type keyedConversation struct {
	clientKey, serverKey []byte

	header    string
	binding   []byte
	nonce     string
	signature []byte // what the server must answer; nil before the proof
	started   bool
	valid     bool
}

func newKeyedConversation(clientKey, serverKey []byte, binding scram.ChannelBinding, couldBind bool) *keyedConversation {
	c := &keyedConversation{clientKey: clientKey, serverKey: serverKey, header: "n,,", nonce: rand.Text()}
	if binding.IsSupported() {
		c.header, c.binding = "p="+string(binding.Type)+",,", binding.Data
	} else if couldBind {
		c.header = "y,,"
	}
	return c
}

func (c *keyedConversation) Valid() bool { return c.valid }

func (c *keyedConversation) Step(challenge string) (string, error) {
	switch {
	case !c.started:
		c.started = true
		return c.header + "n=,r=" + c.nonce, nil
	case c.signature == nil:
		return c.prove(challenge)
	}
	want := "v=" + base64.StdEncoding.EncodeToString(c.signature)
	if c.valid = hmac.Equal([]byte(challenge), []byte(want)); !c.valid {
		return "", errors.New("its signature does not match scram_server_key")
	}
	return "", nil
}

func (c *keyedConversation) prove(serverFirst string) (string, error) {
	nonce, _, err := parseServerFirst(serverFirst)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(nonce, c.nonce) {
		return "", errors.New("the server's nonce does not extend the client's")
	}
	final := "c=" + base64.StdEncoding.EncodeToString(append([]byte(c.header), c.binding...)) + ",r=" + nonce
	transcript := "n=,r=" + c.nonce + "," + serverFirst + "," + final
	storedKey := sha256.Sum256(c.clientKey)
	proof := sign(storedKey[:], transcript)
	subtle.XORBytes(proof, proof, c.clientKey)
	c.signature = sign(c.serverKey, transcript)
	return final + ",p=" + base64.StdEncoding.EncodeToString(proof), nil
}

func sign(key []byte, message string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}
