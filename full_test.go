package weir_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/server"
)

const smallDiskBytes = 48 << 20

// A smallDisk is a file system in memory that fills up.
type smallDisk struct {
	vfs.FS
	mu    sync.Mutex
	sizes map[string]*int64
	// choked leaves it no space, whatever is removed.
	choked atomic.Bool
}

func (d *smallDisk) free() int64 {
	if d.choked.Load() {
		return 0
	}
	free := int64(smallDiskBytes)
	for _, size := range d.sizes {
		free -= *size
	}
	return free
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return vfs.DiskUsage{TotalBytes: smallDiskBytes, AvailBytes: uint64(d.free())}, nil
}

// move accounts for a rename, or with to as "" for a removal.
func (d *smallDisk) move(from, to string) (size *int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if size = d.sizes[from]; size == nil {
		size = new(int64)
	}
	if delete(d.sizes, from); to != "" {
		d.sizes[to] = size
	}
	return size
}

func (d *smallDisk) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, c)
	return &smallFile{File: file, disk: d, size: d.move("", name)}, err
}

func (d *smallDisk) ReuseForWrite(from, to string, c vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.ReuseForWrite(from, to, c)
	return &smallFile{File: file, disk: d, size: d.move(from, to)}, err
}

func (d *smallDisk) Rename(from, to string) error {
	d.move(from, to)
	return d.FS.Rename(from, to)
}

func (d *smallDisk) Remove(name string) error {
	d.move(name, "")
	return d.FS.Remove(name)
}

type smallFile struct {
	vfs.File
	disk    *smallDisk
	size    *int64
	written int64
}

// grow returns the size that the file could get on its way to wanted.
func (f *smallFile) grow(wanted int64) (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if *f.size = max(*f.size, min(wanted, *f.size+f.disk.free())); *f.size < wanted {
		return *f.size, &fs.PathError{Op: "write", Err: syscall.ENOSPC}
	}
	return wanted, nil
}

func (f *smallFile) Preallocate(offset, length int64) error {
	_, err := f.grow(offset + length)
	return err
}

func (f *smallFile) Write(p []byte) (int, error) {
	end, full := f.grow(f.written + int64(len(p)))
	n, err := f.File.Write(p[:end-f.written])
	f.written += int64(n)
	return n, errors.Join(err, full)
}

func TestFullSimulatedDisk(t *testing.T) {
	testFullDisk(t, func(t *testing.T) string {
		mount := disk.NewMount(&smallDisk{FS: vfs.NewMem(), sizes: map[string]*int64{}})
		t.Cleanup(mount.Unmount)
		return mount.Root
	})
}

func TestGETEndsOnAFullDisk(t *testing.T) {
	small := &smallDisk{FS: vfs.NewMem(), sizes: map[string]*int64{}}
	mount := disk.NewMount(small)
	t.Cleanup(mount.Unmount)
	f := &filling{T: t, root: mount.Root}
	f.store = open(t, filepath.Join(f.root, "store"), weir.Options{NoSocket: true, BlockInterval: neverCut})
	check(t, f.append())
	f.wantAllAcked()
	for range 15 { // which stay in an open block
		check(t, f.append())
	}
	small.choked.Store(true)
	defer small.choked.Store(false)
	_, err := f.read()
	wantErr(t, err, weir.ErrNoSpace)

	web := httptest.NewServer(server.New(f.store, server.Options{Read: true}))
	defer web.Close()
	answer, err := (&http.Client{Timeout: 30 * time.Second}).Get(web.URL + "/v1/streams/s")
	check(t, err)
	defer answer.Body.Close()
	if body, _ := io.ReadAll(answer.Body); !bytes.HasPrefix(body, []byte(`{"offset":0,`)) || !bytes.HasSuffix(body, []byte(`"status":507}`+"\n")) {
		t.Errorf("the answer ends with %q", body[max(len(body)-200, 0):])
	}
}

// A filling appends numbered records to a store on a small disk.
type filling struct {
	*testing.T
	root   string
	store  *weir.Store
	acked  uint64
	filler vfs.File
}

func (f *filling) open() {
	f.Helper()
	f.store = open(f.T, filepath.Join(f.root, "store"), weir.Options{NoSocket: true, BlockInterval: 10 * time.Millisecond})
}

