package receiver_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

var events = receiver.Multiline{First: regexp.MustCompile(`^\d`)}

func (l *logs) tailEvents(pattern string) receiver.Receiver {
	return receiver.Tail(l.path(pattern), receiver.FileOptions{Format: events})
}

func TestEvents(t *testing.T) {
	cases := map[string]func(*logs){
		"in a pipe": func(l *logs) {
			r, w := io.Pipe()
			defer w.Close()
			l.start(receiver.Reader("pipe", r, receiver.ReaderOptions{Format: events}))
			fmt.Fprint(w, "1\na\n2\n")
			l.expect("1\na")
			fmt.Fprint(w, "b\nc")
			time.Sleep(time.Minute) // the line has begun, so the event goes on
			fmt.Fprint(w, "\n")
			l.expect("1\na")
			time.Sleep(5 * time.Second)
			l.expect("1\na", "2\nb\nc")
			fmt.Fprint(w, "3\nd\n")
			l.expect("1\na", "2\nb\nc")
			l.stop()
			l.expect("1\na", "2\nb\nc", "3\nd")
		},
		"in a folder": func(l *logs) {
			l.add("a.log", "1\na\n2\n")
			l.start(receiver.Dir(l.dir, receiver.DirOptions{Format: events}))
			l.expect("1\na")
			l.add("a.log", "b\n")
			time.Sleep(10 * time.Second)
			l.expect("1\na", "2\nb")
		},
	}
	for _, pattern := range []string{"app.log", "*.log"} {
		cases["outlive a stop in "+pattern] = func(l *logs) {
			l.add("app.log", "1\na\n2\nb\n")
			l.start(l.tailEvents(pattern))
			l.expect("1\na")
			l.stop()
			time.Sleep(time.Hour)
			l.start(l.tailEvents(pattern))
			l.expect("1\na")
			l.add("app.log", "c\n")
			l.expect("1\na")
			time.Sleep(5 * time.Second)
			l.expect("1\na", "2\nb\nc")
		}
		cases["outlive a rotation of "+pattern] = func(l *logs) {
			l.add("app.log", "1\n2\na\n")
			l.start(l.tailEvents(pattern))
			l.expect("1")
			l.stop()
			l.move("app.log", "app.log.1")
			l.add("app.log.1", "b\n")
			l.add("app.log", "3\nc\n")
			l.start(l.tailEvents(pattern))
			l.expect("1", "2\na\nb")
			l.put("app.log.0", l.get("app.log")+"d\n")
			l.move("app.log.1", "app.log.2")
			l.move("app.log.0", "app.log.1")
			l.put("app.log", "4\n")
			time.Sleep(10 * time.Second)
			l.expect("1", "2\na\nb", "3\nc\nd", "4")
		}
	}
	inBubble(t, cases)
}

func origins(t *testing.T, store *weir.Store) (all []string) {
	for m, err := range store.ReadMessages(t.Context(), stream, weir.ReadOptions{}) {
		must(t, err)
		all = append(all, fmt.Sprintf("%s %s", m.Data, m.Headers))
	}
	return all
}

func TestOriginOfFiles(t *testing.T) {
	l := newLogs(t)
	host, _ := os.Hostname()
	read := func(r receiver.Receiver) {
		must(t, receiver.Start(t.Context(), l.store, stream, receiver.Options{Origin: true}, r).Wait())
	}
	l.add("app.log", "a\n")
	read(l.glob("*.log", true))
	l.add("app.log", "b\n")
	l.move("app.log", "app.log.1")
	l.add("app.log", "c\n")
	read(l.glob("*.log", true))
	l.add("x.txt", "d\n")
	read(receiver.Dir(l.path("*.txt"), receiver.DirOptions{Once: true}))
	from := func(record, file string) string {
		return fmt.Sprintf("%s [{host %s} {file %s}]", record, host, l.path(file))
	}
	if got := origins(t, l.store); !slices.Equal(got, []string{from("a", "app.log"), from("b", "app.log"), from("c", "app.log"), from("d", "x.txt")}) {
		t.Errorf("stored %q", got)
	}
	// The headers of these would be several appends.
	l.put("many.lines", string(slices.Repeat([]byte("\n"), 100_000)))
	read(receiver.File(l.path("many.lines"), receiver.FileOptions{}))
}

func TestSyslogOverTCP(t *testing.T) {
	store := open(t)
	s, address := startListening(t, store, receiver.Options{Origin: true}, receiver.ListenOptions{Format: receiver.Syslog{}})
	must(t, send(address, "6", " <1>a\nb4 <2", ">c<3>d\x00"))
	s.Stop()
	must(t, s.Wait())
	if got := fmt.Sprint(origins(t, store)); got != "[<1>a\nb [{host 127.0.0.1}] <2>c [{host 127.0.0.1}] <3>d [{host 127.0.0.1}]]" {
		t.Errorf("stored %q", got)
	}
}

func TestUDP(t *testing.T) {
	for _, c := range []struct {
		format receiver.Format
		want   []string
	}{{nil, []string{"a", "b", "c"}}, {receiver.Syslog{}, []string{"a\r\nb", "c"}}} {
		store, bound := open(t), make(chan net.Addr, 1)
		s := receiver.Start(t.Context(), store, stream, receiver.Options{},
			receiver.UDP("127.0.0.1:0", receiver.UDPOptions{Format: c.format, OnListen: func(a net.Addr) { bound <- a }}))
		address := (<-bound).String()
		wantError(t, run(t, store, receiver.UDP(address, receiver.UDPOptions{})), "choose another address")
		conn, err := net.Dial("udp", address)
		must(t, err)
		defer conn.Close()
		for _, datagram := range []string{"a\r\nb\n", "", "c"} {
			_, err := conn.Write([]byte(datagram))
			must(t, err)
		}
		s.Stop() // which stores what has reached this machine
		must(t, s.Wait())
		wantStored(t, store, c.want...)
	}
	wantError(t, run(t, open(t), receiver.UDP("127.0.0.1:0", receiver.UDPOptions{Format: events})), "nil or Syslog")
}
