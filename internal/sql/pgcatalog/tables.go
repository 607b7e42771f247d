package pgcatalog

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/weir/weir/internal/sql/vec"
)

// tables has the built-in ones by schema and name, with the columns that clients read.
var tables = sync.OnceValue(func() map[string]map[string]*table {
	system := systemTables()
	for name, columns := range emptyTables {
		system[name] = define(columns)
	}
	return map[string]map[string]*table{System: system, Information: informationTables()}
})

const owner = " int=" + userOID

func systemTables() map[string]*table {
	return map[string]*table{
		"pg_class": define(`oid int, relname text, relnamespace int, reltype int=0, reloftype int=0, relowner` + owner + `, relam int=0,
			reltablespace int=0, relpages int=0, reltuples float=-1, reltoastrelid int=0, relhasindex bool=false, relisshared bool=false,
			relpersistence text=p, relkind text, relchecks int=0, relhasrules bool=false, relhastriggers bool=false, relhassubclass bool=false,
			relrowsecurity bool=false, relforcerowsecurity bool=false, relreplident text=d, relispartition bool=false,
			relacl array, reloptions array, relpartbound text=NULL`).perRelation(classRow),
		"pg_attribute": define(`attrelid int, attname text, atttypid int, attstattarget int=-1, attlen int, attnum int, attndims int=0,
			atttypmod int, attstorage text, attcompression text=, attnotnull bool=false, atthasdef bool=false, attidentity text=,
			attgenerated text=, attisdropped bool=false, attislocal bool=true, attinhcount int=0, attcollation int=0,
			attacl array, attoptions array, attfdwoptions array`).
			perRelation(func(_ *Catalog, r *relation) row { return row{r.oid} }).perColumn(attributeRow),
		"pg_type": define(`oid int, typname text, typnamespace int=` + schemaOIDs[System] + `, typowner` + owner + `, typlen int, typtype text=b,
			typcategory text, typisdefined bool=true, typdelim text, typrelid int=0, typelem int=0, typarray int=0, typnotnull bool=false,
			typbasetype int=0, typtypmod int=-1, typndims int=0, typcollation int=0, typdefault text=NULL, typacl array`).with(typeRows),
		"pg_namespace": define(`oid int, nspname text, nspowner` + owner + `, nspacl array`).
			with(perSchema(func(_ *Catalog, name string) row { return row{schemaOIDs[name], name} })),
		"pg_database": define(`oid int=` + databaseOID + `, datname text, datdba` + owner + `, encoding int=` + utf8Encoding + `, datcollate text=C,
			datctype text=C, datistemplate bool=false, datallowconn bool=true, datconnlimit int=-1, dattablespace int=` + tablespaceOID + `,
			datacl array`).with(func(*Catalog) []row { return []row{{Database}} }),
		"pg_tablespace": define(`oid int=` + tablespaceOID + `, spcname text, spcowner` + owner + `, spcacl array, spcoptions array`).
			with(func(*Catalog) []row { return []row{{"pg_default"}} }),
		"pg_roles": define(`rolname text, rolsuper bool=false, rolinherit bool=true, rolcreaterole bool=false, rolcreatedb bool=false,
			rolcanlogin bool=true, rolreplication bool=false, rolconnlimit int=-1, rolvaliduntil time=NULL, rolbypassrls bool=false,
			rolconfig array, oid` + owner).with(func(c *Catalog) []row { return []row{{c.user()}} }),
		"pg_settings": define(`name text, setting text`).with(settingRows),
		"pg_tables": define(`schemaname text, tablename text, tableowner text, tablespace text=NULL, hasindexes bool=false,
			hasrules bool=false, hastriggers bool=false, rowsecurity bool=false`).
			perRelation(func(c *Catalog, r *relation) row { return only(r.Query == "", r.schema, r.Name, c.user()) }),
		"pg_matviews": define(`schemaname text, matviewname text, matviewowner text, tablespace text=NULL, hasindexes bool=false,
			definition text`).
			perRelation(func(c *Catalog, r *relation) row { return only(r.Query != "", r.schema, r.Name, c.user(), r.Query) }),
	}
}

// informationTables leave out the built-in ones, and unlike PostgreSQL's have materialized views, since weir has no others.
func informationTables() map[string]*table {
	const (
		names      = "table_catalog text=" + Database + ", table_schema text=" + Public + ", table_name text, "
		constraint = "constraint_catalog text, constraint_schema text, constraint_name text, " + names
	)
	return map[string]*table{
		"tables": define(names + "table_type text").perRelation(func(_ *Catalog, r *relation) row {
			return only(r.schema == Public, r.Name, choose(r.Query == "", "BASE TABLE", "MATERIALIZED VIEW"))
		}),
		"columns": define(names + `column_name text, ordinal_position int, column_default text=NULL, is_nullable text=YES, data_type text,
			character_maximum_length int=NULL, numeric_precision int, numeric_scale int, udt_name text`).
			perRelation(func(_ *Catalog, r *relation) row { return only(r.schema == Public, r.Name) }).perColumn(columnRow),
		"schemata": define("catalog_name text=" + Database + ", schema_name text, schema_owner text").
			with(perSchema(func(c *Catalog, name string) row { return row{name, c.user()} })),
		"views":             define(names + "view_definition text"),
		"table_constraints": define(constraint + "constraint_type text"),
		"key_column_usage":  define(constraint + "column_name text, ordinal_position int"),
	}
}

