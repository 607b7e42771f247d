package sqlcheck

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const null = "NULL"

// aliases has those of PostgreSQL's names that weir has no type of its own for, or spells otherwise.
var aliases = map[string]string{
	"int4": "bigint", "int8": "bigint", "bool": "boolean", "float8": "double precision", "varchar": "text", "timestamp": "timestamptz",
}

func typeName(reported string) string {
	name, _, _ := strings.Cut(strings.ToLower(reported), "(")
	return cmp.Or(aliases[name], name)
}

func canonicalRow(types []string, values []sql.NullString) (row []string, err error) {
	row = make([]string, len(values))
	for i, v := range values {
		if !v.Valid {
			row[i] = null
		} else if row[i], err = canonical(types[i], v.String); err != nil {
			return nil, fmt.Errorf("column %d, of the type %s: %w", i+1, types[i], err)
		}
	}
	return row, nil
}

func canonical(typeName, text string) (string, error) {
	switch typeName {
	case "text":
		return strconv.Quote(text), nil
	case "numeric":
		if strings.Contains(text, ".") {
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	case "double precision":
		f, err := strconv.ParseFloat(text, 64)
		if f == 0 { // of either sign
			return "0", err
		}
		return strconv.FormatFloat(f, 'g', -1, 64), err
	case "timestamptz":
		t, err := time.Parse(time.RFC3339Nano, text)
		return t.UTC().Format(time.RFC3339Nano), err
	case "date":
		return strings.TrimSuffix(text, "T00:00:00Z"), nil
	case "interval":
		return canonicalInterval(text)
	case "jsonb":
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			return "", err
		}
		sorted, err := json.Marshal(value)
		return string(sorted), err
	}
	return text, nil
}

var intervalText = regexp.MustCompile(`^(?:([-+]?\d+) days? ?)?(?:([-+]?\d+):(\d+):([\d.]+))?$`)

// canonicalInterval takes a day as 24 hours, as equality does. It leaves months as they are.
func canonicalInterval(text string) (string, error) {
	parts := intervalText.FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	days, _ := strconv.Atoi(parts[1]) // 0 for none
	clock, err := time.ParseDuration(cmp.Or(parts[2], "0") + "h" + cmp.Or(parts[3], "0") + "m" + cmp.Or(parts[4], "0") + "s")
	return (time.Duration(days)*24*time.Hour + clock).String(), err
}
