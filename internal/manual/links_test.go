package manual

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestEveryLinkBetweenPagesLeadsSomewhere(t *testing.T) {
	readme := filepath.Join(testenv.Root(), "README.md")
	code := regexp.MustCompile("(?s)```.*?```|`.*?`")
	for _, page := range append(glob(t, filepath.Join(testenv.Root(), "*", "*.md")), readme) {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if assert.NotEmpty(t, glob(t, target), "%s: %s", page, link[0]) && link[2] != "" {
				assert.Contains(t, anchors(read(t, target)), link[2], page)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, filepath.Join(testenv.Root(), "README.md"))
	for _, page := range glob(t, filepath.Join(testenv.Root(), "docs", "*.md")) {
		assert.Contains(t, readme, "](docs/"+filepath.Base(page)+") |")
	}
}

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
