package conformance_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/conformance"
)

// In a test, report.Err() is all that needs asserting.
func ExampleRun() {
	checks := slices.DeleteFunc(conformance.Checks(), func(c conformance.Check) bool {
		return !strings.HasPrefix(c.ID, "copyout.")
	})
	report, err := conformance.Run(context.Background(), conformance.Config{DSN: os.Getenv("DATABASE_URL"), Checks: checks})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Err())
	// Output: <nil>
}

func ExampleParse() {
	checks, err := conformance.Parse("mine.check", `
observed mine.addition  Two and two make five.
  > Parse "SELECT $1::int + 2"; Bind 2; Execute; Sync
  < ParseComplete; BindComplete; DataRow 5; CommandComplete; ReadyForQuery I
`)
	if err != nil {
		log.Fatal(err)
	}
	report, err := conformance.Run(context.Background(), conformance.Config{DSN: os.Getenv("DATABASE_URL"), Checks: checks})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Checks[0].Status, "-", report.Checks[0].Reason)
	// Output: fail - expected DataRow 5, got DataRow 4
}
