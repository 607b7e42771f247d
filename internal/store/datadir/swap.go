package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// A repair builds a database in FreshDir, which counts for nothing until SwapFile
// is written. From then on each step can be done again, and Open does so.
const (
	FreshDir = "db.new"
	SwapFile = "REPAIR"
	KeptDir  = "lost+found"
	// keptTime names a repair's folder in KeptDir.
	keptTime = "20060102T150405.000Z"
)

// A Swap is the content of SwapFile, in the form of the marker.
type Swap struct {
	Kept   []string `json:"kept"` // the path of the folder for what is removed
	Marker Marker   `json:"marker"`
	Logs   bool     `json:"logs"` // whether the write-ahead logs go too
}

// BeginSwap is the point from which a repair counts.
func (d *Dir) BeginSwap(s Swap) error {
	s.Kept = []string{KeptDir, time.Now().UTC().Format(keptTime)}
	err := disk.MkdirAll(d.Files, d.Join(s.Kept...), 0o700)
	if errors.Is(err, fs.ErrPermission) { // at the top of a file system, that name is root's
		s.Kept[0] += ".weir"
		err = disk.MkdirAll(d.Files, d.Join(s.Kept...), 0o700)
	}
	if err != nil {
		return err
	}
	if old, err := disk.ReadFile(d.Files, d.Join(MarkerFile)); err == nil {
		if err := disk.WriteFile(d.Files, d.Join(append(s.Kept, MarkerFile)...), old); err != nil {
			return err
		}
	}
	if err := disk.SyncDir(d.Files, d.Path); err != nil {
		return err
	}
	return disk.WriteChecked(d.Files, d.Join(SwapFile), s)
}

// FinishSwap does nothing unless a repair has begun to replace files.
func (d *Dir) FinishSwap() (kept string, err error) {
	if d.Lacks(d.Join(SwapFile)) {
		return "", nil
	}
	if d.Unwritable != nil {
		return "", fmt.Errorf("a repair was cut short, and cannot be finished: %w", d.Unwritable)
	}
	data, err := disk.ReadFile(d.Files, d.Join(SwapFile))
	if err != nil {
		return "", err
	}
	var s Swap
	if disk.DecodeChecked(data, &s) != nil {
		return "", fault.New(fault.ErrCorrupt, "%s, the note of an unfinished repair, is damaged; use `streamctl restore` with a backup", d.Join(SwapFile))
	}
	kept = d.Join(s.Kept...)
	if !d.Lacks(d.Join(FreshDir)) {
		if err := d.setAside(DB, kept); err != nil {
			return "", err
		}
		if err := d.Files.Rename(d.Join(FreshDir), d.Join(DB)); err != nil {
			return "", err
		}
		if err := disk.SyncDir(d.Files, d.Path); err != nil {
			return "", err
		}
	}
	if s.Logs {
		if err := d.setAside(WAL, kept); err != nil {
			return "", err
		}
	}
	d.Marker = s.Marker
	if err := d.WriteMarker(); err != nil {
		return "", err
	}
	if err := d.Files.Remove(d.Join(SwapFile)); err != nil {
		return kept, err
	}
	return kept, disk.SyncDir(d.Files, d.Path)
}

func (d *Dir) setAside(name, kept string) error {
	if d.Lacks(d.Join(name)) {
		return nil
	}
	to := d.Files.PathJoin(kept, name)
	for !d.Lacks(to) && len(to) < len(kept)+64 { // a power cut may leave it in both places
		to += "+"
	}
	if err := d.Files.Rename(d.Join(name), to); err != nil {
		return err
	}
	// The old name must not go for good before the new one is there for good.
	if err := disk.SyncDir(d.Files, kept); err != nil {
		return err
	}
	return disk.SyncDir(d.Files, d.Path)
}

// RemoveLeftovers deletes what repairs have set aside or left unfinished, and returns
// those paths. It leaves what a check of the file system has put in KeptDir.
func (d *Dir) RemoveLeftovers() (removed []string, _ error) {
	paths := []string{d.Join(FreshDir)}
	for _, dir := range []string{KeptDir, KeptDir + ".weir"} {
		names, err := d.Files.List(d.Join(dir))
		if err != nil && !fault.IsAny(err, fs.ErrNotExist, fs.ErrPermission) {
			return nil, err
		}
		for _, name := range names {
			if _, err := time.Parse(keptTime, name); err == nil {
				paths = append(paths, d.Join(dir, name))
			}
		}
	}
	paths = slices.DeleteFunc(paths, d.Lacks)
	for _, path := range paths {
		if err := errors.Join(d.Files.RemoveAll(path), disk.SyncDir(d.Files, d.Files.PathDir(path))); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
