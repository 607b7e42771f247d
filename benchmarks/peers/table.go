package main

import (
	"fmt"
	"runtime"
)

type unit struct {
	format         string
	scale          float64
	higherIsBetter bool
}

var (
	seconds      = unit{format: "%.2f s", scale: 1}
	milliseconds = unit{format: "%.2f ms", scale: 1e3}
	microseconds = unit{format: "%.0f µs", scale: 1e6}
	megabytes    = unit{format: "%.0f MB", scale: 1e-6}
	kilobytes    = unit{format: "%.0f kB", scale: 1e-3}
	number       = unit{format: "%.3f", scale: 1}
	slowRate     = unit{format: "%.0f records/s", scale: 1, higherIsBetter: true}
	rate         = unit{format: "%.1fk records/s", scale: 1e-3, higherIsBetter: true}
)

func (u unit) show(value float64) string { return fmt.Sprintf(u.format, value*u.scale) }

// A row compares weir with a peer or, if it has none, with a bound.
type row struct {
	work, peer   string
	unit         unit
	ours, theirs float64

	// A row has at most one target. AtLeast bounds weir's speed over the peer's.
	// AtMost bounds weir's figure over the peer's, or the figure itself.
	atLeast, atMost float64
}

func (b *bench) printHeader() {
	fmt.Fprintf(b.out, "%.0f MB in %d lines; %d Nexmark events; %d cores; %s; medians of %d, unless a row says otherwise.\n\n",
		float64(len(b.text))/1e6, len(b.lines), b.events, runtime.NumCPU(), runtime.Version(), b.runs)
	fmt.Fprintln(b.out, "| row | work | weir | peer and its durability | peer | ratio | target | result |")
	fmt.Fprintln(b.out, "|---|---|---|---|---|---|---|---|")
}

func (b *bench) print(r row) {
	var theirs, ratio, target, result string
	figure := r.ours
	if r.peer != "" {
		theirs, figure = r.unit.show(r.theirs), r.ours/r.theirs
		ratio = fmt.Sprintf("%.2f× as much", figure)
		if r.atMost == 0 {
			if !r.unit.higherIsBetter {
				figure = 1 / figure
			}
			ratio = fmt.Sprintf("%.2f× as fast", figure)
		}
	}
	verdict := map[bool]string{true: "met", false: "**missed**"}
	switch {
	case r.atLeast > 0:
		target, result = fmt.Sprintf("≥ %g×", r.atLeast), verdict[figure >= r.atLeast]
	case r.atMost > 0 && r.peer != "":
		target, result = fmt.Sprintf("≤ %g×", r.atMost), verdict[figure <= r.atMost]
	case r.atMost > 0:
		target, result = "≤ "+r.unit.show(r.atMost), verdict[figure <= r.atMost]
	}
	fmt.Fprintf(b.out, "| %s | %s | %s | %s | %s | %s | %s | %s |\n", b.name, r.work, r.unit.show(r.ours), r.peer, theirs, ratio, target, result)
}
