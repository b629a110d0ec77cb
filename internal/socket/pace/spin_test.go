package pace

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// spins plays 10,000 replies and counts the busy waits that won and that lost.
func spins(inTime func(reply int, spun bool) bool) (won, lost int) {
	var s spinner
	for reply := range 10_000 {
		spun := s.worthwhile()
		quick := inTime(reply, spun)
		if spun && quick {
			won++
		} else if spun {
			lost++
		}
		s.record(spun, quick)
	}
	return won, lost
}

func TestSpinsForANearServerAndNeverForAFarOne(t *testing.T) {
	won, _ := spins(func(int, bool) bool { return true })
	assert.Equal(t, 9_999, won)
	_, lost := spins(func(int, bool) bool { return false })
	assert.Zero(t, lost)
}

func TestSpinningThatDoesNotPayIsRare(t *testing.T) {
	for name, inTime := range map[string]func(int, bool) bool{
		"quick and slow statements alternate": func(reply int, _ bool) bool { return reply%2 == 0 },
		"spinning keeps the server waiting":   func(_ int, spun bool) bool { return !spun },
		"the server turns slow":               func(reply int, _ bool) bool { return reply < 5000 },
	} {
		_, lost := spins(inTime)
		assert.LessOrEqual(t, lost, 200, name)
	}
}

func TestAnOccasionalSlowStatementDoesNotStopSpinning(t *testing.T) {
	won, _ := spins(func(reply int, _ bool) bool { return reply%50 != 49 })
	assert.Greater(t, won, 9_500)
}

func TestOnlyTheSoleActiveConnectionSpins(t *testing.T) {
	a, b := spinner{id: lastID.Add(1)}, spinner{id: lastID.Add(1)}
	a.wrote()
	a.wrote()
	assert.True(t, a.undisturbed())
	b.wrote()
	assert.False(t, a.undisturbed(), "a spin under way ends")
	assert.False(t, b.undisturbed())
	a.wrote()
	assert.False(t, a.undisturbed(), "connections that take turns")
}
