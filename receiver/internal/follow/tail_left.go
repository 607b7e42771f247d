package follow

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
)

// A file that is left under a name which is no rotation can come up again: a
// link may return to it, or its new name may match the glob. Its last cursor is
// kept for that under a hash of its FileID, so that their number is bounded.
const leftCursors = 1 << 16

// errTaken says that the follower of another name has yet to leave a file.
var errTaken = errors.New("file is being read under its old name")

func (f *follower) leftKey(id FileID) string {
	return fmt.Sprintf("%sleft:%x", partsOf(f.w.Source), HashOf(id.String())%leftCursors)
}

// noteLeft keeps the cursor of the file that is about to be left.
func (f *follower) noteLeft(ctx context.Context) error {
	if f.at.Offset == 0 || f.held != nil && isRemoved(f.heldInfo) {
		return nil
	}
	key := f.leftKey(f.file)
	stored, err := f.w.load(ctx, key)
	if err != nil {
		return err
	}
	return f.w.append(ctx, key, Records{}, stored, binary.BigEndian.AppendUint64(f.at.encode(), uint64(f.file.Born)))
}

// resumeLeft moves a cursor from the start of the held file to where that file
// was left, if it was.
func (f *follower) resumeLeft(ctx context.Context) error {
	if f.at.Offset > 0 || f.resumed == f.file || f.heldInfo.Size() == 0 || f.fromStart {
		return nil
	}
	if f.group != nil && f.group.isBeingRead(f.file) {
		return errTaken
	}
	stored, err := f.w.load(ctx, f.leftKey(f.file))
	if err != nil {
		return err
	}
	if n := len(stored) - 8; n > 0 {
		at, err := parseFileCursor(stored[:n])
		if err == nil && f.file == (FileID{at.Inode, int64(binary.BigEndian.Uint64(stored[n:]))}) && at.check(f.path, f.held) == nil {
			at.Previous, at.Modified = f.at.Previous, max(at.Modified, f.at.Modified)
			if err := f.store(ctx, nil, at); err != nil {
				return err
			}
			f.at = at
		}
	}
	f.resumed = f.file
	return nil
}
