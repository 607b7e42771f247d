package pgcatalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

const utf8Encoding = "6"

var (
	text   = param{kind: vec.Text}
	number = param{kind: vec.Int}
	class  = param{kind: vec.Int, byName: true}
	flag   = param{kind: vec.Bool, fallback: "false"}
)

// functions are those that only a statement which runs once can call.
var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{
		"version": plain(vec.Text, func(c *Catalog, _ []string) string { return "PostgreSQL " + c.settings()["server_version"] + " (weir)" }),

		"current_setting":        {[]param{text, flag}, vec.Text, currentSetting},
		"current_database":       always(vec.Text, Database),
		"current_schema":         always(vec.Text, Public),
		"current_user":           plain(vec.Text, func(c *Catalog, _ []string) string { return c.user() }),
		"pg_client_encoding":     always(vec.Text, "UTF8"),
		"pg_is_in_recovery":      always(vec.Bool, "false"),
		"pg_advisory_unlock_all": always(vec.Text, ""), // a pool calls it to reset a connection

		"quote_ident":         plain(vec.Text, func(c *Catalog, a []string) string { return c.source.Quote(a[0]) }, text),
		"pg_size_pretty":      plain(vec.Text, prettySize, param{kind: vec.Numeric}),
		"pg_encoding_to_char": plain(vec.Text, func(_ *Catalog, a []string) string { return choose(a[0] == utf8Encoding, "UTF8", "") }, number),
		"pg_get_userbyid":     plain(vec.Text, userName, number),
		"format_type":         plain(vec.Text, formatType, number, param{kind: vec.Int, fallback: "-1"}),
		"pg_type_is_visible":  plain(vec.Bool, func(_ *Catalog, a []string) string { return choose(typeName(a[0]) != "", "true", null) }, number),

		"pg_table_is_visible":        ofRelation(vec.Bool, func(l *listing, r *relation) string { return strconv.FormatBool(l.isVisible(r)) }),
		"pg_relation_is_publishable": ofRelation(vec.Bool, func(*listing, *relation) string { return "false" }),
		"pg_indexes_size":            ofRelation(vec.Int, func(*listing, *relation) string { return "0" }),
		"pg_get_viewdef":             ofRelation(vec.Text, viewDefinition, flag),
		"pg_database_size":           {[]param{text}, vec.Int, databaseSize},

		// There is nothing for these to describe.
		"obj_description":                 always(vec.Text, null, number, param{kind: vec.Text, fallback: "pg_class"}),
		"shobj_description":               always(vec.Text, null, number, text),
		"col_description":                 always(vec.Text, null, number, number),
		"pg_get_expr":                     always(vec.Text, null, text, number, flag),
		"pg_get_constraintdef":            always(vec.Text, null, number, flag),
		"pg_get_ruledef":                  always(vec.Text, null, number, flag),
		"pg_get_triggerdef":               always(vec.Text, null, number, flag),
		"pg_get_indexdef":                 always(vec.Text, null, number, param{kind: vec.Int, fallback: "0"}, flag),
		"pg_get_statisticsobjdef_columns": always(vec.Text, null, number),
		"pg_get_function_result":          always(vec.Text, null, number),
		"pg_get_function_arguments":       always(vec.Text, null, number),
		"pg_function_is_visible":          always(vec.Bool, null, number),

		"has_database_privilege": plain(vec.Bool, hasPrivilege, text, text),
		"has_schema_privilege":   plain(vec.Bool, hasPrivilege, text, text),
		"has_table_privilege":    plain(vec.Bool, hasPrivilege, class, text),
		"pg_has_role":            plain(vec.Bool, func(c *Catalog, a []string) string { return strconv.FormatBool(a[0] == c.user()) }, text, text),
	}
	for _, name := range []string{"pg_table_size", "pg_relation_size", "pg_total_relation_size"} {
		all[name] = ofRelation(vec.Int, func(_ *listing, r *relation) string { return choose(r.Query == "", decimal(r.Bytes), null) })
	}
	addReferences(all)
	return all
})

func plain(result vec.Kind, call func(*Catalog, []string) string, params ...param) function {
	return function{params, result, func(c *Catalog, args []string) (string, error) { return call(c, args), nil }}
}

func always(result vec.Kind, value string, params ...param) function {
	return plain(result, func(*Catalog, []string) string { return value }, params...)
}

// ofRelation gives NULL for an OID that no relation has.
func ofRelation(result vec.Kind, call func(*listing, *relation) string, more ...param) function {
	return function{append([]param{class}, more...), result, func(c *Catalog, args []string) (string, error) {
		l, err := c.relations()
		if err != nil || l.byOID[args[0]] == nil {
			return null, err
		}
		return call(l, l.byOID[args[0]]), nil
	}}
}

func (c *Catalog) user() string { return c.settings()[UserSetting] }

func viewDefinition(_ *listing, r *relation) string { return choose(r.Query != "", r.Query+";", null) }

func userName(c *Catalog, args []string) string {
	return choose(args[0] == userOID, c.user(), "unknown (OID="+args[0]+")")
}

func currentSetting(c *Catalog, args []string) (string, error) {
	value, known := c.settings()[strings.ToLower(args[0])]
	if mayLack, _ := strconv.ParseBool(args[1]); !known && !mayLack {
		return null, undefined(sqlstate.UndefinedObject, "the setting", args[0])
	}
	return choose(known, value, null), nil
}

// hasPrivilege reports whether the session has any in a list.
func hasPrivilege(c *Catalog, args []string) string {
	granted := []string{"select", "usage", "connect"}
	if c.settings()["transaction_read_only"] != "on" {
		granted = append(granted, "insert", "create")
	}
	isGranted := func(name string) bool { return slices.Contains(granted, strings.ToLower(strings.TrimSpace(name))) }
	return strconv.FormatBool(slices.ContainsFunc(strings.Split(args[1], ","), isGranted))
}

func databaseSize(c *Catalog, args []string) (string, error) {
	if args[0] != Database {
		return null, undefined(sqlstate.UndefinedObject, "database", args[0])
	}
	l, err := c.relations()
	if err != nil {
		return null, err
	}
	var bytes uint64
	for _, r := range l.all {
		bytes += r.Bytes
	}
	return decimal(bytes), nil
}

// prettySize moves to the next unit at 10,240 of one, and rounds halves away from zero.
func prettySize(_ *Catalog, args []string) string {
	digits, negative := strings.CutPrefix(args[0], "-")
	size, _ := strconv.ParseFloat(digits, 64)
	if size < 10<<10 {
		return args[0] + " bytes"
	}
	units := []string{"kB", "MB", "GB", "TB", "PB"}
	for size /= 1 << 10; size+0.5 >= 10<<10 && len(units) > 1; size /= 1 << 10 {
		units = units[1:]
	}
	return fmt.Sprintf("%s%.0f %s", choose(negative, "-", ""), math.Round(size), units[0])
}

// typeName returns "" for an OID that no type has.
func typeName(oid string) string {
	t, _ := findType(func(t Type) bool { return decimal(t.OID) == oid })
	return t.SQLName
}

func formatType(_ *Catalog, args []string) string {
	name := cmp.Or(typeName(args[0]), choose(args[0] == "0", "-", "???"))
	modifier, _ := strconv.Atoi(args[1])
	switch modifier -= modifierBase; {
	case modifier >= 0 && name == "numeric":
		return fmt.Sprintf("numeric(%d,%d)", modifier>>16, modifier&0xffff)
	case modifier >= 0 && strings.HasPrefix(name, "character"):
		return fmt.Sprintf("%s(%d)", name, modifier)
	}
	return name
}
