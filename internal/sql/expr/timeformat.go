package expr

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/sql/vec"
)

// A timePattern is a word of a format, such as YYYY.
type timePattern struct {
	name string
	// It writes the number that value gives, with zeros up to width, or words[value] with spaces up to width.
	value func(t int64) int64
	width int
	words []string
	// step is how often its text can change.
	step int64
	// part is what to_timestamp reads it as, or unreadable.
	part timePart
}

var (
	monthNames = strings.Fields("January February March April May June July August September October November December")
	dayNames   = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
)

// timePatterns has each by its name, in each case that it may be written in.
var timePatterns = func() map[string]*timePattern {
	table := map[string]*timePattern{}
	for _, p := range numberPatterns() {
		table[p.name], table[strings.ToLower(p.name)] = &p, &p
	}
	for _, p := range wordPatterns() {
		table[p.name] = &p
		for _, change := range []func(string) string{strings.ToUpper, strings.ToLower} {
			cased := p
			cased.name, cased.words = change(p.name), strings.Fields(change(strings.Join(p.words, " ")))
			table[cased.name] = &cased
		}
	}
	return table
}()

func numberPatterns() []timePattern {
	date := func(name string, width int, part timePart, value func(int64) int64) timePattern {
		return timePattern{name: name, value: value, width: width, step: day, part: part}
	}
	clock := func(name string, width int, part timePart, step, cycle int64) timePattern {
		return timePattern{name: name, value: func(t int64) int64 { return floorMod(t, cycle) / step }, width: width, step: step, part: part}
	}
	hour12 := func(t int64) int64 { return (hourOf(t)+11)%12 + 1 }
	list := []timePattern{
		date("MM", 2, partMonth, monthOf),
		date("DD", 2, partDay, dayOfMonth),
		date("DDD", 3, partDayOfYear, dayOfYear),
		date("D", 1, partIgnored, func(t int64) int64 { return weekday(t) + 1 }),
		date("Q", 1, partIgnored, quarterOf),
		date("ID", 1, unreadable, isoWeekday),
		date("IW", 2, unreadable, isoWeek),
		date("IDDD", 3, unreadable, func(t int64) int64 { return (isoWeek(t)-1)*7 + isoWeekday(t) }),
		date("WW", 2, unreadable, func(t int64) int64 { return (dayOfYear(t) + 6) / 7 }),
		date("W", 1, unreadable, func(t int64) int64 { return (dayOfMonth(t) + 6) / 7 }),
		date("CC", 2, unreadable, centuryOf),
		date("J", 1, unreadable, func(t int64) int64 { return dayOf(t) + 2440588 }),
		{name: "HH", value: hour12, width: 2, step: hour, part: partHour12},
		{name: "HH12", value: hour12, width: 2, step: hour, part: partHour12},
		clock("HH24", 2, partHour, hour, day),
		clock("MI", 2, partMinute, minute, hour),
		clock("SS", 2, partSecond, second, minute),
		clock("SSSS", 1, unreadable, second, day),
		clock("SSSSS", 1, unreadable, second, day),
		clock("MS", 3, partFraction, millisecond, second),
		clock("US", 6, partFraction, 1, second),
	}
	for width := 1; width <= 6; width++ {
		list = append(list, clock("FF"+strconv.Itoa(width), width, partFraction, powerOfTen(6-width), second))
	}
	for width := 1; width <= 4; width++ {
		cycle := powerOfTen(width)
		list = append(list,
			date("YYYY"[:width], width, partYear, func(t int64) int64 { return yearOf(t) % cycle }),
			date("IYYY"[:width], width, unreadable, func(t int64) int64 { return isoYear(t) % cycle }))
	}
	return list
}

func wordPatterns() []timePattern {
	month := func(t int64) int64 { return monthOf(t) - 1 }
	short := func(names []string) (words []string) {
		for _, name := range names {
			words = append(words, name[:3])
		}
		return words
	}
	noon := func(name, words string) timePattern {
		half := func(t int64) int64 { return hourOf(t) / 12 }
		return timePattern{name: name, value: half, words: strings.Fields(words), step: hour, part: partNoon}
	}
	fixed := func(name, word string, part timePart) timePattern {
		return timePattern{name: name, value: func(int64) int64 { return 0 }, words: []string{word}, step: day, part: part}
	}
	return []timePattern{
		{name: "Month", value: month, words: monthNames, width: 9, step: day, part: partMonth},
		{name: "Mon", value: month, words: short(monthNames), step: day, part: partMonth},
		{name: "RM", value: month, words: strings.Fields("I II III IV V VI VII VIII IX X XI XII"), width: 4, step: day},
		{name: "Day", value: weekday, words: dayNames, width: 9, step: day, part: partIgnored},
		{name: "Dy", value: weekday, words: short(dayNames), step: day, part: partIgnored},
		noon("AM", "AM PM"), noon("PM", "AM PM"), noon("A.M.", "A.M. P.M."), noon("P.M.", "A.M. P.M."),
		fixed("AD", "AD", unreadable), fixed("BC", "AD", unreadable), fixed("A.D.", "A.D.", unreadable), fixed("B.C.", "A.D.", unreadable),
		fixed("TZ", "UTC", unreadable), fixed("OF", "+00", unreadable), fixed("TZH", "+00", partZoneHours), fixed("TZM", "00", partZoneMinutes),
	}
}

