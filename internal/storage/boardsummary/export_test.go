package boardsummary

// Limit sets the cache's size. Call it before any other method.
func (c *Cache) Limit(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.maxBytes = bytes
}

// Size returns the number of entries, and their estimated bytes.
func (c *Cache) Size() (entries, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Len(), c.bytes
}
