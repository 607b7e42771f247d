package pgcatalog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// A reference is a type such as regclass, whose values are OIDs that are read and shown as names.
type reference struct {
	noun    string
	missing sqlstate.Code
	// oidOf and nameOf give "" where there is none.
	oidOf, nameOf func(c *Catalog, of string) (string, error)
}

var references = map[string]reference{
	"regclass":     {"table", sqlstate.UndefinedTable, classOID, className},
	"regtype":      {"type", sqlstate.UndefinedObject, typeOID, func(_ *Catalog, oid string) (string, error) { return typeName(oid), nil }},
	"regnamespace": {"schema", sqlstate.UndefinedObject, schemaOID, schemaName},
}

// IsReference reports whether a type is one such as regclass. Call then knows regclassin and to_regclass,
// which give the OID of a name, and regclassout, which gives the name of an OID.
func IsReference(typeName string) bool { return references[typeName].noun != "" }

func addReferences(all map[string]function) {
	for name, r := range references {
		all[name+"in"] = function{[]param{text}, vec.Int, r.read}
		all["to_"+name] = function{[]param{text}, vec.Int, func(c *Catalog, args []string) (string, error) {
			oid, err := r.oidOf(c, args[0])
			return cmp.Or(oid, null), err
		}}
		all[name+"out"] = function{[]param{number}, vec.Text, func(c *Catalog, args []string) (string, error) {
			name, err := r.nameOf(c, args[0])
			return cmp.Or(name, choose(args[0] == "0", "-", args[0])), err
		}}
	}
}

func (r reference) read(c *Catalog, args []string) (string, error) {
	if oid, err := strconv.ParseUint(args[0], 10, 32); err == nil {
		return decimal(oid), nil
	}
	oid, err := r.oidOf(c, args[0])
	if oid == "" && err == nil {
		return null, undefined(r.missing, r.noun, args[0])
	}
	return oid, err
}

func classOID(c *Catalog, name string) (string, error) {
	path, err := c.source.Split(name)
	if err != nil {
		return "", err
	}
	l, err := c.relations()
	if err != nil || l.find(path...) == nil {
		return "", err
	}
	return l.find(path...).oid, nil
}

func className(c *Catalog, oid string) (string, error) {
	l, err := c.relations()
	if err != nil || l.byOID[oid] == nil {
		return "", err
	}
	r := l.byOID[oid]
	return choose(l.isVisible(r), "", r.schema+".") + c.source.Quote(r.Name), nil
}

var typeAliases = map[string]string{"int": "int4", "float": "float8", "decimal": "numeric", "char": "bpchar"}

func typeOID(_ *Catalog, name string) (string, error) {
	name, _, _ = strings.Cut(strings.ToLower(name), "(")
	name = strings.Trim(strings.TrimPrefix(name, System+"."), `" `)
	t, found := findType(func(t Type) bool { return t.Name == cmp.Or(typeAliases[name], name) || t.SQLName == name })
	return choose(found, decimal(t.OID), ""), nil
}

func schemaOID(c *Catalog, name string) (string, error) {
	path, err := c.source.Split(name)
	return schemaOIDs[strings.Join(path, ".")], err
}

func schemaName(_ *Catalog, oid string) (string, error) {
	for name, own := range schemaOIDs {
		if own == oid {
			return name, nil
		}
	}
	return "", nil
}
