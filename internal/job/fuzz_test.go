package job

import "testing"

// FuzzRef holds that an accepted name is an id or a task's, and never both.
func FuzzRef(f *testing.F) {
	for _, seed := range []string{"42", "load@2027-03-01T02:00", "load@yesterday 2:00:05", "@", "a@b@c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := ParseRef(text); err == nil && ref.ID != 0 && ref.Task != "" {
			t.Fatalf("it reads as %+v", ref)
		}
	})
}
