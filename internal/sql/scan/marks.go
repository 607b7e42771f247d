package scan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/record"
)

// markEvidence is what texts show of their decimal mark.
type markEvidence struct {
	// points and commas count those that are numbers with that mark alone.
	points, commas int
	// These are the first that are numbers with either, and different ones: 1.234 and 1,234.
	eitherPoint, eitherComma string
}

func (f objectFormat) marksOf(values []cell) (e markEvidence) {
	if f.log {
		return markEvidence{points: 1}
	}
	for _, c := range values {
		if c.Kind != plainText || !strings.ContainsAny(c.Text, ".,") || isAddress(c.Text) {
			continue
		}
		switch mark := record.DecimalMark(c.Text); {
		case mark == '.':
			e.points++
		case mark == ',':
			e.commas++
		case !mayBeNumber(c):
		case strings.Contains(c.Text, ","):
			e.eitherComma = cmp.Or(e.eitherComma, c.Text)
		default:
			e.eitherPoint = cmp.Or(e.eitherPoint, c.Text)
		}
	}
	return e
}

// sharedMarks is what the columns of numbers show together, since the rows of a CSV come from one program.
func (f objectFormat) sharedMarks(keys []*sampledKey) (shared markEvidence) {
	const mostValues = 5000
	for _, k := range keys {
		if values := present(k.cells[:min(len(k.cells), mostValues)]); f.csv && mostly(values, mayBeNumber) {
			e := f.marksOf(values)
			shared.points, shared.commas = shared.points+e.points, shared.commas+e.commas
		}
	}
	return shared
}

func (e markEvidence) hasProof() bool { return e.points+e.commas > 0 }

// proven returns the mark of nearly all the proofs, or "".
func (e markEvidence) proven() string {
	switch {
	case e.points > 20*e.commas:
		return "."
	case e.commas > 20*e.points:
		return ","
	}
	return ""
}

// settle returns a column's mark, or "" if each value must speak for itself. One without proof has that of the others.
func (e markEvidence) settle(shared markEvidence) string {
	if e.hasProof() {
		return e.proven()
	}
	return shared.proven()
}

// unsettled returns a value that could be misread with the mark that settle gave, or "".
// Where nothing speaks for a comma, 1.234 has a decimal point, as in package record.
func (e markEvidence) unsettled(mark string, shared markEvidence) string {
	switch {
	case mark != "":
		return ""
	case e.hasProof() || shared.hasProof():
		return cmp.Or(e.eitherComma, e.eitherPoint)
	}
	return e.eitherComma
}

// doubt tells of a reading that the column's own values do not prove, unless other columns prove the usual point.
func (e markEvidence) doubt(mark string) string {
	switch example := cmp.Or(e.eitherPoint, e.eitherComma); {
	case mark == "" && e.eitherPoint != "":
		return fmt.Sprintf("is read with a decimal point; if the dot in %q marks thousands, declare it as text and use replace()", e.eitherPoint)
	case mark == "," && !e.hasProof() && example != "":
		return fmt.Sprintf("is read with a decimal comma, as other columns have one; if that is wrong for %q, declare it as text", example)
	}
	return ""
}
