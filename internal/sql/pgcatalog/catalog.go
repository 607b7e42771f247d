package pgcatalog

import (
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// A Relation is a stream, a table or a view.
type Relation struct {
	Name string
	// Query is the SELECT of a view, and "" for any other.
	Query string
	// Bytes is what the records of a stream take on disk.
	Bytes uint64
}

// A Source has what a Catalog describes.
type Source struct {
	// Relations is called at most once, and gives them in order.
	Relations func() ([]Relation, error)
	// Columns may read records, so it is called only for the relations that a statement needs.
	Columns func(relation string) ([]vec.Column, error)
	// Settings are by their names in lower case.
	Settings func() map[string]string
	// Quote spells a name for a statement, and Split reads one with its schema.
	Quote func(name string) string
	Split func(qualified string) ([]string, error)
}

// A Catalog describes a store to one statement.
type Catalog struct {
	source    Source
	settings  func() map[string]string
	relations func() (*listing, error)
}

// New returns a Catalog, which asks nothing of its source until a statement needs it.
func New(source Source) *Catalog {
	if source.Settings == nil {
		source.Settings = Settings
	}
	c := &Catalog{source: source, settings: sync.OnceValue(source.Settings)}
	c.relations = sync.OnceValues(c.list)
	return c
}

// The schemas of the built-in tables.
const (
	System      = "pg_catalog"
	Information = "information_schema"
)

// The OIDs of what there is only one of. Those that PostgreSQL fixes are the same.
const (
	userOID       = "10"
	databaseOID   = "1"
	tablespaceOID = "1663"
	// A relation's is from firstOID to the end of a signed int4, in which some drivers keep it.
	firstOID = 16384
)

var schemaOIDs = map[string]string{System: "11", Public: "2200", Information: "13000"}

// A relation is one of the store's, or a built-in table.
type relation struct {
	Relation
	schema, oid string
}

type listing struct {
	all    []*relation
	byOID  map[string]*relation
	byName map[qualified]*relation
}

type qualified struct{ schema, name string }

func (c *Catalog) list() (*listing, error) {
	stored, err := c.source.Relations()
	if err != nil {
		return nil, err
	}
	l := &listing{byOID: map[string]*relation{}, byName: map[qualified]*relation{}}
	for _, schema := range []string{System, Information} {
		for _, name := range slices.Sorted(maps.Keys(tables()[schema])) {
			l.add(schema, Relation{Name: name})
		}
	}
	for _, r := range stored {
		l.add(Public, r)
	}
	return l, nil
}

// add takes the OID from the name, so that it holds from one statement to the next while others come and go.
func (l *listing) add(schema string, stored Relation) {
	r := &relation{Relation: stored, schema: schema}
	for hash := crc32.ChecksumIEEE([]byte(schema + "." + r.Name)); r.oid == "" || l.byOID[r.oid] != nil; hash++ {
		r.oid = strconv.Itoa(int(firstOID + hash%(math.MaxInt32-firstOID)))
	}
	l.all = append(l.all, r)
	l.byOID[r.oid], l.byName[qualified{schema, r.Name}] = r, r
}

// find returns what a path means in a statement, or nil. A stream comes before a built-in table of the same name.
func (l *listing) find(path ...string) *relation {
	switch {
	case len(path) == 3 && path[0] == Database:
		return l.find(path[1:]...)
	case len(path) == 2:
		return l.byName[qualified{path[0], path[1]}]
	case len(path) != 1:
		return nil
	}
	if r := l.find(Public, path[0]); r != nil {
		return r
	}
	return l.find(System, path[0])
}

func (l *listing) isVisible(r *relation) bool { return l.find(r.Name) == r }

func (c *Catalog) columnsOf(r *relation) ([]vec.Column, error) {
	if r.schema == Public {
		return c.source.Columns(r.Name)
	}
	return tables()[r.schema][r.Name].columns, nil
}

func undefined(code sqlstate.Code, what, name string) error {
	return fault.Mark(code, fault.New(fault.ErrInvalid, "%s %.140q does not exist", what, name))
}
