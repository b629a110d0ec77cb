// Package netfault is a loopback TCP relay that imitates a slow or broken
// network. Every fault can be switched while connections are open.
//
//	p := netfault.Start(t, pgtest.Server(t).Addr)
//	c, err := conn.Connect(ctx, p.DSN(pgtest.DSN(t)))
//	p.CutAfter(netfault.ToClient, 10, netfault.RST)
//
// After [Proxy.HoldUntilSync] it imitates a pooler such as PgCat, which holds
// the extended protocol's messages until a Sync and drops Flush.
//
// The relay runs inside the test's process, so its own goroutines and sockets
// show in a count of either. To learn whether a client has closed its sockets,
// wait for [Stats].Open to reach zero.
package netfault
