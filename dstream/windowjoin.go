package dstream

import (
	"time"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
)

// WindowCoGroup gives, for each key and tumbling or sliding window of event time, the
// values of both streams in the order of their times. It does so when the window
// closes, with the time of its last millisecond. An outer join is a [FlatMap] of it.
func WindowCoGroup[K comparable, L, R any](left DStream[Pair[K, L]], right DStream[Pair[K, R]], w EventWindow) (DStream[WindowResult[K, Joined[[]L, []R]]], Late[K, L, R]) {
	type result = WindowResult[K, Joined[[]L, []R]]
	j := newTimedJoin("WindowCoGroup", left, right)
	if w.checkOnTimedStream(j.op); w.Gap != 0 {
		j.op.Fail("it takes windows with a Length, and no sessions")
	}
	shape, d, kind := w.shape(j.op)
	j.op.Save(w.Name, j.describe("a join in "+kind))
	s := newKeyedStream(j.op, j.clocks, func(t *turn[K, result]) keyed.Handler[sideRow] {
		// An entry fires once the watermark is past it, and a window closes at its end.
		closeAt := func(end int64) {
			t.Queue(keyed.Entry{Time: d.instant(end).UnixMilli() - 1, Tag: string(state.AppendTime(nil, end)), Value: state.Present})
		}
		return keyed.Handler[sideRow]{
			Row: func(r sideRow) error {
				if at := d.readMilli(r.at); at < shape.LastEnd(at) {
					t.Own.Set(string(append(t.AppendSequence(state.AppendTime(t.ownKey(state.PrefixIndex), at)), r.side)), r.encoded)
					closeAt(shape.FirstEnd(max(at, d.reached(t.Mark.Before))))
				}
				return nil
			},
			Due: func(e keyed.Entry) error {
				var groups Joined[[]L, []R]
				end := state.TimeAt(e.Tag)
				start, stays := end-shape.Length, false
				err := t.scanTimes(t.ownKey(state.PrefixIndex), start, end-1, func(at int64, key string, encoded []byte) (bool, error) {
					if stays = at >= start+shape.Slide; !stays {
						t.Own.Set(key, nil)
					}
					if key[len(key)-1] == leftSide {
						return true, appendDecoded(&groups.Left, j.lefts, encoded)
					}
					return true, appendDecoded(&groups.Right, j.rights, encoded)
				})
				if stays {
					closeAt(end + shape.Slide)
				}
				if err == nil && t.Task.Err == nil {
					t.emit(e.Time, result{d.instant(start), d.instant(end), t.key, groups})
				}
				return err
			},
		}
	})
	s.Reach = shape.Length + time.Hour.Milliseconds() // by which a zone's clocks may go back
	closedFor := shape.FirstEnd
	if w.LateInOpenWindows {
		closedFor = shape.LastEnd
	}
	return DStream[result]{s.out}, feedJoin(j, s, func(at int64) bool {
		at = d.readMilli(at)
		return at < shape.LastEnd(at) && closedFor(at) <= d.reached(s.Mark.Before)
	})
}

func appendDecoded[V any](to *[]V, values *codec.Value[V], encoded []byte) error {
	value, err := values.Decode(encoded)
	*to = append(*to, value)
	return err
}

// WindowJoin gives a row for each left and right value that share a key and a window
// of [WindowCoGroup].
func WindowJoin[K comparable, L, R any](left DStream[Pair[K, L]], right DStream[Pair[K, R]], w EventWindow) (DStream[WindowResult[K, Joined[L, R]]], Late[K, L, R]) {
	groups, late := WindowCoGroup(left, right, w)
	return FlatMap(groups, func(g WindowResult[K, Joined[[]L, []R]], emit func(WindowResult[K, Joined[L, R]])) error {
		for _, l := range g.Value.Left {
			for _, r := range g.Value.Right {
				emit(WindowResult[K, Joined[L, R]]{g.Start, g.End, g.Key, Joined[L, R]{l, r}})
			}
		}
		return nil
	}), late
}