// append repeats the last record if that was not acknowledged.
func (f *filling) append() error {
	record := make([]byte, 50_000)
	_, _ = rand.NewChaCha8([32]byte{byte(f.acked)}).Read(record)
	binary.BigEndian.PutUint64(record, f.acked)
	ack, _ := f.store.AppendAsync(f.Context(), weir.Entry{Stream: "s", Records: [][]byte{record}, Producer: "p", Sequence: f.acked + 1})
	_, err := ack.Wait(f.Context())
	if err == nil {
		f.acked++
		err = f.store.Append(f.Context(), "beside", record[:5000])
	}
	return err
}

func (f *filling) appendMany() {
	f.Helper()
	for range 100 {
		check(f.T, f.append())
	}
}

func (f *filling) appendUntilRefused(between func()) {
	f.Helper()
	for range 2 * smallDiskBytes / 50_000 {
		between()
		if err := f.append(); err != nil {
			wantErr(f.T, err, weir.ErrNoSpace, "full")
			return
		}
	}
	f.Fatal("the disk never filled up")
}

// takeAllSpace does as another program would.
func (f *filling) takeAllSpace() {
	var err error
	if f.filler == nil {
		f.filler, err = disk.At(f.root).Create(filepath.Join(f.root, "filler"), vfs.WriteCategoryUnspecified)
	}
	for zeros := make([]byte, 64<<10); err == nil; {
		_, err = f.filler.Write(zeros)
	}
	wantErr(f.T, err, syscall.ENOSPC)
}

func (f *filling) giveSpaceBack() {
	check(f.T, errors.Join(f.filler.Close(), disk.At(f.root).Remove(filepath.Join(f.root, "filler"))))
	f.filler = nil
}

// read returns the offset after the last record, and checks each.
func (f *filling) read() (end uint64, err error) {
	for record, err := range f.store.Read(f.Context(), "s", weir.ReadOptions{}) {
		if err != nil {
			return end, err
		}
		if number := binary.BigEndian.Uint64(record.Data); number != record.Offset {
			f.Fatalf("record %d is at offset %d", number, record.Offset)
		}
		end = record.Offset + 1
	}
	return end, nil
}

func (f *filling) wantAllAcked() {
	f.Helper()
	if end, err := f.read(); err != nil || end != f.acked {
		f.Fatalf("read up to %d of %d acknowledged records: %v", end, f.acked, err)
	}
}

func (f *filling) trimAll() {
	f.Helper()
	if records, err := f.store.Trim(f.Context(), "s", time.Now().Add(time.Hour)); err != nil || records == 0 {
		f.Fatalf("trimmed %d records: %v", records, err)
	}
}

func (f *filling) awaitResumption() {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); f.append() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("appends do not resume:", f.append())
		}
	}
}

func testFullDisk(t *testing.T, newDisk func(*testing.T) (root string)) {
	run := func(name string, test func(*filling)) {
		t.Run(name, func(t *testing.T) {
			f := &filling{T: t, root: newDisk(t)}
			f.open()
			f.appendMany()
			test(f)
			f.appendMany()
			f.wantAllAcked()
			check(t, f.store.Close())
			f.open()
			f.wantAllAcked()
		})
	}
	run("filled by the store", func(f *filling) {
		f.appendUntilRefused(func() {})
		f.wantAllAcked()
		f.trimAll()
	})
	run("filled while the store is closed", func(f *filling) {
		check(f.T, f.store.Close())
		f.takeAllSpace()
		f.open()
		f.wantAllAcked()
		wantErr(f.T, f.append(), weir.ErrNoSpace)
		f.trimAll()
		f.giveSpaceBack()
	})
	run("filled again and again", func(f *filling) {
		f.appendUntilRefused(f.takeAllSpace)
		f.takeAllSpace()
		if end, err := f.read(); end < 100 || err != nil && !errors.Is(err, weir.ErrNoSpace) {
			f.Fatalf("read up to %d: %v", end, err)
		}
		// There is no room left to free any, but the trim must not hang.
		_, err := f.store.Trim(f.Context(), "beside", time.Now())
		wantErr(f.T, err, weir.ErrNoSpace)
		wantErr(f.T, f.append(), weir.ErrNoSpace)
		f.giveSpaceBack()
		f.awaitResumption()
	})
}
