package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/receiver"
)

// formatFlags say how the text of sources is cut into records.
type formatFlags struct {
	format    string
	csv       receiver.CSV
	multiline *regexp.Regexp
}

// cuttingFlagNames are those of them that only storing heeds.
var cuttingFlagNames = []string{"delimiter", "header-line", "columns", "keep-rows", "quotes", "multiline"}

func addFormatFlag(cmd *cobra.Command, format *string, usage string) {
	cmd.Flags().StringVar(format, "format", "", usage)
	completeFlag(cmd, "format", cobra.FixedCompletions(logformat.Names(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *formatFlags) addFormatTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	addFormatFlag(cmd, &f.format, "the `kind` of records: "+logformat.List()+" (default: the stream's, or by the file's extension)")
	flags.Func("multiline", "join lines into events, such as errors with their stack traces, each from a line that matches this `regexp`", func(text string) (err error) {
		f.multiline, err = regexp.Compile(text)
		return err
	})
	flags.Func("quotes", "whether values of CSV may be in quotes: `on` or off (default: on, but between tabs as the rows show)", f.setQuotes)
	flags.Func("delimiter", "the `character` between the columns of CSV, or tab (default: found from the text)", f.setDelimiter)
	flags.Var(countValue(&f.csv.HeaderLine), "header-line", "the line of a CSV file that holds its header (default: found from the text)")
	flags.StringSliceVar(&f.csv.Columns, "columns", nil, "the `names` of the columns of CSV that has no header, as a,b,c")
	flags.BoolVar(&f.csv.KeepRows, "keep-rows", false, "keep the rows of CSV that are empty, or look like totals or the header again")
}

func (f *formatFlags) setDelimiter(text string) error {
	named := map[string]string{"tab": "\t", `\t`: "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
	text = cmp.Or(named[strings.ToLower(text)], text)
	delimiter, size := utf8.DecodeRuneInString(text)
	if size != len(text) || delimiter == utf8.RuneError || strings.ContainsRune("\"\r\n", delimiter) {
		return errors.New("use one character other than a quote or a line end, such as ';', or tab")
	}
	f.csv.Delimiter = delimiter
	return nil
}

func (f *formatFlags) setQuotes(text string) error {
	on, known := map[string]bool{"on": true, "off": false}[strings.ToLower(text)]
	if f.csv.Quotes = &on; !known {
		return errors.New("use on or off")
	}
	return nil
}

func (f *formatFlags) describesCSV() bool {
	namesColumns := len(f.csv.Columns) > 0 && !strings.EqualFold(f.format, logformat.W3C)
	return f.csv.Delimiter != 0 || f.csv.HeaderLine != 0 || namesColumns || f.csv.KeepRows || f.csv.Quotes != nil
}

// impliedFormat returns the format that the flags, or else the names of the
// sources, stand for; or "" if they leave it open.
func (f *formatFlags) impliedFormat(sources []source) (string, error) {
	format := strings.ToLower(f.format)
	if err := query.CheckFormatName(f.format); err != nil {
		return "", err
	}
	switch {
	case f.csv.Quotes != nil && cmp.Or(format, logformat.CSV) != logformat.CSV:
		return "", usageError("--quotes is for CSV, not for --format %s; leave it out", format)
	case f.csv.KeepRows && cmp.Or(format, logformat.CSV) != logformat.CSV:
		return "", usageError("--keep-rows is for CSV, not for --format %s; leave it out", format)
	case f.describesCSV() && cmp.Or(format, logformat.CSV) != logformat.CSV:
		return "", usageError("--delimiter, --header-line and --columns are for CSV, not for --format %s; leave them out", format)
	case f.describesCSV():
		return logformat.CSV, nil
	case format != "":
		return format, nil
	}
	var first string
	for _, source := range sources {
		for _, path := range source.paths() {
			first = cmp.Or(first, path)
			if formatOfName(path) != formatOfName(first) {
				return "", usageError("%s and %s seem to have different formats, but a stream has one; read them apart, or name it with --format", first, path)
			}
		}
	}
	return formatOfName(first), nil
}

// paths returns the names that tell of a source's format.
func (s source) paths() (paths []string) {
	if s.kind != fileSource && s.kind != tailSource && s.kind != dirSource {
		return nil
	}
	entries, err := os.ReadDir(s.target)
	if s.kind != dirSource || err != nil {
		return []string{s.target}
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(s.target, name))
		}
	}
	return paths
}

// afterExtension is what compression, rotation and uploads add to a name.
var afterExtension = regexp.MustCompile(`(\.(gz|zst|\d+|tmp|part|crdownload)|~)+$`)

func extensionOf(path string) string {
	return filepath.Ext(afterExtension.ReplaceAllString(strings.ToLower(path), ""))
}

// formatOfNewStream is for when nothing else names one. The first release stored a file called .logfmt as lines, so that extension counts only here.
func formatOfNewStream(sources []source) string {
	var paths []string
	for _, source := range sources {
		paths = append(paths, source.paths()...)
	}
	if len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return extensionOf(path) != ".logfmt" }) {
		return logformat.Lines
	}
	return logformat.Logfmt
}

