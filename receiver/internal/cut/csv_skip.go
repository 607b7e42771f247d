package cut

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// This file has the guesses by which a row below the header is no data. Each
// warns, and [CSV].KeepRows turns them all off.

var keepAdvice = fault.Errorf("if it is data, pass %v, and %v if the file is stored", fault.KeepRows, fault.Again)

// mostSkipWarnings bounds those of one scan about repeated headers.
const mostSkipWarnings = 10

// isBlank reports whether a row's text has not even an empty field.
func (s *csvScanner) isBlank(text []byte) bool {
	text = bytes.TrimPrefix(text, []byte(utf8Mark))
	return len(bytes.TrimSpace(text)) == 0 && (s.parser.delimiter == ' ' || !bytes.ContainsRune(text, s.parser.delimiter))
}

// skipsFiller decides on a row that is empty, or starts another file's text.
func (s *csvScanner) skipsFiller(fields []string, at int) (bool, error) {
	extent := csvExtent(fields)
	switch {
	case extent == 0:
		if !s.warnedEmpty {
			s.warnedEmpty = true
			s.warn(at, "skipped a row whose fields are all empty, here and later", "remedy", keepAdvice)
		}
	case s.columns.isHeader(fields[:extent]) || len(fields) == 2 && fields[0] == "sep=" && extent == 1:
		// After a byte-order mark it is no guess.
		if !bytes.HasPrefix(s.text.unread()[at:], []byte(utf8Mark)) {
			s.warnOfHeader(at)
		}
	case s.columns.isShuffledHeader(fields[:extent]):
		return false, s.text.invalid(at, "is a header with the columns in another order; store the tables as separate files, or pass %v if it is data", fault.KeepRows)
	default:
		return false, nil
	}
	return true, nil
}

func (s *csvScanner) warnOfHeader(at int) {
	s.skippedHeaders++
	if s.skippedHeaders < mostSkipWarnings {
		s.warn(at, "skipped a row that repeats the header", "remedy", keepAdvice)
	} else if s.skippedHeaders == mostSkipWarnings {
		s.warn(at, "skipped a row that repeats the header, here and later", "remedy", keepAdvice)
	}
}

// hasOnlyDashes is for a row that is not empty. In a single column, a dash is just a missing value.
func hasOnlyDashes(fields []string) bool {
	return len(fields) > 1 && !slices.ContainsFunc(fields, func(field string) bool { return strings.TrimLeft(field, "-") != "" })
}

func isTotalLabel(field string) bool {
	field = strings.TrimSuffix(field, ":")
	labels := []string{"sum", "total", "totals", "subtotal", "grand total"}
	return slices.ContainsFunc(labels, func(label string) bool { return len(field) == len(label) && strings.EqualFold(field, label) })
}

// totalsRow decides on a row labelled as a total. As the label may be a key like
// any other, only a last row with nothing else but numbers and gaps is skipped.
func (s *csvScanner) totalsRow(fields []string, at, end int) (skip bool, err error) {
	numbers, gaps := 0, 0
	for _, field := range fields[1:min(len(fields), max(s.columns.named, 1))] {
		if field == "" {
			gaps++
		} else if kind := csvKindOf(field); kind == csvNumber || kind == csvYear {
			numbers++
		}
	}
	if numbers > 0 && gaps > 0 && 1+numbers+gaps == s.columns.named && !s.options.Live {
		skip, err = s.isLast(end)
		if errors.Is(err, io.EOF) && !s.warnedHeld {
			s.warnedHeld = true
			s.warn(at, "a row that may be the last, of totals, is held back until another follows",
				"remedy", fault.Errorf("if it is data, pass %v", fault.KeepRows))
		}
		if err != nil {
			return false, err
		}
	}
	if skip {
		s.warn(at, "skipped a last row of totals", "remedy", keepAdvice)
	} else if numbers > 0 && !s.warnedTotal {
		s.warnedTotal = true
		s.warn(at, "a row that may hold totals is stored like any other; a query may have to leave it out")
	}
	return skip, nil
}

// isLast reports whether only blank rows follow an offset.
func (s *csvScanner) isLast(at int) (bool, error) {
	for at < AppendBytes+maxLineBytes {
		line, err := s.text.line(at)
		if errors.Is(err, io.EOF) && !s.options.Growing {
			return true, nil
		} else if err != nil {
			return false, err
		}
		if strings.Trim(string(line), " \t\r\n\""+string(s.parser.delimiter)) != "" {
			break
		}
		at += len(line)
	}
	return false, nil
}
