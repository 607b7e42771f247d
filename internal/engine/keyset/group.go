package keyset

import "unsafe"

// GroupSize is the most keys in a Group.
const GroupSize = 128

// A Group gathers keys to add together. In a table that outgrows the cache, one
// lookup at a time waits for each miss in turn, while those of a group overlap.
type Group struct {
	n     int
	keys  [GroupSize]pendingKey
	ids   [GroupSize]int32
	long  []byte // the keys that their fingerprints do not hold
	touch uint32 // keeps the loads that fetch slots
}

type pendingKey struct {
	head       uint64
	tail       uint32
	hash       uint32
	start, end int // in long
}

// Put adds a copy of key to the group, which must not be full, and reports
// whether it now is.
func (g *Group) Put(key string) (full bool) {
	k := &g.keys[uint(g.n)%GroupSize]
	g.n++
	if len(key) > 0 && len(key) <= maxPacked {
		k.head, k.tail = packedHead(key), packedTail(key)
	} else {
		k.head, k.tail = fingerprint(key)
		k.start, g.long = len(g.long), append(g.long, key...)
		k.end = len(g.long)
	}
	return g.n == GroupSize
}

// AddGroup is Add for each key of g in turn, and empties g. The ids are valid
// until it is filled again.
func (s *Set) AddGroup(g *Group) (ids []int32) {
	if len(s.slots) == 0 {
		s.grow()
	}
	keys, ids, slots, touch := g.keys[:g.n], g.ids[:g.n], s.slots, uint32(0)
	for i := range keys {
		keys[i].hash = uint32(hash(keys[i].head, keys[i].tail))
		touch |= slots[uint(keys[i].hash)&uint(len(slots)-1)].tail
	}
	if len(g.long) > 0 && s.Len() > cachedKeys {
		touch |= s.fetchLongKeys(keys)
	}
	for i := range keys {
		k := &keys[i]
		for place := uint(k.hash); ; place++ {
			at := &slots[place&uint(len(slots)-1)]
			if at.head == k.head && at.tail == k.tail && (k.tail != tailLong || s.Key(int(at.id)) == g.longKey(k)) {
				ids[i] = at.id
				break
			}
			if at.tail == 0 {
				at.head, at.tail = k.head, k.tail
				ids[i] = int32(s.insertPending(at, g, k))
				slots = s.slots
				break
			}
		}
	}
	g.n, g.long, g.touch = 0, g.long[:0], touch
	return ids
}

// cachedKeys is about how many long keys a cache holds.
const cachedKeys = 8 << 10

// fetchLongKeys loads the stored keys that these are likely to be compared with.
func (s *Set) fetchLongKeys(keys []pendingKey) (touch uint32) {
	var (
		places [GroupSize]int
		n      int
	)
	mask := uint(len(s.slots) - 1)
	for i := range keys {
		for place := uint(keys[i].hash); keys[i].tail == tailLong && s.slots[place&mask].tail != 0; place++ {
			if at := &s.slots[place&mask]; at.head == keys[i].head && at.tail == tailLong {
				places[n], n = int(at.id), n+1
				break
			}
		}
	}
	for i, id := range places[:n] {
		places[i] = s.ends[id]
	}
	for _, end := range places[:n] {
		touch |= uint32(s.arena[end-1] | s.arena[end-maxPacked-1])
	}
	return touch
}

func (g *Group) longKey(k *pendingKey) string {
	return unsafe.String(&g.long[k.start], k.end-k.start)
}

func (s *Set) insertPending(at *slot, g *Group, k *pendingKey) int {
	if k.tail == tailLong {
		return s.insert(at, g.longKey(k))
	}
	key, n := unpack(k.head, k.tail)
	return s.insert(at, unsafe.String(&key[0], n))
}
