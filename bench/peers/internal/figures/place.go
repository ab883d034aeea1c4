package figures

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Place is where the manual in the directory Docs has the figures of one comparison.
type Place struct{ Docs, Name string }

// Page returns the path of the page.
func (p Place) Page() string { return filepath.Join(p.Docs, "benchmarks.md") }

// Markers returns the lines between which the figures go.
func (p Place) Markers() (begin, end string) {
	return "<!-- begin " + p.Name + " figures -->", "<!-- end " + p.Name + " figures -->"
}

// Check returns an error if Write would not find the place.
func (p Place) Check() error {
	_, err := p.pageWith("")
	return err
}

// Write replaces the figures, and leaves the rest of the page as it is.
func (p Place) Write(text string) error {
	page, err := p.pageWith(text)
	if err != nil {
		return err
	}
	return os.WriteFile(p.Page(), []byte(page), 0o644)
}

func (p Place) pageWith(text string) (string, error) {
	path := p.Page()
	begin, end := p.Markers()
	page, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w: give the manual's directory as --docs", err)
	}
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok || strings.Count(string(page), begin) != 1 || strings.Count(string(page), end) != 1 {
		return "", fmt.Errorf("%s must have %s once, and then %s once", path, begin, end)
	}
	return before + begin + "\n\n" + text + "\n" + end + after, nil
}