// emptyTables are about what weir lacks.
var emptyTables = map[string]string{
	"pg_am":                   "oid int, amname text, amtype text",
	"pg_attrdef":              "oid int, adrelid int, adnum int, adbin text",
	"pg_auth_members":         "roleid int, member int, grantor int, admin_option bool",
	"pg_available_extensions": "name text, default_version text, comment text",
	"pg_collation":            "oid int, collname text, collnamespace int",
	"pg_constraint": `oid int, conname text, connamespace int, contype text, condeferrable bool, condeferred bool, convalidated bool,
		conrelid int, contypid int, conindid int, conparentid int, confrelid int, confupdtype text, confdeltype text, conislocal bool,
		coninhcount int, connoinherit bool, conkey array, confkey array`,
	"pg_depend":      "classid int, objid int, objsubid int, refclassid int, refobjid int, refobjsubid int, deptype text",
	"pg_description": "objoid int, classoid int, objsubid int, description text",
	"pg_enum":        "oid int, enumtypid int, enumsortorder float, enumlabel text",
	"pg_extension":   "oid int, extname text, extowner int, extnamespace int, extversion text",
	"pg_index": `indexrelid int, indrelid int, indnatts int, indnkeyatts int, indisunique bool, indisprimary bool, indisclustered bool,
		indisvalid bool, indisreplident bool, indkey array, indoption array, indexprs text, indpred text`,
	"pg_indexes":  "schemaname text, tablename text, indexname text, tablespace text, indexdef text",
	"pg_inherits": "inhrelid int, inhparent int, inhseqno int, inhdetachpending bool",
	"pg_policy":   "oid int, polname text, polrelid int, polcmd text, polpermissive bool, polroles array, polqual text, polwithcheck text",
	"pg_proc":     "oid int, proname text, pronamespace int, proowner int, prokind text, prorettype int, proargtypes array",
	"pg_publication": `oid int, pubname text, pubowner int, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool,
		pubtruncate bool, pubviaroot bool`,
	"pg_publication_rel": "oid int, prpubid int, prrelid int",
	"pg_range":           "rngtypid int, rngsubtype int, rngmultitypid int",
	"pg_rewrite":         "oid int, rulename text, ev_class int, ev_enabled text",
	"pg_statistic_ext":   "oid int, stxrelid int, stxname text, stxnamespace int, stxstattarget int, stxkeys array, stxkind array",
	"pg_trigger":         "oid int, tgrelid int, tgname text, tgenabled text, tgisinternal bool",
	"pg_views":           "schemaname text, viewname text, viewowner text, definition text",
}

func only(wanted bool, values ...string) row {
	if !wanted {
		return nil
	}
	return values
}

func choose(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

func decimal[T int | int16 | int32 | int64 | uint32 | uint64](n T) string {
	return strconv.FormatInt(int64(n), 10)
}

func classRow(_ *Catalog, r *relation) row {
	return row{r.oid, r.Name, schemaOIDs[r.schema], choose(r.Query == "", "r", "m")}
}

func attributeRow(position int, c vec.Column) row {
	t := TypeOf(c.Type)
	return row{c.Name, decimal(t.OID), decimal(t.Size), decimal(position), decimal(Modifier(c.Type)), choose(t.Size < 0, "x", "p")}
}

// columnRow counts digits in bits but for a numeric, as PostgreSQL does.
func columnRow(position int, c vec.Column) row {
	precision, scale := null, null
	switch {
	case c.Type.Kind == vec.Int:
		precision, scale = "64", "0"
	case c.Type.Kind == vec.Float:
		precision = "53"
	case c.Type.Precision > 0:
		precision, scale = decimal(c.Type.Precision), decimal(c.Type.Scale)
	}
	t := TypeOf(c.Type)
	return row{c.Name, decimal(position), t.SQLName, precision, scale, t.Name}
}

func typeRows(*Catalog) (rows []row) {
	for _, t := range types {
		rows = append(rows, row{decimal(t.OID), t.Name, decimal(t.Size), t.category, ","})
	}
	return rows
}

func perSchema(of func(*Catalog, string) row) func(*Catalog) []row {
	return func(c *Catalog) []row { return []row{of(c, System), of(c, Public), of(c, Information)} }
}

func settingRows(c *Catalog) (rows []row) {
	for _, name := range slices.Sorted(maps.Keys(c.settings())) {
		rows = append(rows, row{name, c.settings()[name]})
	}
	return rows
}
