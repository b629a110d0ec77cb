package query

// AdoptTx returns a Tx for the transaction that the holder of the exchange has just
// opened with a BEGIN of its own. The tracer is not told of it.
func (c *Conn) AdoptTx() *Tx {
	tx := &Tx{c: c, untraced: true}
	c.tx.Store(tx)
	return tx
}
