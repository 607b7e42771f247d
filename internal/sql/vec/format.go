package vec

import (
	"math"
	"strconv"
)

// AppendText appends a value that is not NULL as PostgreSQL casts it to text. Parse reads it back exactly.
func AppendText(dst []byte, v *Vector, i int) []byte {
	switch v.Type.Kind {
	case Bool:
		return strconv.AppendBool(dst, v.Ints[i] != 0)
	case Int:
		return strconv.AppendInt(dst, v.Ints[i], 10)
	case Numeric:
		return v.Decimals[i].Append(dst, v.Type)
	case Float:
		return appendFloat(dst, v.Floats[i])
	case Timestamp:
		return append(appendTime(dst, v.Ints[i], ' '), "+00"...)
	case Date:
		return appendDate(dst, v.Ints[i])
	case Interval:
		return appendSpan(dst, v.Spans[i])
	}
	return append(dst, v.Texts[i]...)
}

// AppendPlain is AppendText with times in RFC 3339, for CSV and tables.
func AppendPlain(dst []byte, v *Vector, i int) []byte {
	if v.Type.Kind == Timestamp {
		return append(appendTime(dst, v.Ints[i], 'T'), 'Z')
	}
	return AppendText(dst, v, i)
}

// appendFloat appends the fewest digits that read back as f.
func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e15 || size < 1e-4 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case size >= 1 && f == float64(int64(f)):
		return strconv.AppendInt(dst, int64(f), 10)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

func appendTime(dst []byte, micros int64, separator byte) []byte {
	days := floorDiv(micros, MicrosPerDay)
	return appendClock(append(appendDate(dst, days), separator), uint64(micros-days*MicrosPerDay))
}

func appendDate(dst []byte, days int64) []byte {
	y, m, d := Civil(days)
	if y < 0 || y > 9999 {
		dst = strconv.AppendInt(dst, int64(y), 10)
	} else {
		dst = appendPair(appendPair(dst, uint32(y/100)), uint32(y%100))
	}
	return appendPair(append(appendPair(append(dst, '-'), uint32(m)), '-'), uint32(d))
}

// appendClock appends hh:mm:ss, with any decimals but no trailing zeros. There may be more than 99 hours.
func appendClock(dst []byte, micros uint64) []byte {
	hours, rest := micros/microsPerHour, uint32(micros%microsPerHour)
	if hours > 99 {
		dst = strconv.AppendUint(dst, hours, 10)
	} else {
		dst = appendPair(dst, uint32(hours))
	}
	dst = appendPair(append(dst, ':'), rest/microsPerMinute)
	dst = appendPair(append(dst, ':'), rest/microsPerSecond%60)
	fraction := rest % microsPerSecond
	if fraction == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendPair(dst []byte, n uint32) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
