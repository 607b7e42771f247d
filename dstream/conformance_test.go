package dstream_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// A sparkCase is a program and Spark's answer, as testdata/spark-cases.md describes.
type sparkCase struct {
	Name     string
	Inputs   [][][]string
	Ops      []sparkOp
	Expected []sparkBatch
	Error    bool
	Quirk    string
}

type sparkBatch struct {
	Batch int
	Rows  []string
}

type sparkMode struct {
	name         string
	restart      bool
	namedWindows bool
}

var sparkModes = []sparkMode{
	{name: "straight"},
	{name: "restarts", restart: true},
	{name: "restarts with saved windows", restart: true, namedWindows: true},
}

func TestSparkConformance(t *testing.T) {
	file, err := os.Open(cmp.Or(os.Getenv("WEIR_CASES"), "testdata/spark-cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	for cases := 0; ; cases++ {
		var c sparkCase
		if err := decoder.Decode(&c); errors.Is(err, io.EOF) && cases > 0 {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			if c.Quirk != "" {
				t.Skipf("weir does not copy Spark's %s; see TestSparkQuirksGetTheRightAnswer", c.Quirk)
			}
			t.Parallel()
			c.check(t)
		})
	}
}

func TestSparkQuirksGetTheRightAnswer(t *testing.T) {
	const oneEach = `[[["a"],["a"],["a"],["a"],["a"],["a"],[],[],[]]]`
	const ones = `{"op":"mapToPair","fn":"one"}`
	for name, text := range map[string]string{
		"a key times out at once": `{"inputs":[[["a"],[],[],[],["a"]]],"ops":[` + ones + `,{"op":"mapWithState","fn":"sum","timeout":1}],
			"expected":[{"batch":1,"rows":["a\t1"]},{"batch":2},{"batch":3,"rows":["a!\t1"]},{"batch":4},{"batch":5,"rows":["a\t1"]}]}`,
		"an overdue key leaves snapshots": `{"inputs":[[[],[],[]]],"ops":[` + ones + `,
			{"op":"mapWithState","fn":"sum","timeout":1,"checkpoint":5,"initial":{"z":7},"snapshots":true}],
			"expected":[{"batch":1,"rows":["z\t7"]},{"batch":2,"rows":["z\t7"]},{"batch":3}]}`,
		"an inverse skips the gap between windows": `{"inputs":` + oneEach + `,"ops":[` + ones + `,
			{"op":"reduceByKeyAndWindow","fn":"sum","inv":"sub","window":2,"slide":3}],
			"expected":[{"batch":3,"rows":["a\t2"]},{"batch":6,"rows":["a\t2"]},{"batch":9,"rows":["a\t0"]}]}`,
		"a count skips the gap between windows": `{"inputs":` + oneEach + `,"ops":[{"op":"countByWindow","window":2,"slide":3}],
			"expected":[{"batch":3,"rows":["2"]},{"batch":6,"rows":["2"]},{"batch":9,"rows":["0"]}]}`,
		"a count by value skips the gap between windows": `{"inputs":` + oneEach + `,"ops":[{"op":"countByValueAndWindow","window":2,"slide":3}],
			"expected":[{"batch":3,"rows":["a\t2"]},{"batch":6,"rows":["a\t2"]},{"batch":9}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			var c sparkCase
			if err := json.Unmarshal([]byte(text), &c); err != nil {
				t.Fatal(err)
			}
			c.check(t)
		})
	}
}

func (c sparkCase) check(t *testing.T) {
	want := map[int][]string{}
	for _, b := range c.Expected {
		want[b.Batch] = append([]string{}, b.Rows...)
	}
	for _, mode := range sparkModes {
		t.Run(mode.name, func(t *testing.T) {
			got, err := c.run(t, mode)
			if c.Error != errors.Is(err, weir.ErrInvalid) || !c.Error && err != nil {
				t.Fatalf("Spark refuses the program: %v; weir's error: %v", c.Error, err)
			}
			if !reflect.DeepEqual(got, want) {
				for _, batch := range slices.Sorted(maps.Keys(want)) {
					t.Logf("batch %d\n got %q\nwant %q", batch, got[batch], want[batch])
				}
				t.Errorf("the rows differ from Spark's; the output ran at %v", slices.Sorted(maps.Keys(got)))
			}
		})
	}
}

func (c sparkCase) run(t *testing.T, mode sparkMode) (map[int][]string, error) {
	h := weirtest.New(t)
	// Spark counts slides from its own start, and weir from the Unix epoch.
	period := sparkPeriod(c.Ops)
	h.Advance(time.Duration((period-h.Now().Unix()%period)%period) * time.Second)
	start := h.Now()

	got := map[int][]string{}
	job := dstream.NewJob("case", dstream.Options{}, func(g *dstream.Graph) {
		program := &sparkProgram{graph: g, start: start, namedWindows: mode.namedWindows}
		rendered := dstream.Map(program.build(0, c.Ops).rows, sparkValue.String)
		dstream.ForeachRDD(rendered, func(_ context.Context, b dstream.Batch, rdd dstream.RDD[string]) error {
			batch := int(b.Time.Sub(start) / time.Second)
			if _, repeated := got[batch]; repeated {
				return errors.New("a committed batch ran again")
			}
			rows, err := rdd.Collect()
			slices.Sort(rows)
			got[batch] = append([]string{}, rows...)
			return err
		})
	})
	h.Start(job)
	for batch := range c.Inputs[0] {
		for half := range 2 { // two blocks, so that results are merged
			for s, input := range c.Inputs {
				lines := input[batch]
				h.Append(sparkStreamName(s), lines[half*len(lines)/2:(half+1)*len(lines)/2]...)
			}
			h.Advance(500 * time.Millisecond)
		}
		if mode.restart {
			if err := h.Err(job); err != nil {
				return got, err
			}
			h.Restart()
		}
	}
	return got, h.Err(job)
}

func sparkStreamName(s int) string { return fmt.Sprint("input", s) }

// sparkPeriod returns a number of batches that every slide divides.
func sparkPeriod(ops []sparkOp) int64 {
	period := int64(1)
	include := func(n int64) {
		for step := period; n > 0 && period%n != 0; {
			period += step
		}
	}
	for _, op := range ops {
		include(int64(op.Slide))
		if op.With != nil {
			include(sparkPeriod(op.With.Ops))
		}
	}
	return period
}
