package replay

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

var errFull = errors.New("too many rows to hold")

// About how much memory a collector needs for each, beside the text of a key.
const rowBytes, keyBytes, windowBytes = 24, 80, 250

// A collector holds all the rows of a replay, since any key may turn out to rank first.
type collector struct {
	windows []span
	keys    []string
	rows    []row

	room         int
	windowPlaces map[string]int32
	keyPlaces    map[string]int32
}

// A row has places in the collector's windows and keys.
type row struct {
	window, key int32
	value       float64
}

func newCollector(bytes int) *collector {
	return &collector{room: bytes, windowPlaces: map[string]int32{}, keyPlaces: map[string]int32{}}
}

// add takes a line in the format query.Quoted.
func (c *collector) add(line []byte) (err error) {
	cells := bytes.Split(line, []byte("\t"))
	if len(cells) < 4 {
		return fmt.Errorf("a row of the query cannot be read: %.100q", line)
	}
	r, key := row{}, cells[2]
	if r.window, err = c.window(line[:len(cells[0])+1+len(cells[1])], len(cells) > 4); err != nil {
		return err
	}
	if r.value, err = strconv.ParseFloat(string(cells[3]), 64); err != nil {
		return err
	}
	var known bool
	if r.key, known = c.keyPlaces[string(key)]; !known {
		quoted := string(key)
		text, err := strconv.Unquote(quoted) // which shares its bytes, unless it has an escape
		if err != nil {
			return err
		}
		r.key, c.keys = int32(len(c.keys)), append(c.keys, text)
		c.keyPlaces[quoted] = r.key
		c.room -= keyBytes + len(text)
	}
	c.rows = append(c.rows, r)
	if c.room -= rowBytes; c.room < 0 {
		return errFull
	}
	return nil
}

func (c *collector) window(bounds []byte, open bool) (place int32, _ error) {
	place, known := c.windowPlaces[string(bounds)]
	if known {
		return place, nil
	}
	startText, endText, _ := bytes.Cut(bounds, []byte("\t"))
	start, startErr := time.Parse(time.RFC3339Nano, string(startText))
	end, endErr := time.Parse(time.RFC3339Nano, string(endText))
	place, c.windows = int32(len(c.windows)), append(c.windows, span{start, end, open})
	c.windowPlaces[string(bounds)] = place
	c.room -= windowBytes
	return place, errors.Join(startErr, endErr)
}

// dropLastWindow is for a replay that was stopped, whose last window may have only its first keys.
func (c *collector) dropLastWindow() {
	if len(c.rows) > 0 {
		last := c.rows[len(c.rows)-1].window
		c.rows = slices.DeleteFunc(c.rows, func(r row) bool { return r.window == last })
	}
}