func formatOfName(path string) string {
	switch extensionOf(path) {
	case ".jsonl", ".ndjson":
		return logformat.JSONL
	case ".csv", ".tsv":
		return logformat.CSV
	}
	return ""
}

// configureStream creates the stream if need be, and has it remember its format.
func (f *formatFlags) configureStream(ctx context.Context, s store, name string, sources []string) (format string, err error) {
	if format, err = f.impliedFormat(parseSources(sources)); err != nil {
		return "", err
	}
	stream, err := s.stream(ctx, name)
	f.format = cmp.Or(format, stream.Format, formatOfNewStream(parseSources(sources)))
	err = cmp.Or(err, f.checkFits(f.format, parseSources(sources)))
	switch {
	case err != nil || stream.Format == f.format:
		return f.format, err
	case stream.Format != "":
		return "", usageError("stream %q holds %s records, not %s; use another stream, or add --format %[2]s", name, stream.Format, f.format)
	}
	return f.format, s.SetFormat(ctx, name, f.format)
}

// checkFits refuses a source that cannot be cut as the format and the flags say.
func (f *formatFlags) checkFits(format string, sources []source) error {
	has := func(kinds ...sourceKind) bool {
		return slices.ContainsFunc(sources, func(s source) bool { return slices.Contains(kinds, s.kind) })
	}
	switch isTable := logformat.IsTable(format); {
	case isTable && has(kafkaSource):
		return usageError("a Kafka message is stored as it is, so it cannot go into a stream of %s; use lines, and name its columns with the groups of --grep", strings.ToUpper(format))
	case (isTable || format == logformat.Container) && has(udpSource):
		return usageError("a datagram stands alone, so it cannot go into a stream of the format %s; use listen://", format)
	case f.multiline == nil:
	case isTable:
		return usageError("--multiline does not apply to the rows of %s; leave it out", format)
	case has(kafkaSource, udpSource), format == logformat.Syslog && has(listenSource, tcpSource):
		return usageError("--multiline does not apply to Kafka, datagrams or syslog from a socket, where each message is a record; leave it out")
	}
	return nil
}

// cutter returns how to cut text, once configureStream has settled the format.
func (f *formatFlags) cutter() receiver.Format {
	switch {
	case f.format == logformat.CSV:
		return f.csv
	case f.format == logformat.W3C:
		return receiver.W3C{Columns: f.csv.Columns}
	case f.format == logformat.Container:
		return receiver.Container{First: f.multiline}
	case f.multiline != nil:
		return receiver.Multiline{First: f.multiline}
	case f.format == logformat.Syslog:
		return receiver.Syslog{}
	}
	return nil
}
