package task

// BodyKind is the key that holds a body in a task file, such as "shell".
type BodyKind string

// Kind returns the kind of a body that has passed its checks. It is empty if no kind is set.
func (b *Body) Kind() BodyKind {
	kinds := b.kinds()
	if len(kinds) == 0 {
		return ""
	}
	return BodyKind(kinds[0])
}
