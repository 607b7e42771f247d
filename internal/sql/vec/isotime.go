package vec

// A TimeReader reads times of the form YYYY-MM-DD[ T]HH:MM:SS[.f][Z|±hh[[:]mm]], and is
// quickest if a time has the date of the one before. Its zero value is ready.
type TimeReader struct {
	date     [len("2006-01-02")]byte
	midnight int64
}

// Read returns microseconds since the Unix epoch. Parse accepts more than it does.
func (r *TimeReader) Read(s string) (micros int64, ok bool) {
	micros, n := r.ReadPrefix(s)
	return micros, n > 0 && n == len(s)
}

// ReadPrefix reads the time that starts s and returns its length, or 0 if there is none.
func (r *TimeReader) ReadPrefix(s string) (micros int64, n int) {
	n = len("2006-01-02T15:04:05")
	if len(s) < n || s[4] != '-' || s[10] != 'T' && s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return 0, 0
	}
	if s[:10] != string(r.date[:]) && !r.setDate(s[:10]) {
		return 0, 0
	}
	hour, minute, second := twoDigits(s[11], s[12]), twoDigits(s[14], s[15]), twoDigits(s[17], s[18])
	if hour > 23 || minute > 59 || second > 59 {
		return 0, 0
	}
	micros = r.midnight + int64(3600*hour+60*minute+second)*microsPerSecond
	if n+1 < len(s) && s[n] == '.' && isDigit(s[n+1]) {
		digits, _ := cutDigits(s[n+1:])
		micros += fractionMicros(digits)
		n += 1 + len(digits)
	}
	if n < len(s) && s[n] == 'Z' {
		n++
	} else if offset, size := readOffset(s[n:]); size > 0 {
		micros -= offset
		n += size
	}
	if micros < MinTime || micros > MaxTime {
		return 0, 0
	}
	return micros, n
}

func (r *TimeReader) setDate(s string) bool {
	century, year := twoDigits(s[0], s[1]), twoDigits(s[2], s[3])
	days, ok := dateOf(100*century+year, twoDigits(s[5], s[6]), twoDigits(s[8], s[9]))
	if !ok || year > 99 || s[7] != '-' {
		return false
	}
	copy(r.date[:], s)
	r.midnight = days * MicrosPerDay
	return true
}

// twoDigits returns 100 unless both are digits.
func twoDigits(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return 100
	}
	return 10*int(tens-'0') + int(ones-'0')
}

// fractionMicros rounds the decimals of a second, with a half to the even microsecond.
func fractionMicros(digits string) int64 {
	if len(digits) <= 6 {
		return digitsValue(digits) * powersOfTen[6-len(digits)]
	}
	digits = digits[:min(len(digits), 18)]
	micros, twice, unit := digitsValue(digits[:6]), 2*digitsValue(digits[6:]), powersOfTen[len(digits)-6]
	if twice > unit || twice == unit && micros%2 == 1 {
		micros++
	}
	return micros
}

const maxOffsetHours = 15

// readOffset reads ±hh, ±hhmm or ±hh:mm from the start of s. Its size is 0 if there is none.
func readOffset(s string) (micros int64, size int) {
	if len(s) < 3 || s[0] != '+' && s[0] != '-' {
		return 0, 0
	}
	hours, minutes, size := twoDigits(s[1], s[2]), 0, 3
	if len(s) >= 6 && s[3] == ':' {
		minutes, size = twoDigits(s[4], s[5]), 6
	} else if len(s) >= 5 && isDigit(s[3]) {
		minutes, size = twoDigits(s[3], s[4]), 5
	}
	if hours > maxOffsetHours || minutes > 59 {
		return 0, 0
	}
	if micros = int64(60*hours+minutes) * microsPerMinute; s[0] == '-' {
		return -micros, size
	}
	return micros, size
}
