package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sql/vec"
)

func TestOnlyRowsThatReachABranchCanFail(t *testing.T) {
	b := &vec.Batch{Len: 4, Columns: []*vec.Vector{{Type: vec.Of(vec.Int), Ints: []int64{0, 2, 0, 6}, Nulls: []bool{false, false, true, false}}}}
	for _, c := range [][2]string{
		{`(and (<> $i0 0) (> (/ 6 $i0) 1))`, "false true NULL false"},
		{`(or (= $i0 0) (> (/ 6 $i0) 1))`, "true true NULL false"},
		{`(case (= $i0 0) -1 (= (/ 6 $i0) 1) null (/ 6 $i0))`, "-1 3 NULL NULL"},
		{`(case (> $i0 9) (/ 1 0) 1)`, "1 1 1 1"},
		{`(coalesce $i0 5 (/ 1 0))`, "0 2 5 6"},
		{`(/ 6 (nullif $i0 0))`, "NULL 3 NULL 1"},
		{`(in $i0 0 (/ 4 $i0))`, "true true NULL false"},
	} {
		if got := outcome(mustCompile(t, mustParse(t, c[0])).Run(b)); got != c[1] {
			t.Errorf("%s = %s, want %s", c[0], got, c[1])
		}
	}
}

var samples = map[vec.Kind][]string{
	vec.Bool: {"true", "false"}, vec.Int: {"0", "1", "-2", "9223372036854775807"}, vec.Numeric: {"0", "2.5", "-1e30"},
	vec.Float: {"0", "-1.5", "NaN"}, vec.Text: {"", "a", "é%", "day", "UTC", "YYYY", "99", "2024"},
	vec.Timestamp: {"2024-02-29 01:02:03", "0001-01-01"}, vec.Date: {"2024-02-29"}, vec.Interval: {"0", "1 mon", "90 min"},
	vec.JSON: {"1", `{"a": "b"}`, "[true]"},
}

// TestBatchesAgreeWithConstants runs every overload on batches of changing sizes, with stale values under the NULLs.
func TestBatchesAgreeWithConstants(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		for _, o := range functions[name] {
			if o.build == nil {
				continue
			}
			var columns []*Expr
			for place, k := range o.paramsFor(3) {
				columns = append(columns, Column(place, vec.Of(k)))
			}
			e := apply(name, vec.Of(o.result), columns...)
			p := mustCompile(t, e)
			for _, size := range []int{20, 3, 30} {
				checkBatch(t, random, e, p, size)
			}
		}
	}
}

func checkBatch(t *testing.T, random *rand.Rand, e *Expr, p *Program, size int) {
	var stale, rows [][]*Expr
	var want []string
	for range size {
		var values, row []*Expr
		for _, column := range e.Args {
			list := samples[column.Type.Kind]
			value := Const(list[random.IntN(len(list))], column.Type)
			values = append(values, value)
			if random.IntN(5) == 0 {
				value = Null(column.Type)
			}
			row = append(row, value)
		}
		if v, err := Eval(apply(e.Op, e.Type, row...)); err == nil {
			stale, rows, want = append(stale, values), append(rows, row), append(want, show(v, 0))
		}
	}
	if len(rows) == 0 {
		return
	}
	b, err := batchOf(stale...)
	if err != nil {
		t.Fatal(err)
	}
	for i, row := range rows {
		for c, value := range row {
			if value.isNull() {
				b.Columns[c].SetNull(i)
			}
		}
	}
	if got := outcome(p.Run(b)); got != strings.Join(want, " ") {
		t.Errorf("%s: got %s, want %s", signature(e.Op, e.Args), got, want)
	}
}

func TestRegexpShortcutsChangeNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(words string, most int) (s string) {
		list := strings.Fields(words)
		for range random.IntN(most + 1) {
			s += list[random.IntN(len(list))]
		}
		return s
	}
	for range 3000 {
		pattern := pick(`a ab é [ab] [aé] [^a] [^a]+ [^b]* ([ab]+) (\d*) (a) \d{1,2} .* . ^ $ \y (b|é)`, 4)
		m, err := newMatcher(pattern, "")
		if err != nil {
			t.Fatal(err)
		}
		for range 10 {
			s := pick("a b ab é 1 - \xff", 12)
			if got, want := m.find(&Program{}, s, 0), m.re.FindStringSubmatchIndex(s); !slices.Equal(got, want) {
				t.Fatalf("%q in %q: got %v, want %v", pattern, s, got, want)
			}
		}
	}
}

