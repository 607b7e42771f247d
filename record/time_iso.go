package record

import "time"

// parseISO is a short cut for the commonest spelling, such as 2006-01-02T15:04:05.999Z, with a
// space or a T, and with a Z, an offset such as +01:00 or no zone. It declines all else.
func parseISO(text string, zone *time.Location) (_ time.Time, ok bool) {
	const size = len("2006-01-02T15:04:05")
	if len(text) < size || text[4] != '-' || text[7] != '-' || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return time.Time{}, false
	}
	year, month, day := 100*twoDigits(text, 0)+twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)
	hour, minute, second := twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17)
	if year == 0 || year >= notDigits || month == 0 || month > 12 || day == 0 || hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	days := daysBefore(year, month) + day - 1
	if day > 28 && days >= daysBefore(year, month+1) {
		return time.Time{}, false
	}
	nanos, rest := 0, text[size:]
	if rest != "" && rest[0] == '.' {
		n := 1
		for ; n < len(rest) && n < len(nanosOfPlace) && isDigit(rest[n]); n++ {
			nanos += int(rest[n]-'0') * nanosOfPlace[n]
		}
		rest = rest[n:]
	}
	offset := 0
	if rest == "" && zone != nil && zone != time.UTC {
		return time.Date(year, time.Month(month), day, hour, minute, second, nanos, zone).UTC(), true
	} else if rest != "" && rest != "Z" {
		if offset, ok = isoOffset(rest); !ok {
			return time.Time{}, false
		}
	}
	return time.Unix(int64(days)*24*3600+int64(3600*hour+60*minute+second-offset), int64(nanos)).UTC(), true
}

var nanosOfPlace = [...]int{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func isoOffset(text string) (seconds int, ok bool) {
	if len(text) != len("+01:00") || text[0] != '+' && text[0] != '-' || text[3] != ':' {
		return 0, false
	}
	hours, minutes := twoDigits(text, 1), twoDigits(text, 4)
	if seconds = 3600*hours + 60*minutes; text[0] == '-' {
		seconds = -seconds
	}
	return seconds, hours < 24 && minutes < 60
}

// daysBefore counts from the Unix epoch to the first of a month, which may be the 13th.
// Its years start in March, so that a leap day is their last.
func daysBefore(year, month int) int {
	const daysToEpoch = 719_468
	y, m := uint32(year), uint32(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	return int(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) - daysToEpoch
}

// notDigits is more than any part of a time.
const notDigits = 10_000

func twoDigits(text string, i int) int {
	tens, ones := text[i]-'0', text[i+1]-'0'
	if tens > 9 || ones > 9 {
		return notDigits
	}
	return 10*int(tens) + int(ones)
}
