package manual

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// A block is one fenced block of a page.
type block struct {
	prose    string // what the page says between the previous block and this one
	language string
	code     string
}

func blocksOf(t *testing.T, path string) (all []block) {
	for _, match := range regexp.MustCompile("(?s)(.*?)```(\\w*)\n(.*?)```").FindAllStringSubmatch(read(t, path), -1) {
		all = append(all, block{prose: match[1], language: match[2], code: match[3]})
	}
	return all
}

// isWholeFile tells a complete Go file from a fragment.
func isWholeFile(sample string) bool {
	return regexp.MustCompile(`(?m)^package \w+$`).MatchString(sample)
}

var tutorialPage = filepath.Join(testenv.Root(), "docs", "tutorial.md")

// tutorialFile returns the file in which the tutorial's reader saves a Go block.
func tutorialFile(t *testing.T, b block) string {
	names := regexp.MustCompile("`(\\w+/\\w+\\.go)`").FindAllStringSubmatch(b.prose, -1)
	require.NotEmpty(t, names, "no file is named in:\n%s", b.prose)
	return names[len(names)-1][1]
}

func TestEveryWholeProgramPrintsWhatItsPageSays(t *testing.T) {
	ran := 0
	for _, path := range append(glob(t, filepath.Join(testenv.Root(), "docs", "*.md")), filepath.Join(testenv.Root(), "README.md")) {
		blocks := blocksOf(t, path)
		for i, b := range blocks {
			if path == tutorialPage || b.language != "go" || !isWholeFile(b.code) {
				continue
			}
			ran++
			t.Run(filepath.Base(path), func(t *testing.T) {
				require.True(t, i+1 < len(blocks) && blocks[i+1].language == "text", "a text block with the output must follow the program")
				program := filepath.Join(t.TempDir(), "main.go")
				write(t, program, b.code)
				assert.Equal(t, blocks[i+1].code, testenv.Go(t, testenv.Root(), "run", program))
			})
		}
	}
	assert.NotZero(t, ran)
}

// The files are laid over Skein's own module as libraries, so that nothing is fetched or linked.
// TestTheTutorialWorksAsWritten runs them in a module of their own.
func TestEveryFileOfTheTutorialCompiles(t *testing.T) {
	const module, shop = "github.com/skeinmq/skein/", "internal/manual/shop/"
	asLibrary := strings.NewReplacer("example.com/shop/", module+shop, "package main", "package program")
	overlay, dir, build := map[string]string{}, t.TempDir(), []string{}
	for i, b := range blocksOf(t, tutorialPage) {
		if b.language != "go" {
			continue
		}
		folder := shop + strconv.Itoa(i) // the server has several versions
		if tutorialFile(t, b) == "api/api.go" {
			folder = shop + "api"
		}
		file := filepath.Join(dir, strconv.Itoa(i)+".go")
		write(t, file, asLibrary.Replace(b.code))
		overlay[filepath.Join(testenv.Root(), folder, "file.go")] = file
		build = append(build, module+folder)
	}
	require.NotEmpty(t, build)
	text, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	write(t, filepath.Join(dir, "overlay.json"), string(text))
	assert.Empty(t, testenv.Go(t, testenv.Root(), append([]string{"build", "-overlay", filepath.Join(dir, "overlay.json")}, build...)...))
}
