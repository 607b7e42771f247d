package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/kafka/kafkaurl"
)

// A sourceKind is the prefix of a SOURCE.
type sourceKind string

const (
	fileSource   sourceKind = ""
	stdinSource  sourceKind = "-"
	tailSource   sourceKind = "tail:"
	dirSource    sourceKind = "dir:"
	tcpSource    sourceKind = "tcp://"
	listenSource sourceKind = "listen://"
	udpSource    sourceKind = "udp://"
	kafkaSource  sourceKind = kafkaurl.Scheme
)

const sourceHelp = `A SOURCE is one of:
  FILE                a file, which may be compressed with gzip or zstd
  -                   standard input
  tail:FILE|GLOB      logs, followed as they grow and are rotated
  dir:FOLDER[/GLOB]   each file that is, or arrives, in a folder
  tcp://HOST:PORT     a server to read from, again whenever the connection ends
  listen://HOST:PORT  clients that connect and send
  udp://HOST:PORT     datagrams, as of syslog, which may be lost unnoticed
  kafka://BROKERS/TOPIC[?partitions=0-3&start=latest&tls=true&sasl=...]
                      the committed messages of a Kafka topic, with keys, headers
                      and timestamps unless values-only=true is added
In a GLOB, ** stands for any number of folders. Quote it, so that the shell
leaves it alone and files that appear later are read too.`

// A source is a SOURCE argument.
type source struct {
	kind   sourceKind
	target string
}

func parseSource(text string) source {
	if text == string(stdinSource) {
		return source{kind: stdinSource}
	}
	for _, kind := range []sourceKind{tailSource, dirSource, tcpSource, listenSource, udpSource, kafkaSource} {
		if target, found := strings.CutPrefix(text, string(kind)); found {
			return source{kind, target}
		}
	}
	return source{fileSource, text}
}

func parseSources(texts []string) (sources []source) {
	for _, text := range texts {
		sources = append(sources, parseSource(text))
	}
	return sources
}

func (s source) String() string { return string(s.kind) + s.target }

func (s source) isEndless() bool { return s.kind != fileSource && s.kind != stdinSource }

// check finds what it can without reading the source.
func (s source) check(kafka Kafka) error {
	switch s.kind {
	case stdinSource:
		return nil
	case tcpSource, listenSource, udpSource:
		network := "tcp"
		if s.kind == udpSource {
			network = "udp"
		}
		_, port, err := net.SplitHostPort(s.target)
		if err == nil {
			_, err = net.LookupPort(network, port)
		}
		if err != nil || port == "" {
			return usageError("%s is not an address; write %sHOST:PORT, such as %[2]s127.0.0.1:9999", s, s.kind)
		}
		return nil
	case kafkaSource:
		_, err := kafka.Receiver(s.String(), kafkaurl.SourceOptions{})
		return err
	case fileSource:
		return checkFile(s.target)
	}
	if s.target == "" {
		return usageError("%s needs a path right after it, such as tail:app.log or dir:incoming", s)
	}
	switch info, err := os.Stat(s.target); {
	case err != nil: // it may be a glob, or appear later
	case s.kind == tailSource && info.IsDir():
		return usageError("%s is a directory; use dir:%[1]s, or name its logs, as in 'tail:%s'", s.target, filepath.Join(s.target, "*.log"))
	case s.kind == dirSource && !info.IsDir():
		return usageError("%s is a file; use tail:%[1]s, or name its directory", s.target)
	}
	return nil
}

var scheme = regexp.MustCompile(`^[a-z]{2,}://`)

func checkFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil && scheme.MatchString(path):
		return usageError("there are no %s sources; see --help for those that there are, or pipe the data to -", scheme.FindString(path))
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, "*?"):
		return fmt.Errorf("there is no file %s; to read all that match, use 'dir:%[1]s' or 'tail:%[1]s'", path)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no file %s; check the path", path)
	case err != nil:
		return err
	case info.IsDir():
		return usageError("%s is a directory; use dir:%[1]s, or name the files in it", path)
	case !info.Mode().IsRegular(): // to open a pipe would disturb its writer
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}
