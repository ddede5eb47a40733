// Package report writes figures as Markdown tables.
package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Table is a titled table. Its first column is text.
type Table struct {
	title string
	lines [][]string
}

// NewTable starts a table.
func NewTable(title string, columns ...string) *Table {
	return &Table{title: title, lines: [][]string{columns, slices.Repeat([]string{"---"}, len(columns))}}
}

// Add appends a row. Numbers get three significant digits, and durations a unit.
func (t *Table) Add(cells ...any) {
	line := make([]string, len(cells))
	for i, cell := range cells {
		switch value := cell.(type) {
		case float64:
			line[i] = Number(value)
		case time.Duration:
			line[i] = Duration(value)
		default:
			line[i] = fmt.Sprint(value)
		}
	}
	t.lines = append(t.lines, line)
}

// Print writes the table, unless it has no rows.
func (t *Table) Print(w io.Writer) {
	if len(t.lines) == 2 {
		return
	}
	fmt.Fprintf(w, "### %s\n\n", t.title)
	for _, line := range t.lines {
		fmt.Fprintf(w, "| %s |\n", strings.Join(line, " | "))
	}
	fmt.Fprintln(w)
}

// Number keeps three significant digits, or all before the point.
func Number(value float64) string {
	decimals := 0
	if size := math.Abs(value); size > 0 {
		decimals = min(3, max(0, 2-int(math.Floor(math.Log10(size)))))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Duration keeps three significant digits, in a fitting unit.
func Duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return Number(d.Seconds()*1e6) + " µs"
	case d < time.Second:
		return Number(d.Seconds()*1e3) + " ms"
	default:
		return Number(d.Seconds()) + " s"
	}
}

// Targets is a table of figures beside their limits.
type Targets struct{ *Table }

// NewTargets starts one.
func NewTargets(title string) Targets {
	return Targets{NewTable(title, "Figure", "Measured", "At most", "Result")}
}

// AtMost appends a figure, and whether it is within its limit.
func (t Targets) AtMost(figure string, value, limit float64) {
	verdict := "**missed**"
	if value <= limit {
		verdict = "met"
	}
	t.Add(figure, value, limit, verdict)
}

// Quantile is the smallest value that at least that share of the values do not exceed.
func Quantile[T cmp.Ordered](values []T, share float64) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[max(0, int(math.Ceil(share*float64(len(sorted))))-1)]
}

// Median is the median of one figure of each item.
func Median[S any, T cmp.Ordered](items []S, figure func(S) T) T {
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	return Quantile(values, 0.5)
}
