package boardcache

import "context"

// FillLoads leaves no room for one more large load, until release.
func (c *Cache) FillLoads() (release func()) {
	claim := c.loads.Claim("filler")
	_ = claim.Reserve(context.Background(), 1<<40) // The first to overdraw never waits.
	return claim.Release
}
