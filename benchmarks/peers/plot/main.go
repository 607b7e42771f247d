// Plot draws what the block interval trades, from the output of its benchmark.
//
//	go test -run '^$' -bench BlockInterval ./benchmarks | go run -C benchmarks/peers ./plot > docs/images/block-interval.svg
//
// With -nexmark it draws the time of each query, from the -figures of peers.
//
//	go run -C benchmarks/peers ./plot -nexmark < docs/reference/peers.jsonl > docs/images/peers.svg
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"image/color"
	"io"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// results holds the samples of each metric at each interval, in milliseconds.
type results map[string]map[float64][]float64

type panel struct {
	title, metric string
	scale         float64
}

var panels = []panel{
	{"Bulk ingest, million records/s", "records/s", 1e-6},
	{"Partitions per batch", "partitions/batch", 1},
	{"Disk bytes per record", "disk-B/record", 1},
}

var ink = color.RGBA{0, 114, 178, 255}

func main() {
	log.SetFlags(0)
	format := flag.String("format", "svg", "svg or png")
	nexmark := flag.Bool("nexmark", false, "draw the times of the Nexmark queries")
	flag.Parse()
	chart := drawIntervals
	if *nexmark {
		chart = drawNexmark
	}
	if err := chart(os.Stdin, os.Stdout, *format); err != nil {
		log.Fatal(err)
	}
}

func drawIntervals(in io.Reader, out io.Writer, format string) error {
	measured, err := parse(in)
	if err != nil {
		return err
	}
	return measured.draw(out, format)
}

// whiten gives a canvas a background, for pages with a dark one.
func whiten(canvas vg.CanvasSizer) draw.Canvas {
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	return whole
}

var resultLine = regexp.MustCompile(`^BenchmarkBlockInterval/interval=([1-9]\d*)ms\S*\s+\d+\s+(.*)`)

func parse(in io.Reader) (results, error) {
	r, lines := results{}, bufio.NewScanner(in)
	for lines.Scan() {
		match := resultLine.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		for fields := strings.Fields(match[2]); len(fields) >= 2; fields = fields[2:] {
			interval, intervalErr := strconv.ParseFloat(match[1], 64)
			value, err := strconv.ParseFloat(fields[0], 64)
			if err = errors.Join(intervalErr, err); err != nil {
				return nil, err
			}
			if r[fields[1]] == nil {
				r[fields[1]] = map[float64][]float64{}
			}
			r[fields[1]][interval] = append(r[fields[1]][interval], value)
		}
	}
	return r, lines.Err()
}

func (r results) draw(out io.Writer, format string) error {
	canvas, err := draw.NewFormattedCanvas(680, 210, format)
	if err != nil {
		return err
	}
	whole := whiten(canvas)
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 18, PadTop: 6, PadBottom: 6, PadLeft: 6, PadRight: 10}
	for i, panel := range panels {
		p := plot.New()
		p.Title.Text, p.X.Label.Text, p.X.Scale = panel.title, "block interval, ms", plot.LogScale{}
		if err := r.addCurve(p, panel); err != nil {
			return err
		}
		p.Y.Min, p.Y.Max = 0, p.Y.Max*1.1
		p.Draw(tiles.At(whole, i, 0))
	}
	_, err = canvas.WriteTo(out)
	return err
}

// addCurve draws the median at each interval, since -count may give several samples.
func (r results) addCurve(p *plot.Plot, c panel) error {
	if len(r[c.metric]) < 2 {
		return fmt.Errorf("the input has %s for fewer than two intervals; give the output of `go test -bench BlockInterval ./benchmarks`", c.metric)
	}
	var (
		points plotter.XYs
		ticks  plot.ConstantTicks
	)
	for _, interval := range slices.Sorted(maps.Keys(r[c.metric])) {
		samples := slices.Sorted(slices.Values(r[c.metric][interval]))
		points = append(points, plotter.XY{X: interval, Y: samples[len(samples)/2] * c.scale})
		ticks = append(ticks, plot.Tick{Value: interval, Label: fmt.Sprint(interval)})
	}
	line, dots, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	line.Color, line.Width, dots.Color, dots.Shape = ink, vg.Points(1.5), ink, draw.CircleGlyph{}
	p.Add(line, dots)
	p.X.Tick.Marker = ticks
	return nil
}
