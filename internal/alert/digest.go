package alert

import (
	"fmt"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/store"
)

// A channel that people read gets a digest when more alerts than digestAfter wait, of up to digestSize.
const (
	digestAfter = 5
	digestSize  = 25
)

// nextMessage returns the first waiting alert, or a digest of several, and the deliveries that this covers.
func (c Channel) nextMessage(waiting []store.Delivery) (apitypes.Alert, []store.Delivery) {
	isPartlySent := func(d store.Delivery) bool { return len(d.Reached) > 0 }
	whole := slices.DeleteFunc(slices.Clone(waiting), isPartlySent)
	room := services[c.Type].textBytes
	if room == 0 || len(whole) <= digestAfter {
		return waiting[0].Alert, waiting[:1]
	}
	return digest(whole, room)
}

// digest makes one message of as many alerts as it can name in some bytes. The first one's text gets what is left.
func digest(waiting []store.Delivery, maxBytes int) (apitypes.Alert, []store.Delivery) {
	const frameBytes = 100 // for the words around them
	first := waiting[0].Alert
	room := maxBytes - len(first.Title) - len(first.Link) - frameBytes
	others := ""
	count := 1
	for _, other := range waiting[1:] {
		line := fmt.Sprintf("\n%s %s", other.Alert.Title, other.Alert.Link)
		if len(others)+len(line) > room*3/4 {
			break
		}
		others += line
		count++
	}
	if count == 1 {
		return first, waiting[:1]
	}
	return apitypes.Alert{
		Key:   fmt.Sprintf("%s-and-%d", first.Key, count-1),
		Event: first.Event,
		At:    first.At,
		Title: fmt.Sprintf("%d alerts, the first: %s", count, first.Title),
		Text:  cut(withoutMentions(first).Text, room-len(others)) + "\n" + first.Link + "\n\nThe others:" + others,
	}, waiting[:count]
}
