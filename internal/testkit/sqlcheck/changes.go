package sqlcheck

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/weir/weir/weirtest"
)

var diffMember = regexp.MustCompile(`^\{"_diff":(-?1),|,"_diff":(-?1)\}$`)

// Sum returns what a job's batches add up to, with the columns of like, and whether its rows
// are plain. It refuses a batch that is not net, or that takes back bytes which were not given.
func Sum(batches []weirtest.Batch[[]byte], like Result) (sum Result, plain bool, _ error) {
	counts, marked, unmarked := map[string]int{}, 0, 0
	for _, batch := range batches {
		signs := map[string]int{}
		for _, line := range batch.Rows {
			members, sign, isMarked := splitDiff(line)
			if isMarked {
				marked++
			} else {
				unmarked++
			}
			if signs[members] == -sign && !slices.Contains(like.Types, "jsonb") { // where two nulls look alike
				return sum, false, fmt.Errorf("batch %v both gives and takes back %s", batch.Time, members)
			}
			signs[members] = sign
			counts[members] += sign
		}
		for members := range signs {
			if counts[members] < 0 {
				return sum, false, fmt.Errorf("batch %v takes back %s, which was not given", batch.Time, members)
			}
		}
	}
	if marked > 0 && unmarked > 0 {
		return sum, false, fmt.Errorf("%d rows have a _diff, and %d have none", marked, unmarked)
	}
	sum = Result{Names: like.Names, Types: like.Types}
	for members, count := range counts {
		if count == 0 {
			continue
		}
		row, err := sum.decode("{" + members + "}")
		if err != nil {
			return sum, false, err
		}
		sum.Rows = append(sum.Rows, slices.Repeat([][]string{row}, count)...)
	}
	return sum, marked == 0, nil
}

func splitDiff(line []byte) (members string, sign int, marked bool) {
	if !bytes.Contains(line, []byte(`"_diff"`)) {
		return string(line[1 : len(line)-1]), 1, false
	}
	at, sign := diffMember.FindIndex(line), 1
	if bytes.Contains(line[at[0]:at[1]], []byte("-")) {
		sign = -1
	}
	if at[0] == 0 {
		return string(line[at[1] : len(line)-1]), sign, true
	}
	return string(line[1:at[0]]), sign, true
}

func (r Result) decode(line string) ([]string, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		return nil, fmt.Errorf("%s: %w", line, err)
	}
	values := make([]sql.NullString, len(r.Names))
	for i, name := range r.Names {
		raw := object[name]
		if raw == nil || len(object) != len(r.Names) {
			return nil, fmt.Errorf("%s does not have the columns %q", line, r.Names)
		}
		values[i] = sql.NullString{String: string(raw), Valid: string(raw) != "null"}
		if raw[0] == '"' && r.Types[i] != "jsonb" {
			_ = json.Unmarshal(raw, &values[i].String) // it has been read once
		}
	}
	return canonicalRow(r.Types, values)
}

// AsWritten returns the result as a job's lines can tell it, in which jsonb's null is NULL.
func (r Result) AsWritten() Result {
	r.Rows = slices.Clone(r.Rows)
	for i, row := range r.Rows {
		for slices.Contains(row, "null") {
			row = slices.Clone(row)
			row[slices.Index(row, "null")] = null
		}
		r.Rows[i] = row
	}
	return r
}
