package task

// BodyKind says what runs a body. For most it is the key that holds the body in a task file, such as "shell".
type BodyKind string

// The kinds of a body with an image.
const (
	InContainer  BodyKind = "container"
	OnKubernetes BodyKind = "kubernetes"
)

// Kind returns the kind of a body that has passed its checks. It is empty if no kind is set.
func (b *Body) Kind() BodyKind {
	kinds := b.kinds()
	switch {
	case len(kinds) == 0:
		return ""
	case b.Image != "":
		return InContainer
	}
	return BodyKind(kinds[0])
}

// On returns the kind of a body that runs on some engine.
func (k BodyKind) On(engine Engine) BodyKind {
	if engine == Kubernetes {
		return OnKubernetes
	}
	return k
}