func powerOfTen(n int) int64 {
	return [...]int64{1, 10, 100, 1000, 10_000, 100_000, 1_000_000}[n]
}

// A formatItem is a pattern or else one character.
type formatItem struct {
	*timePattern
	unpadded bool   // FM
	ordinal  string // TH or th
	literal  string
	quoted   bool
}

func parseTimeFormat(format string) (items []formatItem, err error) {
	for rest, quoted := format, false; rest != ""; {
		if rest[0] == '"' {
			rest, quoted = rest[1:], !quoted
			continue
		}
		item := formatItem{quoted: quoted}
		if !quoted {
			if item, rest, err = cutPattern(rest); err != nil {
				return nil, err
			}
		}
		if item.timePattern == nil {
			if rest == "" || rest[0] == '"' {
				continue // FM was before no pattern
			}
			if len(rest) > 1 && rest[0] == '\\' && (quoted || rest[1] == '"') {
				rest = rest[1:]
			}
			width := offset(rest, 1)
			item.literal, rest = rest[:width], rest[width:]
		}
		items = append(items, item)
	}
	return items, nil
}

func cutEitherCase(s, upper string) (word, rest string) {
	if strings.HasPrefix(s, upper) || strings.HasPrefix(s, strings.ToLower(upper)) {
		return s[:len(upper)], s[len(upper):]
	}
	return "", s
}

// cutPattern takes the longest pattern that starts s, if there is one, with its modifiers.
func cutPattern(s string) (item formatItem, rest string, err error) {
	fill, s := cutEitherCase(s, "FM")
	for _, unsupported := range []string{"TM", "FX", "Y,YYY"} {
		if word, _ := cutEitherCase(s, unsupported); word != "" {
			return item, "", invalid(`format pattern %q is not supported; leave it out, or put it in double quotes to keep it as text`, word)
		}
	}
	for n := min(len(s), len("Month")); n > 0; n-- {
		if p := timePatterns[s[:n]]; p != nil {
			item = formatItem{timePattern: p, unpadded: fill != ""}
			item.ordinal, rest = cutEitherCase(s[n:], "TH")
			return item, rest, nil
		}
	}
	return item, s, nil
}

// A timeWriter keeps its last text, which serves while times stay within one step.
type timeWriter struct {
	items       []formatItem
	step        int64
	from, until int64
	text        []byte
}

func newTimeWriter(format string) (*timeWriter, error) {
	items, err := parseTimeFormat(format)
	w := &timeWriter{items: items, step: day}
	for _, item := range items {
		if item.timePattern != nil {
			w.step = min(w.step, item.step)
		}
	}
	return w, err
}

func timeFormats() []overload {
	writing, reading := argument(1, newTimeWriter), argument(1, newTimeReader)
	return []overload{
		prepared("to_char", on(vec.Timestamp, vec.Text), vec.Text, writing, writeTime),
		prepared("to_timestamp", on(vec.Text, vec.Text), vec.Timestamp, reading, func(n *node, r *timeReader, i int32) (err error) {
			n.out.Ints[i], err = r.timestamp(n.text(0, i))
			return err
		}),
		prepared("to_date", on(vec.Text, vec.Text), vec.Date, reading, func(n *node, r *timeReader, i int32) (err error) {
			n.out.Ints[i], _, err = r.read(n.text(0, i))
			return err
		}),
	}
}

func writeTime(n *node, w *timeWriter, i int32) error {
	if n.text(1, i) == "" {
		n.out.SetNull(int(i))
		return nil
	}
	if t := n.int(0, i); t < w.from || t >= w.until {
		w.from, w.text = t-floorMod(t, w.step), w.text[:0]
		w.until = w.from + w.step
		for k := range w.items {
			w.text = w.items[k].append(w.text, t)
		}
	}
	return n.setText(i, append(n.arena, w.text...))
}

func (item *formatItem) append(dst []byte, t int64) []byte {
	if item.timePattern == nil {
		return append(dst, item.literal...)
	}
	value, width := item.value(t), item.width
	if item.unpadded && item.part != partFraction {
		width = 0
	}
	if item.words != nil {
		word := item.words[value]
		return append(append(dst, word...), "         "[:max(width-len(word), 0)]...)
	}
	for ; width > 1 && value < powerOfTen(width-1); width-- {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, value, 10)
	switch item.ordinal {
	case "th":
		return append(dst, ordinalSuffix(value)...)
	case "TH":
		return appendCased(dst, ordinalSuffix(value), 'a', unicode.ToUpper)
	}
	return dst
}

func ordinalSuffix(n int64) string {
	if n%10 > 3 || n%100/10 == 1 {
		return "th"
	}
	return [...]string{"th", "st", "nd", "rd"}[n%10]
}
