// Package terminal writes other people's text so that a reader sees all of it, and neither a
// terminal nor a shell acts on any of it.
package terminal

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// IsHidden reports whether a character controls a terminal or shows as nothing. A model reads such
// characters, though a reviewer would not see them.
func IsHidden(r rune) bool {
	const brailleBlank = '\u2800'
	return !unicode.IsPrint(r) || r > unicode.MaxASCII && (r == brailleBlank || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// Line writes hidden characters as escapes, line breaks included.
func Line(text string) string {
	return escape(text, "", func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// Lines is Line for text that keeps its line breaks and tabs.
func Lines(text string) string {
	return escape(text, "\n\t", func(r rune) string { return Line(string(r)) })
}

func escape(text, keep string, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if IsHidden(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(spell(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Printf writes one line or more. Only the format can break a line: its operands stay text.
func Printf(out io.Writer, format string, operands ...any) {
	safe := make([]any, len(operands))
	for i, operand := range operands {
		safe[i] = inLine{operand}
	}
	fmt.Fprintf(out, format, safe...)
}

type inLine struct{ operand any }

func (l inLine) Format(state fmt.State, verb rune) {
	_, _ = io.WriteString(state, Line(fmt.Sprintf(fmt.FormatString(state, verb), l.operand)))
}

// Table writes rows in columns, as kubectl does.
func Table(out io.Writer, rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // A strings.Builder never fails.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`)

// Command joins words so that a POSIX shell reads each back as one word, and expands nothing.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(Line(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Count writes a number and its noun, such as "1 tool" or "2 tools".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
