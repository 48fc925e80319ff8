package boardcache

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// sizedLRU evicts its least recently used values while their total size exceeds its budget. It always keeps one
// value, whatever its size, because otherwise a large board could never be served.
type sizedLRU[K comparable, V any] struct {
	values *simplelru.LRU[K, *sized[V]]
	budget int
	total  int
}

type sized[V any] struct {
	value V
	size  int
}

func newSizedLRU[K comparable, V any](budget int) *sizedLRU[K, V] {
	lru := &sizedLRU[K, V]{budget: budget}
	// NewLRU fails only on a size below 1.
	lru.values, _ = simplelru.NewLRU(math.MaxInt, func(_ K, dropped *sized[V]) { lru.total -= dropped.size })
	return lru
}

func (l *sizedLRU[K, V]) get(key K) (V, bool)  { return valueOf(l.values.Get(key)) }
func (l *sizedLRU[K, V]) peek(key K) (V, bool) { return valueOf(l.values.Peek(key)) }
func (l *sizedLRU[K, V]) remove(key K)         { l.values.Remove(key) }
func (l *sizedLRU[K, V]) clear()               { l.values.Purge() }

func (l *sizedLRU[K, V]) put(key K, value V, size int) {
	l.values.Remove(key)
	l.values.Add(key, &sized[V]{value: value})
	l.resize(key, size)
}

func (l *sizedLRU[K, V]) resize(key K, size int) {
	if held, ok := l.values.Peek(key); ok {
		l.total += size - held.size
		held.size = size
	}
	for l.total > l.budget && l.values.Len() > 1 {
		l.values.RemoveOldest()
	}
}

func valueOf[V any](held *sized[V], ok bool) (value V, found bool) {
	if !ok {
		return value, false
	}
	return held.value, true
}
