// Package apps runs sqlx, GORM, goose, golang-migrate and code from sqlc against
// a real server. They import lib/pq, which go.mod replaces with the shim.
package apps
