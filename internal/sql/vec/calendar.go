package vec

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute

	// MinTime is the first microsecond of the year 1.
	MinTime = -719162 * MicrosPerDay
	// MaxTime is the last microsecond of the year 9999.
	MaxTime = 2932897*MicrosPerDay - 1

	// The calendar repeats every 400 years. Years are counted from March, so that a leap day comes last.
	daysPerCycle   = 146097
	daysBeforeUnix = 719468 // since 0000-03-01
)

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// DaysOf returns the days from 1970-01-01 to a Gregorian date. The month is from 1 to 12;
// a day beyond its end runs on into the next.
func DaysOf(y, m, d int) int64 {
	if m < 3 {
		y, m = y-1, m+12
	}
	cycle := floorDiv(int64(y), 400)
	year := int(int64(y) - 400*cycle)
	return cycle*daysPerCycle + int64(365*year+year/4-year/100+(153*(m-3)+2)/5+d-1) - daysBeforeUnix
}

// Civil is the inverse of DaysOf.
func Civil(days int64) (y, m, d int) {
	days += daysBeforeUnix
	cycle := floorDiv(days, daysPerCycle)
	day := int(days - cycle*daysPerCycle)
	century := min(day/36524, 3)
	day -= 36524 * century
	year := (4*day + 3) / 1461
	day -= 1461 * year / 4
	month := (5*day + 2) / 153
	y, m, d = int(400*cycle)+100*century+year, month+3, day-(153*month+2)/5+1
	if m > 12 {
		return y + 1, m - 12, d
	}
	return y, m, d
}

// dateOf is DaysOf for a date that may not exist.
func dateOf(y, m, d int) (days int64, ok bool) {
	if y < 1 || y > 9999 || m < 1 || m > 12 || d < 1 {
		return 0, false
	}
	days = DaysOf(y, m, d)
	return days, d <= 28 || days < DaysOf(y+m/12, m%12+1, 1)
}
