package main

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/weir/weir/benchmarks/nexmark"
	"github.com/weir/weir/benchmarks/peers/figures"
)

type series struct {
	engine, label string
	color         color.Color
	shape         draw.GlyphDrawer
}

type contest struct {
	title  string
	series []series
}

var contests = []contest{
	{"as a checkpointed job", []series{
		{figures.Flink, "Flink, from the JSON files", color.RGBA{213, 94, 0, 255}, draw.BoxGlyph{}},
		{figures.WeirFiles, "weir, from the files, storing them", ink, draw.RingGlyph{}},
		{figures.WeirJob, "weir, over stored events", ink, draw.CircleGlyph{}},
	}},
	{"as one SELECT", []series{
		{figures.DuckDB, "DuckDB, on the JSON files", color.RGBA{230, 159, 0, 255}, draw.PyramidGlyph{}},
		{figures.WeirSelect, "weir, over the store", ink, draw.CircleGlyph{}},
	}},
}

const legendWidth = 175

func drawNexmark(in io.Reader, out io.Writer, format string) error {
	measured, err := figures.Read(in)
	if err != nil {
		return err
	}
	measured = slices.DeleteFunc(measured, func(f figures.Figure) bool { return f.Query == figures.Words || f.Seconds <= 0 })
	if len(measured) == 0 {
		return errors.New("the input has no Nexmark query; give the file that peers wrote for -figures")
	}
	canvas, err := draw.NewFormattedCanvas(760, 420, format)
	if err != nil {
		return err
	}
	whole := whiten(canvas)
	tiles := draw.Tiles{Rows: len(contests), Cols: 1, PadY: 14, PadTop: 6, PadBottom: 6, PadLeft: 6, PadRight: 6}
	for i, c := range contests {
		if err := c.draw(tiles.At(whole, 0, i), measured); err != nil {
			return err
		}
	}
	_, err = canvas.WriteTo(out)
	return err
}

func (c contest) draw(tile draw.Canvas, measured figures.Set) error {
	p, legend, grid := plot.New(), plot.NewLegend(), plotter.NewGrid()
	p.Title.Text = fmt.Sprintf("Nexmark, %g million events, each query %s (lower is faster)", float64(measured[0].Input)/1e6, c.title)
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{235}, color.Gray{220}
	p.Add(grid)
	var names []string
	for _, q := range nexmark.Queries() {
		names = append(names, q.Name)
	}
	for _, s := range c.series {
		var points plotter.XYs
		for x, name := range names {
			if f, found := measured.Find(s.engine, name); found {
				points = append(points, plotter.XY{X: float64(x), Y: f.Seconds})
			}
		}
		if points == nil {
			continue
		}
		dots, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		dots.GlyphStyle = draw.GlyphStyle{Color: s.color, Radius: vg.Points(3.5), Shape: s.shape}
		p.Add(dots)
		legend.Add(s.label, dots)
	}
	if p.Y.Min > p.Y.Max { // none of these engines was measured
		return nil
	}
	p.NominalX(names...)
	p.X.Min, p.X.Max = -0.5, float64(len(names))-0.5
	ticks := roundTicks(p.Y.Min/1.1, p.Y.Max*1.1)
	p.Y.Label.Text, p.Y.Scale, p.Y.Tick.Marker = "seconds", plot.LogScale{}, ticks
	p.Y.Min, p.Y.Max = ticks[0].Value, ticks[len(ticks)-1].Value
	p.Draw(draw.Crop(tile, 0, -legendWidth, 0, 0))

	legend.Top, legend.Left, legend.Padding, legend.TextStyle.Font.Size = true, true, 4, 10
	legend.Draw(draw.Crop(tile, tile.Size().X-legendWidth+4, 0, 0, -24))
	return nil
}

// roundTicks returns the values of the series 1, 2, 5, 10 that span low to high.
func roundTicks(low, high float64) (ticks plot.ConstantTicks) {
	for power := int(math.Floor(math.Log10(low))); ; power++ {
		for _, digit := range []float64{1, 2, 5} {
			value := digit * math.Pow10(power)
			if value <= low {
				ticks = nil
			}
			if ticks = append(ticks, plot.Tick{Value: value, Label: fmt.Sprintf("%.3g", value)}); value >= high {
				return ticks
			}
		}
	}
}
