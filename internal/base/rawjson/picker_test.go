package rawjson

import (
	"strconv"
	"strings"
	"testing"
)

func pickerOfA() *Picker {
	return &Picker{Targets: func(quoted string) []Target {
		if quoted == `"a"` {
			return []Target{{Match: Exact}}
		}
		return nil
	}}
}

func TestMoreKeysThanAreRemembered(t *testing.T) {
	line := "{" + strings.Repeat(`"x":0,`, 2*maxKnownMembers) + `"a":1}`
	p, cells := pickerOfA(), make([]Cell, 1)
	if !p.Pick(line, cells) || cells[0].Text != "1" || len(p.expected) > maxKnownMembers {
		t.Fatalf("read %+v", cells)
	}
}

// Each byte of an object of each size is changed in turn, while the picker expects the object.
func TestPickerSeesEveryByte(t *testing.T) {
	for size := range 140 {
		key, digits := strings.Repeat("k", size%40), "1234567890123456789"[:1+size%19]
		object := `{"` + key + `":"` + strings.Repeat([]string{"x", "é"}[size%3/2], size) + `","a":` + digits + "}"
		p := pickerOfA()
		for i := range len(object) {
			for _, b := range []string{"\x00", "\x1f", `"`, `\`, "0", ".", " ", "\xa0", ""} {
				changed, cells := object[:i]+b+object[i+1:], make([]Cell, 1)
				p.Pick(object, make([]Cell, 1))
				if ok := p.Pick(changed, cells); ok != (changed[0] == '{' && Valid(changed)) {
					t.Fatalf("%q is read: %v", changed, ok)
				} else if c := cells[0]; ok && c.Short != 0 && strconv.FormatUint(uint64(c.Short), 10) != c.Text {
					t.Fatalf("%q has %+v", changed, c)
				}
			}
		}
	}
}
