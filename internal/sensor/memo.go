package sensor

import "sync"

// memo works out each value once, however many ask for it at a time. The zero memo is empty.
type memo[Key comparable, Value any] struct {
	mu     sync.Mutex
	values map[Key]func() (Value, error)
}

func (m *memo[Key, Value]) get(key Key, workOut func() (Value, error)) (Value, error) {
	m.mu.Lock()
	value, known := m.values[key]
	if !known {
		if m.values == nil {
			m.values = map[Key]func() (Value, error){}
		}
		value = sync.OnceValues(workOut)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}
