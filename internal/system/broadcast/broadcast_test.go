package broadcast

import "testing"

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func TestNotifyWakesThoseWhoAskedBeforeIt(t *testing.T) {
	var changed Notifier
	changed.Notify()
	first, second := changed.Next(), changed.Next()
	if closed(first) {
		t.Fatal("an earlier Notify woke a later waiter")
	}
	changed.Notify()
	if !closed(first) || !closed(second) || closed(changed.Next()) {
		t.Errorf("woken: the first %t, the second %t, a later one %t", closed(first), closed(second), closed(changed.Next()))
	}
}
