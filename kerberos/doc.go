// Package kerberos adds Kerberos (GSSAPI) authentication. It is a package of its
// own so that only programs which import it link a Kerberos library:
//
//	import _ "github.com/pqwire/pqwire/kerberos"
//
// A server that asks for gss then gets the ticket that kinit obtained. For a
// keytab or another cache, set conn.Config.GSS to [Credentials.Start].
//
// GSSAPI encryption and credential delegation are not supported. Use TLS.
package kerberos
