package forecast

// heap is container/heap without its boxing, which would take most of a forecast's time.
type heap[T interface{ Before(T) bool }] []T

func (h *heap[T]) push(item T) {
	items := append(*h, item)
	*h = items
	for i := len(items) - 1; i > 0; {
		parent := (i - 1) / 2
		if !items[i].Before(items[parent]) {
			break
		}
		items[i], items[parent] = items[parent], items[i]
		i = parent
	}
}

func (h *heap[T]) pop() T {
	first := (*h)[0]
	last := len(*h) - 1
	(*h)[0] = (*h)[last]
	items := (*h)[:last]
	*h = items
	for i := 0; 2*i+1 < len(items); {
		child := 2*i + 1
		if child+1 < len(items) && items[child+1].Before(items[child]) {
			child++
		}
		if !items[child].Before(items[i]) {
			break
		}
		items[i], items[child] = items[child], items[i]
		i = child
	}
	return first
}
