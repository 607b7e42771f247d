package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/testkit/expect"
)

// A new flag of replay or diff needs a field on the dashboard, or a place among those that shape no query.
func TestTheDashboardsFormsOfferEveryFlagOfAQuery(t *testing.T) {
	const notOfAQuery = "dir addr tls-dir token-file json csv workers memory"
	for verb, others := range map[string]string{
		// These choose a job, SQL, Spark or the records themselves in place of a query.
		"replay": "job output backtest events-from events-to rebuild sql engine master stage explain batches follow " + strings.Join(selectionFlagNames, " "),
		// An emptied field stands for --without, and only Go code has several outputs.
		"diff": "without output exit-code",
	} {
		markup, err := os.ReadFile("../server/internal/dashboard/ui/" + verb + "/page.html")
		expect.NoError(t, err)
		offered := strings.Fields(notOfAQuery + " " + others)
		for _, match := range regexp.MustCompile(` (?:data-fields|name)="([^"]*)"`).FindAllStringSubmatch(string(markup), -1) {
			offered = append(offered, strings.Fields(match[1])...)
		}
		cmd, _, err := Command(Options{}).Find([]string{verb})
		expect.NoError(t, err)
		var flags []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
		expect.Equal(t, slices.Sorted(slices.Values(offered)), slices.Sorted(slices.Values(flags)))
	}
}
