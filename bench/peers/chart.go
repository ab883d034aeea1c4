package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

// colors are from Okabe and Ito's palette, which suits colour-blind readers.
var colors = map[string]color.Color{
	driver.Skein: color.RGBA{0, 114, 178, 255},
	libzmq:       color.RGBA{230, 159, 0, 255},
	driver.GoZMQ: color.RGBA{0, 158, 115, 255},
	driver.Raw:   color.Gray{190},
}

// chart draws the median rates of the overview's socket rows as SVG. Each row is scaled
// to its fastest library, since the rates of different rows are far apart.
func (c *comparison) chart() ([]byte, error) {
	const barWidth = vg.Length(9)
	shown := slices.DeleteFunc(slices.Clone(c.rows), func(r row) bool { return !r.throughput() || !r.inOverview() })
	libraries := c.socketLibraries()
	if len(shown) == 0 {
		return nil, errors.New("the chart needs one of the main rows: add push-64 to --rows")
	}
	slices.Reverse(shown) // the axis runs upwards
	titles, fastest := make([]string, len(shown)), make([]float64, len(shown))
	for i, r := range shown {
		titles[i] = r.title
		for _, lib := range libraries {
			s, _ := c.cell(lib.name, r.Workload).summary(rate)
			fastest[i] = max(fastest[i], s.median)
		}
	}

	p := plot.New()
	p.Title.Text = "Messages a second"
	p.X.Label.Text = "Percent of the fastest in each row. Only Skein sends envelopes; the others send the bare payload."
	p.Legend.Top = true
	for n, lib := range libraries {
		shares := make(plotter.Values, len(shown))
		var figures plotter.XYLabels
		for i, r := range shown {
			if s, ok := c.cell(lib.name, r.Workload).summary(rate); ok {
				shares[i] = 100 * s.median / fastest[i]
				figures.XYs = append(figures.XYs, plotter.XY{X: shares[i], Y: float64(i)})
				figures.Labels = append(figures.Labels, medianOnly(s))
			}
		}
		bars, barErr := plotter.NewBarChart(shares, barWidth)
		labels, labelErr := plotter.NewLabels(figures)
		if err := errors.Join(barErr, labelErr); err != nil {
			return nil, fmt.Errorf("chart of %s: %w", lib.name, err)
		}
		bars.Horizontal, bars.Color, bars.LineStyle.Width = true, colors[lib.name], 0
		bars.Offset = barWidth * (vg.Length(len(libraries)-1)/2 - vg.Length(n))
		labels.Offset = vg.Point{X: 3, Y: bars.Offset - 3}
		for i := range labels.TextStyle {
			labels.TextStyle[i].Font.Size = 8
		}
		p.Add(bars, labels)
		p.Legend.Add(lib.title, bars)
	}
	p.NominalY(titles...)
	p.X.Max = 130 // room for the figures and the legend
	p.X.Tick.Marker = plot.ConstantTicks{{Value: 0, Label: "0"}, {Value: 50, Label: "50"}, {Value: 100, Label: "100"}}

	svg, err := p.WriterTo(9*vg.Inch, vg.Inch+vg.Length(len(shown)*(len(libraries)+1))*barWidth, "svg")
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	_, err = svg.WriteTo(&b)
	return b.Bytes(), err
}
