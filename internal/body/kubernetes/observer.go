package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"

	"taierd/internal/body/entrypoint"
	"taierd/internal/kube"
)

// idleTime is how long the watches stay open with no work to follow.
const idleTime = time.Minute

// observer watches this cluster's work in one namespace, for all attempts of this process.
// So the calls to the API do not grow with the work in flight.
type observer struct {
	client   *kube.Client
	selector string
	kinds    []kube.Kind

	mu        sync.Mutex
	followers map[string]chan struct{} // by the names of their work; each is woken by a change
	stores    map[kube.Kind]*objectStore
	stop      context.CancelFunc // nil while it does not watch
	idle      *time.Timer
}

// objectStore is the objects of one kind, by the names of the work that they belong to. observer.mu guards it.
type objectStore struct {
	*observer
	kind    kube.Kind
	objects map[string]seenObject
	err     error // why they may be outdated
}

// seenObject is an object as it was last seen.
type seenObject struct {
	kube.Object
	exists  bool
	deleted bool // it is remembered for as long as its work is followed
}

// sighting is all that is known of one piece of work.
type sighting struct {
	job, pod seenObject
	// warning is the newest event of that type, for either.
	warning seenObject
	blind   error
}

var errNotListed = errors.New("it waits for the first answer of Kubernetes")

// follow returns a channel that is woken by each change to some work, and a function to call when that has ended.
func (o *observer) follow(name string) (changed <-chan struct{}, leave func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stop == nil {
		o.start()
	}
	wake := make(chan struct{}, 1)
	o.followers[name] = wake
	return wake, func() { o.leave(name) }
}

func (o *observer) start() {
	ctx, stop := context.WithCancel(context.Background())
	o.stop = stop
	o.followers = map[string]chan struct{}{}
	o.stores = map[kube.Kind]*objectStore{}
	for _, kind := range o.kinds {
		selectors := url.Values{"labelSelector": {o.selector}}
		if kind == kube.Events { // they have no labels
			selectors = url.Values{"fieldSelector": {"type=Warning"}}
		}
		o.stores[kind] = &objectStore{observer: o, kind: kind, objects: map[string]seenObject{}, err: errNotListed}
		go o.client.Watch(ctx, kind, selectors, o.stores[kind])
	}
}

func (o *observer) leave(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.followers, name)
	for _, store := range o.stores {
		if store.objects[name].deleted {
			delete(store.objects, name)
		}
	}
	if len(o.followers) > 0 {
		return
	}
	if o.idle != nil {
		o.idle.Stop()
	}
	o.idle = time.AfterFunc(idleTime, o.stopIfIdle)
}

func (o *observer) stopIfIdle() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.followers) == 0 && o.stop != nil {
		o.stop()
		o.stop = nil
		o.stores = nil
	}
}

// look is for work that is being followed.
func (o *observer) look(name string) sighting {
	o.mu.Lock()
	defer o.mu.Unlock()
	pods := o.stores[kube.Pods]
	seen := sighting{pod: pods.objects[name], warning: o.stores[kube.Events].objects[name], blind: pods.err}
	if jobs := o.stores[kube.Jobs]; jobs != nil {
		seen.job = jobs.objects[name]
		seen.blind = cmp.Or(jobs.err, pods.err)
	}
	return seen
}

// workOf returns the name of the work that an object belongs to, or nothing.
func (s *objectStore) workOf(object kube.Object) string {
	if s.kind != kube.Events {
		return object.Metadata.Labels[nameLabel]
	}
	const podSuffix = len("-abcde")
	name := object.InvolvedObject.Name
	if !strings.HasPrefix(name, entrypoint.NamePrefix) {
		return ""
	}
	if strings.LastIndexByte(name, '-') == len(name)-podSuffix { // our own random part is longer
		return name[:len(name)-podSuffix]
	}
	return name
}

func (s *objectStore) Replace(all []kube.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := map[string]bool{}
	for _, object := range all {
		listed[object.Metadata.UID] = true
	}
	for _, known := range s.objects {
		if !listed[known.Metadata.UID] {
			s.update(known.Object, true)
		}
	}
	for _, object := range all {
		s.update(object, false)
	}
	s.setError(nil)
}

func (s *objectStore) Update(object kube.Object, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.update(object, deleted)
}

func (s *objectStore) update(object kube.Object, deleted bool) {
	name := s.workOf(object)
	known := s.objects[name]
	isAnother := known.exists && known.Metadata.UID != object.Metadata.UID
	// Of two pods, which Kubernetes does not rule out, the first counts. Of events, the last does.
	if name == "" || isAnother && (s.kind != kube.Events || deleted) {
		return
	}
	wake, isFollowed := s.followers[name]
	if deleted && !isFollowed {
		delete(s.objects, name)
		return
	}
	s.objects[name] = seenObject{Object: object, exists: true, deleted: deleted}
	notify(wake)
}

func (s *objectStore) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setError(err)
}

func (s *objectStore) setError(err error) {
	s.err = err
	for _, wake := range s.followers {
		notify(wake)
	}
}

// notify does nothing for a nil channel.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