func TestUnifyAndAssign(t *testing.T) {
	for want, sources := range map[vec.Type][]string{
		numericType(2, true):  {"1", "2.50", "null", "'1.5'", "(:n5,1 $n0)"},
		vec.Of(vec.Numeric):   {"1.5", "$n0"},
		vec.Of(vec.Float):     {"1", "$f0", "1.5"},
		vec.Of(vec.Timestamp): {"$d0", "$t0"},
		vec.Of(vec.Text):      {"null", "'a'"},
	} {
		var es []*Expr
		for _, source := range sources {
			es = append(es, mustParse(t, source))
		}
		es, err := Unify(es...)
		if err != nil || slices.ContainsFunc(es, func(e *Expr) bool { return e.Type != want }) {
			t.Errorf("%v do not all become %+v: %v", sources, want, err)
		}
	}
	if e, err := Assign(atom("2.5"), vec.Of(vec.Int)); err != nil || *e.Value != "3" {
		t.Errorf("2.5 as a bigint: %v, %v", e, err)
	}
	_, err := Assign(atom("$s0"), vec.Of(vec.Int))
	checkRefusal(t, "text as a bigint", err, "add a cast")
}

func TestFormat(t *testing.T) {
	e := And(nil, mustParse(t, `(and (or (is_null $i0) (in $i0 1 2)) (like $s1 'a%'))`), mustParse(t, `(> (* (+ $i0 1) 0.5) (+ 1 1))`))
	if got, want := e.Format([]string{"n", "s"}), `(n IS NULL OR n IN (1, 2)) AND s LIKE 'a%' AND ((n + 1)::numeric * 0.5) > 2`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if terms := Conjuncts(e); len(terms) != 3 || terms[0].CanFail() || terms[1].CanFail() || And() != nil {
		t.Errorf("the terms are %v", terms)
	}
}

func TestLimits(t *testing.T) {
	grow := func(with func(e *Expr) *Expr) (err error) {
		e := atom("$i0")
		for step := 0; step <= MaxDepth && err == nil; step++ {
			e, err = Call("+", e, with(e))
		}
		return err
	}
	checkRefusal(t, "shared", grow(func(e *Expr) *Expr { return e }), "parts")
	checkRefusal(t, "chain", grow(func(*Expr) *Expr { return atom("1") }), "nested")
}

func TestLargeExpressionsRunInParts(t *testing.T) {
	e := mustParse(t, "(case "+strings.Repeat("(< $i0 0) 'never' ", 600)+"(|| (nullif $i0 0) '.'))")
	b, p := hotBatch(), mustCompile(t, e)
	want := outcome(mustCompile(t, e.Args[len(e.Args)-1]).Run(b))
	if got := outcome(p.Run(b)); got != want || p.root.out.Len() >= b.Len {
		t.Errorf("%d rows at a time give %.80s, want %.80s", p.root.out.Len(), got, want)
	}
}

func TestGoFunctions(t *testing.T) {
	half := Func{Args: on(vec.Float), Result: vec.Float, Call: func(out *vec.Vector, args []*vec.Vector, i int) error {
		if args[0].Floats[i] < 0 {
			panic("negative")
		}
		out.Floats[i] = args[0].Floats[i] / 2
		return nil
	}}
	funcs := Funcs{"half": half}
	made, err := parse(funcs, `(half (nullif $i0 -1))`)
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := json.Marshal(made)
	var e *Expr
	if err := json.Unmarshal(stored, &e); err != nil || !e.Equal(made) || e.Size() != made.Size() {
		t.Fatalf("%s is not read back: %v", stored, err)
	}
	p, err := Compile(e, funcs)
	if err != nil {
		t.Fatal(err)
	}
	b, _ := batchOf([]*Expr{atom("3")}, []*Expr{atom("-1")})
	if got := outcome(p.Run(b)); got != "1.5 NULL" {
		t.Errorf("got %s", got)
	}
	b.Columns[0].Ints[0] = -2
	_, err = p.Run(b)
	checkRefusal(t, "a panic", err, "half panicked: negative")
	_, err = Compile(e, nil)
	checkRefusal(t, "missing", err, "half(double precision) is missing")
	half.Result = vec.Int
	_, err = Compile(e, Funcs{"half": half})
	checkRefusal(t, "changed", err, "when this plan was made")
	_, err = Compile(apply("lower", vec.Of(vec.Int), atom("$s0")), nil)
	checkRefusal(t, "unknown", err, "no function lower(text)")
	if names := funcs.Names(); !slices.Contains(names, "half") || !slices.Contains(names, "pow") || slices.Contains(names, "neg") {
		t.Errorf("the names are %v", names)
	}
}

