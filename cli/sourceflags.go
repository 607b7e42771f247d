package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/loopback"
	"github.com/weir/weir/internal/kafka/kafkaurl"
	"github.com/weir/weir/receiver"
)

// reconnectPause is the longest wait before a source is tried again.
const reconnectPause = 3 * time.Second

// sourceFlags say how to read sources and store their records.
type sourceFlags struct {
	formatFlags
	limits                            limitFlags
	again, acks, backpressure, origin bool
	rate                              float64
	blockInterval                     time.Duration
	codec                             blocks.Codec

	kafka  Kafka
	once   bool   // sources end with what they have now
	served bool   // the process serves the store, so a source that fails ends nothing else
	job    string // that reads the records, if any
}

// sourceFlagNames are the flags that mean nothing without a source.
var sourceFlagNames = append([]string{"again", "acks", "rate", "backpressure", "origin"}, cuttingFlagNames...)

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	f.addFormatTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.again, "again", false, "store files and topics from their start, though they were stored before")
	flags.BoolVar(&f.acks, "acks", false, "print the number of records acknowledged so far, each time it rises")
	flags.Float64Var(&f.rate, "rate", 0, "store at most `N` records a second")
	flags.BoolVar(&f.origin, "origin", false, "store with each record the file and the host that it came from, as the fields _file and _host")
	f.limits.addTo(cmd)
	f.addBlockFlagsTo(cmd)
}

func (f *sourceFlags) addBlockFlagsTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(durationValue(&f.blockInterval), "block-interval", "how often records are cut into a block, one partition of a batch (default 200ms)")
	flags.TextVar(&f.codec, "codec", blocks.Auto, "`compression` of new blocks: auto, zstd, s2 or none")
	completeFlag(cmd, "codec", cobra.FixedCompletions([]string{"auto", "zstd", "s2", "none"}, cobra.ShellCompDirectiveNoFileComp))
}

// check finds what it can before a store is created.
func (f *sourceFlags) check(texts []string) error {
	if f.rate < 0 || math.IsNaN(f.rate) || math.IsInf(f.rate, 0) {
		return usageError("--rate is %v, but must be a number of records a second, or 0 for no limit", f.rate)
	}
	sources := parseSources(texts)
	for i, source := range sources {
		if slices.Contains(sources[:i], source) {
			return usageError("the source %s is named twice; name it once", source)
		}
		if f.once && (source.kind == listenSource || source.kind == udpSource) {
			return usageError("%s never ends; use `streamctl run` without --drain", source)
		}
		if err := source.check(f.kafka); err != nil {
			return err
		}
	}
	format, err := f.impliedFormat(sources)
	return cmp.Or(err, f.checkFits(format, sources))
}

func (f *sourceFlags) storeOptions(mustExist bool) openOptions {
	return openOptions{BlockInterval: f.blockInterval, Codec: f.codec, MustExist: mustExist, Upkeep: true}
}

// warnIfOverruled tells of settings that the store's holder has chosen otherwise.
func (f *sourceFlags) warnIfOverruled(ctx context.Context, c *console, s store) error {
	if !s.remote || f.blockInterval == 0 && f.codec == blocks.Auto {
		return nil
	}
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if f.blockInterval != 0 && f.blockInterval != info.BlockInterval {
		c.warn("--block-interval does not apply: another process holds the store, and uses %v", info.BlockInterval)
	}
	if f.codec != blocks.Auto && f.codec.String() != info.Codec {
		c.warn("--codec does not apply: another process holds the store, and uses %s", info.Codec)
	}
	return nil
}

// store reads the sources until they or ctx end. It returns how many records it
// has made durable.
func (f *sourceFlags) store(ctx context.Context, c *console, s store, stream string, sources []string) (stored uint64, err error) {
	var ackErr error
	for _, phase := range f.phases(parseSources(sources)) {
		before := stored
		options := receiver.Options{Rate: f.rate, MaxBackoff: reconnectPause, KeepGoing: f.served, Origin: f.origin, OnAck: func(total uint64) {
			stored = before + total
			if f.acks && ackErr == nil {
				_, ackErr = fmt.Fprintln(c, stored)
			}
		}}
		if f.backpressure {
			options.Backpressure = f.job
		}
		var receivers []receiver.Receiver
		for _, source := range phase {
			r, err := f.receiver(c, source)
			if err != nil {
				return stored, err
			}
			receivers = append(receivers, r)
		}
		if err := receiver.Start(ctx, s.public(), stream, options, receivers...).Wait(); err != nil || ctx.Err() != nil {
			return stored, err
		}
	}
	if errors.Is(ackErr, errPipeClosed) { // the records matter more than their count
		ackErr = nil
	}
	return stored, ackErr
}

// phases puts the sources that end one after another, as cat would, and then
// the endless ones together. Standard input must not hold those up.
func (f *sourceFlags) phases(sources []source) (phases [][]source) {
	endless := func(s source) bool { return !f.once && s.isEndless() }
	anyEndless := slices.ContainsFunc(sources, endless)
	var last []source
	for _, s := range sources {
		if anyEndless && s.kind != fileSource {
			last = append(last, s)
		} else {
			phases = append(phases, []source{s})
		}
	}
	if anyEndless {
		phases = append(phases, last)
	}
	return phases
}

func (f *sourceFlags) receiver(c *console, s source) (receiver.Receiver, error) {
	format := f.cutter()
	onListen := func(address net.Addr) {
		c.tell("listening for records on %s", address)
		if !loopback.Is(s.target) {
			c.warn("%s takes records from anyone who can reach it; --http has TLS and a token", s)
		}
	}
	switch s.kind {
	case kafkaSource:
		return f.kafka.Receiver(s.String(), kafkaurl.SourceOptions{Once: f.once, Again: f.again})
	case stdinSource:
		return receiver.Reader("stdin", c.in, receiver.ReaderOptions{Format: format}), nil
	case tailSource:
		return receiver.Tail(s.target, receiver.FileOptions{Format: format, Again: f.again, Once: f.once}), nil
	case dirSource:
		return receiver.Dir(s.target, receiver.DirOptions{Format: format, Again: f.again, Once: f.once}), nil
	case tcpSource:
		return receiver.Dial(s.target, receiver.DialOptions{Format: format, Once: f.once}), nil
	case listenSource:
		return receiver.Listen(s.target, receiver.ListenOptions{Format: format, OnListen: onListen}), nil
	case udpSource:
		return receiver.UDP(s.target, receiver.UDPOptions{Format: format, OnListen: onListen}), nil
	}
	return receiver.File(s.target, receiver.FileOptions{Format: format, Again: f.again, Progress: c.progress(filepath.Base(s.target))}), nil
}
