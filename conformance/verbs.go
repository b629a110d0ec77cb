package conformance

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pollPause spaces the queries of an await step.
const pollPause = 10 * time.Millisecond

// A verb is a kind of step.
type verb struct {
	shape
	patternsFrom int  // the index of the first operand that may be a pattern
	asserts      bool // whether it tests the server, or only prepares a test
	// opens is set if the step opens a connection, and says whether with TLS.
	opens func(*target) bool
	run   func(*session, *step) error
}

func asFirstLogin(t *target) bool { return t.encrypted }

var verbs = map[string]verb{
	">":          {run: (*session).sendAll},
	"<":          {asserts: true, run: (*session).expectAll},
	"sql":        {shape: shape{1, 1, ""}, patternsFrom: noPatterns, run: (*session).sql},
	"table":      {shape: shape{1, 1, ""}, patternsFrom: noPatterns, run: (*session).table},
	"object":     {shape: shape{1, 1, ""}, patternsFrom: noPatterns, run: (*session).object},
	"row":        {shape: shape{2, unlimited, ""}, patternsFrom: 1, asserts: true, run: (*session).row},
	"await":      {shape: shape{2, unlimited, ""}, patternsFrom: 1, asserts: true, run: (*session).await},
	"parameter":  {shape: shape{2, 2, ""}, patternsFrom: 1, asserts: true, run: (*session).parameter},
	"unnotified": {asserts: true, run: (*session).unnotified},
	"cancel":     {shape: shape{0, 0, "wrong"}, patternsFrom: noPatterns, asserts: true, run: (*session).cancelStep},
	"split":      {shape: shape{1, 1, ""}, patternsFrom: noPatterns, run: (*session).splitStep},
	"close":      {run: (*session).vanish},
	"connect":    {shape: shape{0, 0, "*"}, patternsFrom: noPatterns, opens: asFirstLogin, run: (*session).connectStep},
	"open":       {opens: asFirstLogin},
	"dial":       {opens: func(*target) bool { return false }},
	"starttls":   {shape: shape{0, 0, "negotiation"}, patternsFrom: noPatterns, run: (*session).startTLSStep},
	"login":      {shape: shape{0, 0, "password channel_binding"}, patternsFrom: noPatterns, run: (*session).loginStep},
	"ready":      {asserts: true, run: func(s *session, _ *step) error { return s.ready() }},
}

func (s *session) operands(step *step) message { return s.variables.message(step.operands) }

// sendAll sends the messages of one line in one write.
func (s *session) sendAll(step *step) error {
	var data []byte
	for _, alternatives := range step.messages {
		c := alternatives[0]
		frame, err := s.frame(s.variables.message(c))
		if err != nil {
			return err
		}
		if c.times > 1 {
			s.record(s.name, fmt.Sprintf("> (%d times in all)", c.times))
		}
		data = append(data, slices.Repeat(frame, c.times)...)
	}
	s.write(data)
	return nil
}

func (s *session) expectAll(step *step) error {
	for _, alternatives := range step.messages {
		if err := s.expect(alternatives...); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) sql(step *step) error {
	_, err := s.query(s.operands(step).text(0))
	return err
}

func (s *session) table(step *step) error {
	_, err := s.query(fmt.Sprintf("CREATE TABLE %s (%s)", s.variables["table"], s.operands(step).text(0)))
	return err
}

// object makes a large object and, in the same statement, lists it for clean-up.
func (s *session) object(step *step) error {
	row, err := s.query(fmt.Sprintf("INSERT INTO %s.%s VALUES (lo_from_bytea(0, decode('%s', 'hex'))::bigint) RETURNING id",
		s.variables["schema"], objectList, hex.EncodeToString([]byte(s.operands(step).text(0)))))
	s.variables["lo"] = row.text(0)
	return err
}

// ask runs a step's query, and returns a verdict unless its last row is the one
// that the step's other operands describe.
func (s *session) ask(step *step) (answered bool, err error) {
	terms := step.operands.terms
	want := clause{name: "DataRow", source: "DataRow", terms: terms[1:]}
	for _, t := range want.terms {
		want.source += " " + t.source
	}
	row, err := s.query(s.variables.value(terms[0]).text)
	var v *verdict
	switch {
	case errors.As(err, &v) && v.status == Error:
		return false, &verdict{status: Fail, want: s.variables.show(want), got: v.reason}
	case err != nil:
		return false, err
	case !s.variables.match(want, row):
		return true, differs(s.variables.show(want), row)
	}
	return true, nil
}

func (s *session) row(step *step) error {
	_, err := s.ask(step)
	return err
}

func (s *session) await(step *step) error {
	var last error
	for {
		answered, err := s.ask(step)
		if !answered && last != nil && s.ctx.Err() != nil {
			return last
		}
		if !answered || err == nil {
			return err
		}
		last = err
		time.Sleep(pollPause)
	}
}

func (s *session) parameter(step *step) error {
	name := s.variables.value(step.operands.terms[0]).text
	text, reported := s.parameters[strings.ToLower(name)]
	got := newMessage("parameter", name, text)
	if !reported {
		return differs(s.variables.show(step.operands), newMessage("no ParameterStatus for", name))
	}
	if !s.variables.match(step.operands, got) {
		return differs(s.variables.show(step.operands), got)
	}
	return nil
}

func (s *session) unnotified(*step) error {
	if len(s.notifications) > 0 {
		return differs("no notification", s.notifications[0])
	}
	return nil
}

func (s *session) cancelStep(step *step) error {
	if s.key == nil {
		return &verdict{status: Unsupported, reason: "the server sent no BackendKeyData"}
	}
	pid, key := s.pid, slices.Clone(s.key)
	switch wrong := s.operands(step).fields["wrong"]; wrong {
	case "":
	case "key":
		key[len(key)-1] ^= 1
	case "pid":
		pid ^= 1 << 30
	case "length":
		key = append(key, 0, 0, 0, 0)
	default:
		return fmt.Errorf("cancel wrong=%s: want key, pid or length", wrong)
	}
	<-s.written
	return s.cancel(pid, key, s.link.TLS != nil)
}

func (s *session) splitStep(step *step) (err error) {
	s.split, err = strconv.Atoi(s.operands(step).text(0))
	return err
}

func (s *session) vanish(*step) error {
	<-s.written
	s.hangUp()
	s.record(s.name, "(closes the socket)")
	delete(s.sessions, s.name)
	return nil
}

func (s *session) connectStep(step *step) error { return s.start(s.operands(step).fields) }

func (s *session) startTLSStep(step *step) error {
	s.startTLS(s.operands(step).fields["negotiation"] == "direct")
	return nil
}

func (s *session) loginStep(step *step) error {
	credentials, fields := s.target.auth, s.operands(step).fields
	if password, given := fields["password"]; given {
		credentials.Password = func(context.Context) (string, error) { return password, nil }
		credentials.ClientKey, credentials.ServerKey = nil, nil
	}
	if binding, given := fields["channel_binding"]; given {
		if credentials.ChannelBinding == "require" && binding != "require" {
			return &verdict{status: Unsupported, reason: "the connection string requires channel binding"}
		}
		credentials.ChannelBinding = binding
	}
	if err := credentials.Validate(); err != nil {
		return err
	}
	return s.login(credentials)
}
