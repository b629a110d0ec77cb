package main

import (
	"testing"

	"github.com/pqwire/pqwire/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
