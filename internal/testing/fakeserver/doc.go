// Package fakeserver is a PostgreSQL server that does what a test tells it to, for
// the cases that a real one will not produce. It speaks through pgproto3, so it
// shares no code with the driver that it tests.
//
//	s := script.Start(t, script.Options{}, func(c *script.Conn) {
//		c.ReceiveRequest()
//		c.Send(script.Columns("a"), script.Row("1", "one too many"))
//		c.Drain()
//	})
//	c, err := conn.Connect(ctx, s.DSN())
package fakeserver
