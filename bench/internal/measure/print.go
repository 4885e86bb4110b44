package measure

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// Header returns the first line of the table of times.
func Header(engines []Engine) string {
	line := fmt.Sprintf("%-8s", "ms")
	for i, e := range engines {
		line += fmt.Sprintf(" %14s", e.Name)
		if i > 0 {
			line += "  ratio"
		}
	}
	return line
}

// String returns the query's line in the table of times.
func (t Timing) String() string {
	line := fmt.Sprintf("%-8s", t.Query)
	if t.Error != "" {
		gist, _, _ := strings.Cut(t.Error, "\n")
		return line + " FAIL " + gist
	}
	for i, ms := range t.Millis {
		line += fmt.Sprintf(" %14.1f", ms)
		if i > 0 {
			line += fmt.Sprintf(" %6.2f", t.Millis[0]/ms)
		}
	}
	return line
}

// Footer returns the last lines of the table of times.
func (r *Report) Footer() string {
	total, peak := Timing{Query: "total"}, Timing{Query: "peak MiB"}
	for _, e := range r.Engines {
		total.Millis = append(total.Millis, e.TotalMs)
		peak.Millis = append(peak.Millis, float64(e.PeakBytes)/(1<<20))
	}
	lines := []string{total.String(), peak.String()}
	for _, s := range r.Against {
		lines = append(lines, fmt.Sprintf("%s against %s: geometric mean %.3f, worst %.2f (%s), %d of %d queries, best of %d",
			r.Suite, s.Engine, s.Geomean, s.Worst, s.WorstQuery, len(r.Queries)-r.Failed(), len(r.Queries), r.Runs))
	}
	return strings.Join(lines, "\n")
}

// The geometry of a chart, in pixels. Its scale is logarithmic, so that twice
// as fast and twice as slow are bars of one length.
const (
	chartWidth  = 880
	panelHeight = 260
	plotLeft    = 50
	plotWidth   = chartWidth - plotLeft - 20
	parityY     = 135 // where a ratio of 1 lies in a panel
	octave      = 30  // the height of a factor of two
	octaves     = 3   // bars are clipped beyond this many
	maxLabels   = 33
)

// Chart draws each report's ratios against its second engine as an SVG panel.
func Chart(reports []*Report) []byte {
	height := panelHeight * len(reports)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="11" fill="#24292f">`+"\n"+
		`<rect width="%[1]d" height="%[2]d" fill="#fff"/>`+"\n", chartWidth, height)
	for i, r := range reports {
		svg = fmt.Appendf(svg, `<g transform="translate(0 %d)">`+"\n", i*panelHeight)
		svg = append(r.appendBars(r.appendFrame(svg)), "</g>\n"...)
	}
	return append(svg, "</svg>\n"...)
}

func (r *Report) appendFrame(svg []byte) []byte {
	title := fmt.Sprintf("%s: %s's time over %s's, geometric mean %.2f (lower is better)",
		r.Suite, r.Engines[0].Name, r.Engines[1].Name, r.Against[0].Geomean)
	svg = fmt.Appendf(svg, `<text x="%d" y="26" font-size="14" font-weight="bold">%s</text>`+"\n", plotLeft, html.EscapeString(title))
	for power := -octaves; power <= octaves; power++ {
		y, stroke := parityY-power*octave, "#d8dee4"
		if power == 0 {
			stroke = "#24292f"
		}
		svg = fmt.Appendf(svg, `<path d="M%d %dh%d" stroke="%s"/><text x="%d" y="%d" text-anchor="end">%g×</text>`+"\n",
			plotLeft, y, plotWidth, stroke, plotLeft-6, y+4, math.Exp2(float64(power)))
	}
	return svg
}

func (r *Report) appendBars(svg []byte) []byte {
	slot := plotWidth / float64(len(r.Queries))
	labelEvery := (len(r.Queries) + maxLabels - 1) / maxLabels
	for i, t := range r.Queries {
		x, name := plotLeft+slot*(float64(i)+0.5), html.EscapeString(t.Query)
		if i%labelEvery == 0 {
			svg = fmt.Appendf(svg, `<text x="%.1f" y="%d" text-anchor="middle">%s</text>`+"\n", x, parityY+octaves*octave+18, name)
		}
		if t.Error != "" {
			svg = fmt.Appendf(svg, `<text x="%.1f" y="%d" text-anchor="middle" fill="#cf222e">✕</text>`+"\n", x, parityY-4)
			continue
		}
		ratio, color := t.Millis[0]/t.Millis[1], "#0969da"
		if ratio > 1 {
			color = "#d1620f"
		}
		rise := octave * max(-octaves, min(octaves, math.Log2(ratio)))
		svg = fmt.Appendf(svg, `<path d="M%.1f %dv%.1f" stroke="%s" stroke-width="%.1f"><title>%s: %.1f ms against %.1f ms</title></path>`+"\n",
			x, parityY, -rise, color, min(slot*0.7, 40), name, t.Millis[0], t.Millis[1])
	}
	return svg
}
