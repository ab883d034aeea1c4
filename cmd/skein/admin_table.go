package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/width"
)

// A table lays out figures for people. Its cells may hold a peer's text.
type table struct {
	rows    [][]string
	numeric []bool // by column
}

// newTable returns a table with the given headings. A heading that starts with ">" is for a
// column of numbers, which is aligned to the right.
func newTable(headings ...string) *table {
	t := &table{rows: [][]string{nil}}
	for _, heading := range headings {
		heading, numeric := strings.CutPrefix(heading, ">")
		t.rows[0], t.numeric = append(t.rows[0], heading), append(t.numeric, numeric)
	}
	return t
}

// add appends a row. An empty cell is shown as "-", so that awk counts the columns
// correctly.
func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(fmt.Sprint(cell))
		if row[i] == "" {
			row[i] = "-"
		}
	}
	t.rows = append(t.rows, row)
}

// lines returns the headings and the rows. If limit is above zero, lines narrows the widest
// columns of text until the table fits in limit, or until those columns would be too narrow
// to read.
func (t *table) lines(limit int) []string {
	const gap, narrowest = 2, 8
	widths, total := make([]int, len(t.numeric)), -gap
	for i := range widths {
		for _, row := range t.rows {
			widths[i] = max(widths[i], displayWidth(row[i]))
		}
		total += widths[i] + gap
	}
	for ; limit > 0 && total > limit; total-- {
		widest := -1
		for i, w := range widths {
			if !t.numeric[i] && w > narrowest && (widest < 0 || w > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	lines := make([]string, len(t.rows))
	for n, row := range t.rows {
		cells := slices.Clone(row)
		for i, cell := range cells {
			cell = clip(cell, widths[i])
			padding := strings.Repeat(" ", widths[i]-displayWidth(cell))
			cells[i] = cell + padding
			if t.numeric[i] {
				cells[i] = padding + cell
			}
		}
		lines[n] = strings.TrimRight(strings.Join(cells, strings.Repeat(" ", gap)), " ")
	}
	return lines
}

func (t *table) String() string { return strings.Join(t.lines(0), "\n") + "\n" }

func runeWidth(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

func displayWidth(text string) (columns int) {
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

// clip shortens text to the given number of a terminal's columns, and ends it with an
// ellipsis if it was cut.
func clip(text string, columns int) string {
	if displayWidth(text) <= columns {
		return text
	}
	for i, r := range text {
		columns -= runeWidth(r)
		if columns < 1 {
			return text[:i] + "…"
		}
	}
	return text
}

// age returns the seconds since oldest, by this machine's clock, or 0 if that is
// unset or ahead of it.
func age(oldest time.Time) float64 {
	if oldest.IsZero() {
		return 0
	}
	return max(time.Since(oldest), 0).Round(time.Millisecond).Seconds()
}

func ageCell(oldest time.Time) string {
	if oldest.IsZero() {
		return ""
	}
	return (time.Duration(age(oldest)) * time.Second).String()
}

// writeJSON prints value as one line. It also escapes what JSON allows and a
// terminal would act on, which can stand only within a string.
func (s *streams) writeJSON(value any) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range data.String() {
		if r == '\n' || unicode.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	return s.write(line.String())
}
