package manual

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestEveryGoSampleStandsInATest(t *testing.T) {
	var tests [][]string
	for _, path := range glob(t, "*_test.go") {
		for function := range strings.SplitSeq(read(t, path), "\nfunc ") {
			if strings.HasPrefix(function, "Test") {
				tests = append(tests, codeLines(regexp.MustCompile(`here\(("[^"]*")\)`).ReplaceAllString(function, "$1")))
			}
		}
	}
	checked := 0
	for _, path := range glob(t, filepath.Join(testenv.Root(), "docs", "*.md")) {
		for _, sample := range samples(t, filepath.Base(path), "go") {
			if isWholeFile(sample) {
				continue // programs_test.go builds it as it stands
			}
			lines, best := codeLines(sample), 0
			for _, test := range tests {
				best = max(best, leadingLinesIn(test, lines))
			}
			assert.Empty(t, lines[best:], "%s: no test has these lines of\n%s", path, sample)
			checked++
		}
	}
	assert.NotZero(t, checked)
}

// leadingLinesIn returns how many of sample's lines test has, in their order.
func leadingLinesIn(test, sample []string) (n int) {
	for _, line := range test {
		if n < len(sample) && line == sample[n] {
			n++
		}
	}
	return n
}

// codeLines returns the lines of some Go, with no comments and even spacing.
func codeLines(source string) (lines []string) {
	for line := range strings.Lines(source) {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(line)), []byte(line), nil, 0)
		var words []string
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			if text == "" {
				text = kind.String()
			}
			words = append(words, text)
		}
		if len(words) > 0 {
			lines = append(lines, strings.TrimSpace(strings.Join(words, " ")))
		}
	}
	return lines
}

// samples returns a page's blocks in one language.
func samples(t *testing.T, page, language string) (blocks []string) {
	text := read(t, filepath.Join(testenv.Root(), "docs", page))
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	return paths
}
