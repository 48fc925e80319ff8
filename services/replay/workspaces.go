package replay

import "sync"

// workspaceFollowers tracks the subscriptions to boards whose roles depend on a workspace. A commit to that workspace
// may change their access, and concerns no other subscription. The zero value is ready to use.
type workspaceFollowers struct {
	mu          sync.Mutex
	byWorkspace map[string]map[*subscription]struct{}
}

// follow sets the one workspace that a subscription follows. An empty id means none. Only the goroutine that is using
// the subscription's session may call it.
func (f *workspaceFollowers) follow(subscriber *subscription, workspaceID string) {
	previous := subscriber.workspaceID
	if previous == workspaceID {
		return
	}
	subscriber.workspaceID = workspaceID
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.byWorkspace[previous], subscriber)
	if len(f.byWorkspace[previous]) == 0 {
		delete(f.byWorkspace, previous)
	}
	if workspaceID == "" {
		return
	}
	if f.byWorkspace == nil {
		f.byWorkspace = map[string]map[*subscription]struct{}{}
	}
	if f.byWorkspace[workspaceID] == nil {
		f.byWorkspace[workspaceID] = map[*subscription]struct{}{}
	}
	f.byWorkspace[workspaceID][subscriber] = struct{}{}
}

// changed makes a workspace's followers check their access again.
func (f *workspaceFollowers) changed(workspaceID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for subscriber := range f.byWorkspace[workspaceID] {
		subscriber.workspaceChanged.Store(true)
		subscriber.wake()
	}
}
