package diff

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

func TestPairsOnlyWhatIsAloneOnEachSide(t *testing.T) {
	side := func(values string) (rows []signed) {
		for i, value := range strings.Fields(values) {
			rows = append(rows, signed{batch: int64(i), value: value})
		}
		return rows
	}
	identify := func(dst, value []byte) []byte { return append(dst, value[:bytes.IndexByte(value, '=')]...) }
	for _, memory := range []int{1, 1 << 20} {
		result, err := compare(t.Context(), 1<<20,
			sideOf(side("same=1 a\x00=1 gone=1 a=1 twice=1 twice=2 old=1 old=2 =1")), sideOf(side("=2 twice=3 a=2 a\x00=2 new=1 same=1")))
		expect.NoError(t, err)
		var got []string
		expect.NoError(t, result.Pairs(t.Context(), memory, identify, func(old, changed []byte) error {
			got = append(got, fmt.Sprintf("%s>%s", old, changed))
			return nil
		}))
		expect.NoError(t, result.Close())
		expect.Equal(t, strings.Join(got, " "), "=1>=2 a=1>a=2 a\x00=1>a\x00=2 gone=1> >new=1 old=1> old=2> twice=1> twice=2> >twice=3")
	}
}
