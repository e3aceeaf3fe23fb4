package cycle

import "slices"

// Past is the days of a cluster before today.
type Past struct {
	First, Today Day
	// Ran holds, in order, the days that it built before they were over.
	Ran []Day
}

// OldestKept returns the first day that stays when keep days are kept; 0 keeps all. From the cluster's first day
// on, only the days on which it ran count, so that neither an outage nor a wrong clock ages its history.
func (p Past) OldestKept(keep int) Day {
	if keep == 0 {
		return Date(1, 1, 1)
	}
	count, _ := slices.BinarySearch(p.Ran, p.Today)
	if keep <= count {
		return p.Ran[count-keep]
	}
	return min(p.First, p.Today) - Day(keep-count)
}
