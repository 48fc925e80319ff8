package server

import (
	"sync"
	"testing"
)

// These tests spend seconds waiting for real timeouts, and use little CPU. They run all at once. With
// t.Parallel, each would take one of the few slots that the busy tests need.
func TestTimeouts(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"MongoDB down":       testWritesAndReplayGoOnWhileMongoDBIsDown,
		"credential expires": testAStreamEndsWhenItsCredentialExpires,
		"NATS down":          testANodeThatLostTheLogNeverSaysNothingNew,
		"ticket expires":     testATicketExpiresUnlessAStreamUsesIt,
		"slow request":       testSlowRequestsAreCutOffButQuietStreamsAreNot,
		"issuer down":        testTheIssuerMayBeDownOrChangeItsKeys,
		"presence expires":   testPresenceExpiresUnlessItsSocketIsAlive,
	} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}
