// Package usertype holds what is known of the types that are not built in: the
// codecs that an application has registered, and the catalog of what one
// connection has asked its server. It does no I/O.
package usertype
