package e2e_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repositoryRoot = "../.."

var (
	inlineCode      = regexp.MustCompile("`[^`\n]*`")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, page := range markdownFiles(t) {
		for _, link := range linksIn(readProse(t, page)) {
			checked++
			if err := resolveLink(t, page, link); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no link to check")
	}
}

func TestDocsPagesAreAllInTheReadme(t *testing.T) {
	t.Parallel()
	links := linksIn(readProse(t, filepath.Join(repositoryRoot, "README.md")))
	pages, err := fs.Glob(os.DirFS(repositoryRoot), "docs/*.md")
	check(t, err)
	if len(pages) == 0 {
		t.Fatal("found no page in docs")
	}
	for _, page := range pages {
		if !slices.Contains(links, page) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}

// markdownFiles leaves out hidden folders and build outputs, which may hold the docs of other projects.
func markdownFiles(t *testing.T) []string {
	var pages []string
	err := filepath.WalkDir(repositoryRoot, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == repositoryRoot {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (strings.HasPrefix(name, ".") || name == "bin" || name == "dist") {
			return filepath.SkipDir
		}
		if filepath.Ext(name) == ".md" {
			pages = append(pages, path)
		}
		return nil
	})
	check(t, err)
	return pages
}

// readProse returns a page without its code blocks, where a comment would look like a heading.
func readProse(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	check(t, err)
	return fencedBlock.ReplaceAllString(string(text), "")
}

func linksIn(prose string) []string {
	var links []string
	withoutCode := inlineCode.ReplaceAllString(prose, "")
	for _, match := range markdownLink.FindAllStringSubmatch(withoutCode, -1) {
		links = append(links, match[1])
	}
	return links
}

// resolveLink checks that a relative link names a file, and a heading of that file if it has an anchor.
func resolveLink(t *testing.T, page, link string) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	target := page
	if address.Path != "" {
		target = filepath.Join(filepath.Dir(page), address.Path)
	}
	if _, err := os.Stat(target); err != nil {
		return err
	}
	if address.Fragment == "" {
		return nil
	}
	anchors := anchorsIn(readProse(t, target))
	if !slices.Contains(anchors, address.Fragment) {
		return fmt.Errorf("the page has only the anchors %s", strings.Join(anchors, ", "))
	}
	return nil
}

// anchorsIn names each heading as GitHub does: in lower case, without punctuation, and with hyphens for spaces.
func anchorsIn(prose string) []string {
	var anchors []string
	for _, match := range markdownHeading.FindAllStringSubmatch(prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
