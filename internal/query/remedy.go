package query

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// remedyFlags is keyed by how Go spells each remedy.
var remedyFlags = map[string]string{
	fault.Again.Spelling:            "--again",
	fault.Columns.Spelling:          "--columns",
	fault.Delimiter.Spelling:        "--delimiter",
	fault.HeaderLine.Spelling:       "--header-line",
	fault.KeepRows.Spelling:         "--keep-rows",
	fault.Quotes.Spelling:           "--quotes on",
	fault.NoQuotes.Spelling:         "--quotes off",
	fault.Multiline.Spelling:        "--multiline",
	fault.Syslog.Spelling:           "--format syslog",
	fault.Decimal.Spelling:          "--decimal",
	fault.TimeLayout.Spelling:       "--time-layout",
	fault.Zone.Spelling:             "--tz",
	fault.SkipGaps.Spelling:         "--skip-gaps",
	fault.AcceptSinkAhead.Spelling:  "--accept-sink-ahead",
	fault.AcceptSinkBehind.Spelling: "--accept-sink-behind",
	fault.ReplayCold.Spelling:       "--cold --from",
	fault.SavepointEvery.Spelling:   "run --savepoint-every",
	fault.ReplayFrom.Spelling:       "--from",
	fault.Output.Spelling:           "--output",
	fault.Replay.Spelling:           "`streamctl replay --job`",
	fault.Reset.Spelling:            "`streamctl job reset --job %s`",
	fault.ResetSkipping.Spelling:    "`streamctl job reset --job %s --skip-gaps`",
	fault.ResetOperator.Spelling:    "`streamctl job reset --job %s --operator %s`",
	fault.Trim.Spelling:             "`streamctl trim --help`",
	fault.Restore.Spelling:          "`streamctl restore --dir NEW %s`",
	fault.Cluster.Spelling:          "`streamctl serve --raft ADDR`",
	fault.Join.Spelling:             "--join",
	fault.HTTP.Spelling:             "--http",
	fault.Address.Spelling:          "--addr",
	fault.Token.Spelling:            "--token-file or WEIR_TOKEN",
}

// InFlags has an error of the libraries name its remedies as a user of streamctl types them.
func InFlags(err error) error { return fault.Respell(err, remedyFlags) }

var argumentPatterns = strings.NewReplacer("%q", `"([^"]*)"`, "%s", `(\S+)`)

// TextInFlags is InFlags for an error of which only the text is left, as in the
// status of a store, job or source. It finds remedies by their spelling.
func TextInFlags(text string) string {
	// Backward, so that a spelling goes before a shorter one that it starts with.
	for _, spelling := range slices.Backward(slices.Sorted(maps.Keys(remedyFlags))) {
		if start, _, _ := strings.Cut(spelling, "%"); !strings.Contains(text, start) {
			continue
		}
		pattern := regexp.MustCompile(argumentPatterns.Replace(regexp.QuoteMeta(spelling)))
		text = pattern.ReplaceAllStringFunc(text, func(found string) string {
			return fault.Remedy{Spelling: remedyFlags[spelling], Args: pattern.FindStringSubmatch(found)[1:]}.String()
		})
	}
	return text
}
