package receiver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var temporarySuffixes = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~"}

// list brings the files up to date, without opening one.
func (r *dirReader) list() error {
	paths, err := expand(r.pattern)
	if err != nil {
		return err
	}
	files, byPath, byID := r.files[:0], make(map[string]*dirFile, len(paths)), make(map[fileID]*dirFile, len(paths))
	for _, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			continue
		}
		f := r.byPath[path]
		switch {
		case f != nil && unchanged(f.info, info) && (err != nil || f.info.Mode() == info.Mode()):
		case err != nil:
			r.w.logger.Warn("a file cannot be read, and is left until it changes", "file", path, "error", err)
			f = &dirFile{path: path, done: true, failure: err}
		default:
			f = &dirFile{path: path, info: info, id: identify(path, info), seen: time.Now()}
		}
		if byPath[path] = f; f.info == nil || byID[f.id] == nil { // else it is a second link to one file
			files, byID[f.id] = append(files, f), f
		}
	}
	r.files, r.byPath, r.byID = files, byPath, byID
	return nil
}

// expand returns the paths that a directory or a glob names, in order.
func expand(pattern string) ([]string, error) {
	info, err := os.Stat(pattern)
	switch {
	case err == nil && info.IsDir():
		return matches(pattern, "*")
	case !strings.ContainsAny(pattern, "*?[") && err == nil:
		return nil, Permanent(fmt.Errorf("%s is not a directory; to follow one file, use tail: (Tail in Go)", pattern))
	case !strings.ContainsAny(pattern, "*?["):
		return nil, err
	}
	return glob(pattern)
}

func glob(pattern string) (paths []string, err error) {
	parent, last := filepath.Dir(pattern), filepath.Base(pattern)
	if _, err := filepath.Match(last, ""); err != nil {
		return nil, Permanent(fmt.Errorf("%s is not a valid glob: %w", pattern, err))
	}
	if _, err := os.Stat(parent); err == nil || !strings.ContainsAny(parent, "*?[") {
		return matches(parent, last)
	}
	folders, err := glob(parent)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			continue
		}
		found, err := matches(folder, last)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

func matches(folder, pattern string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrPermission) {
		return nil, Permanent(err)
	}
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok && wanted(pattern, entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}

// wanted is false for a hidden or temporary name that the pattern does not spell out.
func wanted(pattern, name string) bool {
	pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	for _, hidden := range []string{".", "~$"} {
		if strings.HasPrefix(name, hidden) && !strings.HasPrefix(pattern, hidden) {
			return false
		}
	}
	return !slices.ContainsFunc(temporarySuffixes, func(suffix string) bool {
		return strings.HasSuffix(name, suffix) && !strings.HasSuffix(pattern, suffix)
	})
}
