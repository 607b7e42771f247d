package sqlgen

// comparisons follow a value of the kind T.
var comparisons = []string{
	" IS NOT NULL", " {<>|>=|<=|>|<|=|!=} {T}", " {<>|>=|<=} {T}", " {<>|>=|>} {T#}", " IS {DISTINCT|DISTINCT|NOT DISTINCT} FROM {T}",
	" {NOT |NOT |}BETWEEN {T} AND {T}", " {NOT |}IN ({T#}, {T#}, {T})", " IS {NOT |NOT |}NULL",
}

var ofAnyKind = []string{
	"coalesce({T}, {T})", "coalesce({T!}, {T}, {T#})", "CASE WHEN {bool} THEN {T} ELSE {T} END",
	"CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END", "CASE {int} WHEN 1 THEN {T} WHEN {int} THEN NULL ELSE {T} END",
}

var ofSortable = []string{"nullif({T}, {T})", "{greatest|least}({T}, {T})", "{greatest|least}({T}, {T!}, {T#})"}

// keyForms are applied to the @.
var keyForms = map[Kind][]string{
	Int:     {"(@ % 2)", "(@ + 1)", "abs(@)", "coalesce(@, 0)", "nullif(@, 1)"},
	Text:    {"lower(@)", "substring(@, 1, 1)", "coalesce(@, '')"},
	Numeric: {"round(@)", "(@ * 2)"},
	Float:   {"floor(@)", "(-@)"},
	Time: {
		"date_trunc('minute', @)", "(@ + interval '1 second')", "(@ - interval '2 seconds')", "date_bin('5 seconds', @, timestamptz '1900-01-01')",
	},
}

