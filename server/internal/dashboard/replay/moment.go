package replay

import "time"

// A moment is a time as the clocks of the query's zone show it.
type moment struct {
	// Text is RFC 3339, with that zone's offset.
	Text string
	// Repeated means that those clocks show it twice, so that it must be given with its offset.
	Repeated bool `json:",omitempty"`
}

func momentOf(t time.Time, zone *time.Location) moment {
	t = t.In(zone)
	m := moment{Text: t.Format(time.RFC3339Nano)}
	_, offset := t.Zone()
	for _, apart := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, other := t.Add(apart).Zone()
		_, atTwin := t.Add(time.Duration(offset-other) * time.Second).Zone()
		m.Repeated = m.Repeated || other != offset && atTwin == other
	}
	return m
}
