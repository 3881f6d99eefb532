package delta

// Decode makes c the change that a row of Rows stands for, and keeps c's memory.
func (r *Row) Decode(c *Change) {
	c.Start(r.Item, r.Dim)
	c.Cleared = r.Cleared
	c.Removed, _ = Decode(c.Removed, r.Removed) // encoded here
	c.Added, _ = Decode(c.Added, r.Added)
}
