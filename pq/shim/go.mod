module github.com/pqwire/pqwire/pq/shim

go 1.25.0

// The lowest version there is, so that the application's own choice always wins.
require github.com/pqwire/pqwire v0.0.0-00010101000000-000000000000

require (
	github.com/xdg-go/scram v1.4.1 // indirect
	github.com/xdg-go/stringprep v1.0.5 // indirect
	golang.org/x/crypto v0.54.0 // indirect
	golang.org/x/sys v0.47.0 // indirect
	golang.org/x/text v0.41.0 // indirect
)

replace github.com/pqwire/pqwire => ../..
