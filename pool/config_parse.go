package pool

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// read fills in the zero fields from the pool's keys among params.
func (c *Config) read(params map[string]string) error {
	for _, key := range keyword.Pool {
		text := strings.TrimSpace(params[key])
		if text == "" {
			continue
		}
		// The value is not shown: in a mistyped string it may be part of a password.
		if want := c.set(key, text); want != "" {
			return fmt.Errorf("invalid connection settings: %s must be %s", key, want)
		}
	}
	return nil
}

// set and the functions below return "", or else what the text should have been.
func (c *Config) set(key, text string) (want string) {
	const never = -1
	switch key {
	case "pool_max_conns":
		return setCount(&c.MaxConns, text, 1)
	case "pool_min_conns":
		return setCount(&c.MinConns, text, 0)
	case "pool_min_idle_conns":
		return setCount(&c.MinIdleConns, text, 0)
	case "pool_max_conn_lifetime":
		return setDuration(&c.MaxLifetime, text, never)
	case "pool_max_conn_lifetime_jitter":
		return setDuration(&c.MaxLifetimeJitter, text, 0)
	case "pool_max_conn_idle_time":
		return setDuration(&c.MaxIdleTime, text, never)
	case "pool_health_check_period":
		return setDuration(&c.HealthCheckPeriod, text, never)
	case "pool_ping_timeout":
		return setDuration(&c.PingTimeout, text, 0)
	case "pool_reset_session":
		return setSwitch(&c.ResetSession, text)
	default:
		return setSwitch(&c.Share, text)
	}
}

func setCount(field *int, text string, least int64) (want string) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < least {
		return fmt.Sprintf("a whole number, at least %d", least)
	}
	*field = cmp.Or(*field, int(n))
	return ""
}

func setDuration(field *time.Duration, text string, ifZero time.Duration) (want string) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return "seconds, or a duration such as 1h30m"
	}
	*field = cmp.Or(*field, d, ifZero)
	return ""
}

func setSwitch(field *bool, text string) (want string) {
	switch strings.ToLower(text) {
	case "on":
		*field = true
	case "off":
	default:
		return "on or off"
	}
	return ""
}
