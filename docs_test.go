package weir_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	tableEntry  = regexp.MustCompile(`(?m)^\| \[[^]]+\]\((docs/[^)]+)\)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestLinksInDocsResolve(t *testing.T) {
	for _, page := range append(manualPages(t), "README.md") {
		text := inlineCode.ReplaceAllString(prose(t, page), "")
		for _, link := range linkTarget.FindAllStringSubmatch(text, -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			path, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s: there is no such heading", page, link[1])
			}
		}
	}
}

func TestReadmeListsEachPageOfDocsOnce(t *testing.T) {
	_, table, _ := strings.Cut(prose(t, "README.md"), "\n## Docs\n")
	listed := map[string]int{}
	for _, entry := range tableEntry.FindAllStringSubmatch(table, -1) {
		listed[entry[1]]++
	}
	for _, page := range manualPages(t) {
		if listed[page] != 1 {
			t.Errorf("the README's table of pages has %d rows for %s, want 1", listed[page], page)
		}
	}
}

// manualPages returns the paths of all pages under docs, with slashes.
func manualPages(t *testing.T) []string {
	t.Helper()
	var pages []string
	check(t, fs.WalkDir(os.DirFS("."), "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, path)
		}
		return err
	}))
	if len(pages) == 0 {
		t.Fatal("found no pages")
	}
	return pages
}

// prose is a page without its blocks of code, whose comments look like headings.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(strings.TrimSpace(match[1])), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
