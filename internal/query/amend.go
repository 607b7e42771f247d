package query

import "slices"

// Amend returns q with the named flags as in other, where one that is absent drops q's.
// Flags of q that only served a replaced or dropped one go with it.
func (q Query) Amend(other Query, flags ...string) Query {
	q = q.Canonical()
	named := func(flag string) bool { return slices.Contains(flags, flag) }
	if q.Slide == q.Window || named("window") && other.Window == 0 { // windows that tumble go on doing so
		q.Slide = 0
	}
	if other.Words && named("words") {
		q.Key = ""
	}
	if other.Key != "" && named("key") {
		q.Words = false
	}
	dropsTime := named("time-field") && other.TimeField == ""
	if dropsTime {
		q.TimeLayout, q.Lateness, q.Year, q.WeekStart = "", nil, "", ""
	}
	replace(named("batch"), &q.Batch, other.Batch)
	replace(named("grep"), &q.Grep, other.Grep)
	replace(named("where"), &q.Where, other.Where)
	replace(named("words"), &q.Words, other.Words)
	replace(named("key"), &q.Key, other.Key)
	replace(named("agg"), &q.Agg, other.Agg)
	replace(named("window"), &q.Window, other.Window)
	replace(named("slide"), &q.Slide, other.Slide)
	replace(named("total"), &q.Total, other.Total)
	replace(named("top"), &q.Top, other.Top)
	replace(named("time-field"), &q.TimeField, other.TimeField)
	replace(named("time-layout"), &q.TimeLayout, other.TimeLayout)
	replace(named("tz"), &q.TZ, other.TZ)
	replace(named("lateness"), &q.Lateness, other.Lateness)
	replace(named("year"), &q.Year, other.Year)
	replace(named("week-start"), &q.WeekStart, other.WeekStart)
	replace(named("decimal"), &q.Decimal, other.Decimal)
	if !named("tz") && q.TimeField == "" && !q.comparesTimes() {
		q.TZ = ""
	}
	return q
}

func replace[T any](named bool, field *T, value T) {
	if named {
		*field = value
	}
}
