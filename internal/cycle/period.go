package cycle

import "time"

// Period returns the first day of the period that holds a day, and the first of the next.
type Period func(Day) (first, next Day)

// OneDay is the period of a day.
func OneDay(d Day) (first, next Day) { return d, d + 1 }

// Week is the period of a week, which starts on Monday.
func Week(d Day) (monday, next Day) {
	monday = d - Day((d.UTC().Weekday()+6)%7)
	return monday, monday + 7
}

// Months returns the period of a month for 1, of a quarter for 3, and of a year for 12.
func Months(length time.Month) Period {
	return func(d Day) (first, next Day) {
		year, month, _ := d.UTC().Date()
		month -= (month - 1) % length
		return Date(year, month, 1), Date(year, month+length, 1)
	}
}