var hotExpressions = []string{
	`(* $i0 0.908)`,
	`(> (* $i0 0.908) 1000000)`,
	`(= (% $i0 123) 0)`,
	`(and (>= (extract 'hour' $t1) 8) (<= (extract 'hour' $t1) 18))`,
	`(to_char $t1 'YYYY-MM-DD')`,
	`(to_char $t1 'HH24:MI')`,
	`(split_part $s2 '/' 4)`,
	`(|| $s2 $i0)`,
	`(in (lower $s2) 'apple' 'google' 'facebook' 'baidu')`,
	`(char_length (replace $s2 'c' ''))`,
	`(regexp_extract $s2 '[?&]channel_id=([^&]+)' 1)`,
}

func hotBatch() *vec.Batch {
	b := vec.NewBatch([]vec.Type{vec.Of(vec.Int), vec.Of(vec.Timestamp), vec.Of(vec.Text)})
	b.Resize(vec.BatchRows)
	for i := range b.Len {
		b.Columns[0].Ints[i], b.Columns[1].Ints[i] = int64(i)*7919, 1_700_000_000*second+int64(i)*millisecond
		b.Columns[2].Texts[i] = fmt.Sprintf("https://example.com/abc/de_f/ghi/item.htm?query=1&channel_id=%d", i*104729)
	}
	return b
}

func TestHotExpressionsDoNotAllocate(t *testing.T) {
	b := hotBatch()
	for _, source := range hotExpressions {
		p := mustCompile(t, mustParse(t, source))
		if allocations := testing.AllocsPerRun(5, func() { _, _ = p.Run(b) }); allocations > 0 {
			t.Errorf("%s: %v allocations a batch", source, allocations)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	batch := hotBatch()
	for _, source := range hotExpressions {
		b.Run(source, func(b *testing.B) {
			p := mustCompile(b, mustParse(b, source))
			for b.Loop() {
				if _, err := p.Run(batch); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Len), "ns/row")
		})
	}
}

func TestTextsOfABatchAreBounded(t *testing.T) {
	full := make([]byte, maxArena+1) // never touched, so never resident
	n := &node{arena: full[:maxArena], out: &vec.Vector{Texts: []string{""}}}
	checkRefusal(t, "one byte more", n.setText(0, full), "batch of rows")
	n.arena = nil
	checkRefusal(t, "one long text", n.setText(0, full[:MaxText+1]), "over 16 MiB")
}

func TestOddPatternsAndFormatsDoNotPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pieces := strings.Fields(`\ " % _ [ ] ^ ( ) (? [: :] * {2} x u é FM YYYY Y MM US FF1 TZH TZM Mon th 9 0 , . - 2024 1234567 ` + "\xff \x00")
	odd := func() *Expr {
		var s string
		for range random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		return Const(s, vec.Of(vec.Text))
	}
	for range 2000 {
		a, b := odd(), odd()
		for name, args := range map[string][]*Expr{
			"regexp_replace": {a, b, a, atom("'g'")}, "ilike": {a, b}, "to_timestamp": {a, Const("YYYY"+*b.Value, b.Type)},
			"to_char": {mustParse(t, []string{"-0.5", "(:t '2024-01-01')"}[random.IntN(2)]), b},
		} {
			if _, err := Call(name, args...); err != nil {
				checkRefusal(t, name, err, "; ")
			}
		}
	}
}
