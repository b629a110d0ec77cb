package auth

import (
	"context"
	"crypto/md5" // the protocol prescribes it
	"encoding/hex"
	"errors"
	"strings"
)

func (e *Exchange) password(ctx context.Context) (string, error) {
	if e.settings.Password == nil {
		return "", ErrNoPassword
	}
	password, err := e.settings.Password(ctx)
	switch {
	case err != nil:
		return "", err
	case password == "":
		return "", ErrNoPassword
	case strings.Contains(password, "\x00"):
		return "", errors.New("the password holds a zero byte, which PostgreSQL does not allow")
	}
	return password, nil
}

func (e *Exchange) sendPassword(ctx context.Context, method string, salt []byte) ([]byte, error) {
	if err := e.choose(method); err != nil {
		return nil, err
	}
	password, err := e.password(ctx)
	if err != nil {
		return nil, err
	}
	if method == MethodMD5 {
		password = "md5" + md5Hex(md5Hex(password+e.settings.User)+string(salt))
	}
	e.answered = true
	return append([]byte(password), 0), nil
}

// MD5Verifier returns password in the form that pg_authid stores for md5.
func MD5Verifier(user, password string) string { return "md5" + md5Hex(password+user) }

func md5Hex(s string) string {
	sum := md5.Sum([]byte(s)) // the protocol prescribes it
	return hex.EncodeToString(sum[:])
}
