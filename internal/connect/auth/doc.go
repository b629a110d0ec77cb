// Package auth answers a server's authentication requests: password, MD5,
// SCRAM-SHA-256 with and without channel binding, OAUTHBEARER and GSSAPI, under
// the limits of require_auth and channel_binding.
//
// It does no I/O of its own. An [Exchange] takes the body of each
// Authentication message and returns the body of the reply.
package auth
