package sensor

import (
	"time"

	"taierd/internal/host/account"
)

// userThreads runs work as the users of tasks. Making a thread of another user costs more than a look at a file, so
// one that has done its work takes more for a while.
type userThreads struct {
	idle memo[string, chan userWork]
}

// userWork is called as its user, or else with the reason why it cannot be.
type userWork func(error)

// threadLife bounds how late a change to a user's groups counts.
const threadLife = 5 * time.Second

// start returns at once. runAs is the task's word for the user.
func (t *userThreads) start(runAs string, user *account.Account, work userWork) {
	if user.IsOwn() {
		go work(nil)
		return
	}
	idle, _ := t.idle.get(runAs, func() (chan userWork, error) { return make(chan userWork), nil })
	select {
	case idle <- work:
	default:
		go serve(user, work, idle)
	}
}

func serve(user *account.Account, first userWork, more <-chan userWork) {
	end := time.After(threadLife)
	err := user.Do(func() error {
		first(nil)
		for {
			select {
			case work := <-more:
				work(nil)
			case <-end:
				return nil
			}
		}
	})
	if err != nil {
		first(err)
	}
}
