package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xdg-go/scram"
)

const (
	mechanismSCRAM     = "SCRAM-SHA-256"
	mechanismSCRAMPlus = "SCRAM-SHA-256-PLUS"
)

// conversation is the three steps of SCRAM, as *scram.ClientConversation has them.
type conversation interface {
	Step(challenge string) (string, error)
	Valid() bool
}

type scramMechanism struct {
	conversation  conversation
	keys          *keyring // nil if the keys are given
	serverKey     []byte   // what keys must yield, if scram_server_key is given alone
	maxIterations int
	proved        bool // the client's proof has been sent
}

func (e *Exchange) startSCRAM(ctx context.Context, offered []string) (mechanism, first string, err error) {
	if err := e.choose(MethodSCRAM); err != nil {
		return "", "", err
	}
	binding, err := e.channelBinding(offered)
	if err != nil {
		return "", "", err
	}
	mechanism = mechanismSCRAM
	if binding.IsSupported() {
		mechanism = mechanismSCRAMPlus
	} else if !slices.Contains(offered, mechanismSCRAM) {
		return "", "", errors.New("channel_binding=disable: the server offers only SCRAM-SHA-256-PLUS")
	}
	s := e.settings
	// The client says that it supports channel binding, so that the server can tell
	// if an attacker removed SCRAM-SHA-256-PLUS from its offer.
	couldBind := e.tls != nil && s.ChannelBinding != bindingDisable

	m := &scramMechanism{maxIterations: cmp.Or(s.MaxIterations, DefaultMaxIterations)}
	if len(s.ClientKey) != 0 {
		if len(s.ServerKey) == 0 {
			return "", "", errors.New("scram_client_key needs scram_server_key, without which the server cannot be checked: set both")
		}
		m.conversation = newKeyedConversation(s.ClientKey, s.ServerKey, binding, couldBind)
	} else {
		password, err := e.password(ctx)
		if err != nil {
			return "", "", err
		}
		m.keys, m.serverKey = keyringFor(password), s.ServerKey
		switch client := m.keys.client; {
		case binding.IsSupported():
			m.conversation = client.NewConversationWithChannelBinding(binding)
		case couldBind:
			m.conversation = client.NewConversationAdvertisingChannelBinding()
		default:
			m.conversation = client.NewConversation()
		}
	}
	e.sasl = m
	first, err = m.conversation.Step("")
	return mechanism, first, err
}

// channelBinding returns the binding to use, which is zero for none.
func (e *Exchange) channelBinding(offered []string) (none scram.ChannelBinding, err error) {
	mode, plus := e.settings.ChannelBinding, slices.Contains(offered, mechanismSCRAMPlus)
	switch {
	case e.tls == nil && mode == bindingRequire:
		return none, errors.New("channel_binding=require: the connection has no TLS to bind to")
	case e.tls == nil && plus:
		return none, errors.New("the server offered SCRAM-SHA-256-PLUS without TLS: something on the way may have removed the encryption")
	case !plus && mode == bindingRequire:
		return none, errors.New("channel_binding=require: the server does not offer SCRAM-SHA-256-PLUS")
	case !plus || mode == bindingDisable:
		return none, nil
	}
	binding, err := endpointBinding(e.tls)
	if err != nil {
		return none, fmt.Errorf("cannot bind to the server's certificate (channel_binding=disable does without): %w", err)
	}
	return binding, nil
}

func (m *scramMechanism) challenge(ctx context.Context, data []byte) ([]byte, error) {
	if m.proved {
		return nil, outOfOrder(codeSASLContinue)
	}
	m.proved = true
	_, factors, err := parseServerFirst(string(data))
	if err != nil {
		return nil, err
	}
	if m.keys != nil {
		if factors.Iters > m.maxIterations {
			return nil, fmt.Errorf("the server asked for %d SCRAM iterations, above the limit of %d: if you trust it, raise max_scram_iterations",
				factors.Iters, m.maxIterations)
		}
		// Derived here, where ctx can stop it; the step below finds the keys cached.
		keys, err := m.keys.derive(ctx, factors)
		if err != nil {
			return nil, err
		}
		if len(m.serverKey) != 0 && !hmac.Equal(keys.ServerKey, m.serverKey) {
			return nil, errors.New("the password, with the server's salt, does not match scram_server_key")
		}
	}
	reply, err := m.conversation.Step(string(data))
	if err != nil {
		return nil, fmt.Errorf("SCRAM: %w", err)
	}
	return []byte(reply), nil
}

func (m *scramMechanism) finish(data []byte) error {
	if !m.proved || m.complete() {
		return outOfOrder(codeSASLFinal)
	}
	if _, err := m.conversation.Step(string(data)); err != nil {
		return fmt.Errorf("the server failed to prove that it knows the password: %w", err)
	}
	return nil
}

func (m *scramMechanism) complete() bool { return m.conversation.Valid() }

func parseServerFirst(message string) (nonce string, factors scram.KeyFactors, err error) {
	if fields := strings.Split(message, ","); len(fields) == 3 {
		nonce, hasNonce := strings.CutPrefix(fields[0], "r=")
		saltText, hasSalt := strings.CutPrefix(fields[1], "s=")
		count, hasCount := strings.CutPrefix(fields[2], "i=")
		salt, saltErr := base64.StdEncoding.DecodeString(saltText)
		iterations, countErr := strconv.ParseInt(count, 10, 32)
		if hasNonce && hasSalt && hasCount && saltErr == nil && countErr == nil && iterations > 0 {
			return nonce, scram.KeyFactors{Salt: string(salt), Iters: int(iterations)}, nil
		}
	}
	return "", factors, errors.New("the server sent a malformed SCRAM challenge (nonce, salt or iteration count)")
}