// templates give each kind, and guard whatever could fail.
var templates = map[Kind][]string{
	Int: {
		"({int} {+|-} {int})", "({int} {+|-} {int} * {2|3|-1})", "({int!} * {int!}::bigint)", "(- {int})", "abs({int})",
		"({int} {/|%} {2|3|-2})", "({int} {/|%} nullif({int}, 0))", "CASE WHEN {int!} <> 0 THEN {int} / nullif({1}, 0) ELSE 0 END", "mod({int}, 3)",
		"{length|char_length}({text})", "position({text} IN {text})", "CAST({num} AS {bigint|int8})", "({float})::bigint", "({bool})::int",
		"({date} - {date})", "({int})::text::bigint", "({wide} % 7)",
	},
	Text: {
		"({text} || {text})", "({text} || {int})", "{lower|upper}({text})", "substring({text}, {1|2|0|-1}, {1|2|3|0})",
		"substring({text} FROM {2|1|5})", "substring({text} FROM 2 FOR 2)", "replace({text}, {text}, {text})", "{trim|ltrim|rtrim}({text})",
		"trim({BOTH|LEADING|TRAILING} 'a ' FROM {text})", "split_part({text}, {','|'a'|' '}, {1|2|3|-1})",
		"regexp_replace({text}, '{a|[a-c]+|^.|b$}', '{|-|<\\&>}'{|, 'g'|, 'gi'})", "regexp_replace({text}, '(a)(.)', '\\2\\1')",
		"⟦regexp_extract(‖(regexp_match(⟧{text}, '{([a-c]+)|a(.)|^(\\d+)}'⟦, 1)‖))[1]⟧",
		"CAST({int} AS {text|varchar})", "({bool})::text", "({date})::text", "({time})::text", "({wide})::text", "({num})::numeric(20,3)::text",
		"to_char({time}, '{YYYY-MM-DD|HH24:MI:SS|YYYY-MM-DD HH24:MI:SS.MS|Mon DD, HH12 AM|Dy DDD US}')",
		"({json} ->> {'a'|'b'|'c'|1|-1})", "({json})::text",
	},
	Bool: {
		"({text} {NOT |}{LIKE|ILIKE} '{a%|%a%|_|%b|%\\_%|%}')", "({text} {~|~*|!~} '{a|^[ab]|c$|^$|\\d}')", "starts_with({text}, {text})",
		"({bool} IS {TRUE|NOT TRUE|FALSE|NOT FALSE|UNKNOWN})", "(NOT {bool})", "({int} {<|>=|<>} {num})", "({float} {<|>=|<>} {int})",
		"({num!} {<|>=|<>} {float})", "({date} {<|>=} {time})", "({wide} {<|>=|=} {huge})", "({json} {<>|=} {json})", "({json} IS NOT NULL)",
		"({roughnum} {>|<} 1.23457)", "({roughfloat} {>|<} 1.23457)", "({int} {NOT |}IN (1, 2, NULL))", "({text} {<>|=|>} 'a')",
		"({time} {>|<=} '2025-03-01 00:00:04')",
	},
	Numeric: {
		"({num} {+|-} {num})", "({num} {+|-|*} {int!})", "({num!} * {0.908|1.5|-2.0})", "({num} % {2|0.7})", "(- {num})", "abs({num})",
		"{round|floor|ceil}({num})", "round({num}, {1|0|-1})", "({int})::numeric", "CAST({num} AS {numeric(20,1)|decimal(20,0)})",
		"round({num} / {3|7|-4}, 2)", "({float!})::numeric(20,2)", "extract({year|month|day|hour|minute|second|dow|doy|quarter|week} FROM {time})",
		"extract({year|month|day|isodow} FROM {date})", "extract(epoch FROM {span})",
	},
	Float: {
		"({float} {+|-} {float})", "({float} {+|-} {int})", "({float} {*|/} {2|-4|0.5})", "(- {float})", "{abs|floor|ceil|round}({float})",
		"({int})::{float8|double precision}", "power({float!}, 2)",
	},
	Time: {
		"({time} {+|-} {span})", "({span} + {time})", "({time} {+|-} interval '{1 month|1 year 2 days|90 minutes}')", "({date})::timestamptz",
		"date_trunc('{second|minute|hour|day|week|month|quarter|year}', {time})", "to_timestamp({int} + 1740787200)",
		"date_bin('{5 seconds|15 minutes|1 day}', {time}, timestamptz '1900-01-01')",
		"({time} AT TIME ZONE '{UTC|America/New_York|Asia/Kolkata}')::timestamptz", "({date} + {span})::timestamptz",
		"(date_trunc('day', {time} AT TIME ZONE '{America/New_York|Asia/Kolkata}') AT TIME ZONE '{America/New_York|Europe/Paris}')",
	},
	Date:     {"({time})::date", "({date} {+|-} {1|30|365})"},
	Interval: {"({time} - {time})", "({span} {+|-} {span})", "({span} * {2|-1|3})", "(- {span})"},
	Wide:     {"({wide} / {2|3})", "({int})::bigint"},
	Huge:     {"({huge} {+|-} {wide})", "({huge!} * {huge!})", "({wide})::numeric", "extract(epoch FROM {time})", "round({huge}, {0|5|-3})"},
	JSON:     {"({json} -> {'a'|'c'|0|2})", "({json})::text::jsonb"},
	RoughNumeric: {
		"({num} / nullif({num}, 0))", "({int} / {3.0|7.00})", "ln(abs({num}) + 1.5)", "power({num!}, 2)", "({roughnum} * 2)", "abs({roughnum})",
	},
	RoughFloat: {
		"({float} / nullif({float}, 0))", "ln(abs({float}) + 0.5)", "power(abs({float}), 0.5)", "({num})::float8", "({float} * {num})",
		"({roughfloat} + 1)", "({wide})::float8",
	},
}

// aggregates have ? where DISTINCT may stand. In PostgreSQL a sum of int4 is a bigint, while
// weir has no int4.
var aggregates = map[Kind][]string{
	Int:      {"count(*)", "count(?{int})", "count(?{T})", "count(?{json})"},
	Bool:     {"{bool_and|bool_or}(?{bool})"},
	Numeric:  {"sum(?{int}⟦‖::bigint⟧)", "sum(?{num})"},
	Float:    {"sum(?{float})"},
	Interval: {"sum(?{span})"},
	Huge:     {"sum(?{wide}⟦‖::bigint⟧)", "sum(?{huge})"},
	RoughNumeric: {
		"avg(?{int})", "avg(?{num})", "avg(?{wide})", "{stddev|stddev_pop|var_samp|var_pop}(?{int})", "{stddev|stddev_samp|variance}(?{num})",
	},
	RoughFloat: {"avg(?{float})", "{stddev|stddev_pop|var_samp|var_pop}(?{float})", "sum({roughfloat!})"},
}
