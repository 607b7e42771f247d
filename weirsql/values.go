package weirsql

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

func constants(args []driver.NamedValue) ([]*expr.Expr, error) {
	params := make([]*expr.Expr, len(args))
	for i, arg := range args {
		var err error
		if params[i], err = constant(arg.Value); err != nil {
			return nil, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
	}
	return params, nil
}

func constant(value driver.Value) (*expr.Expr, error) {
	switch x := value.(type) {
	case nil:
		return expr.Null(vec.Of(vec.Unknown)), nil
	case int64:
		return intAccess.constant(x)
	case float64:
		return floatAccess.constant(x)
	case bool:
		return boolAccess.constant(x)
	case time.Time:
		return timeAccess.constant(x)
	case time.Duration:
		v := &vec.Vector{Type: vec.Of(vec.Interval), Spans: []vec.Span{{Micros: x.Microseconds()}}}
		return expr.Const(string(vec.AppendText(nil, v, 0)), v.Type), nil
	case string:
		c, err := textAccess.constant(x)
		if err != nil {
			return nil, err
		}
		return expr.Const(*c.Value, vec.Of(vec.Unknown)), nil
	case []byte:
		if x == nil {
			return constant(nil)
		}
		return constant(string(x))
	}
	return nil, fault.New(fault.ErrInvalid, "a %T is no value of SQL; pass it as a string", value)
}

func (a access[T]) constant(x T) (*expr.Expr, error) {
	v := &vec.Vector{Type: vec.Of(a.kind)}
	v.Resize(1)
	if err := a.set(v, 0, x); err != nil {
		return nil, err
	}
	return expr.Const(string(vec.AppendText(nil, v, 0)), v.Type), nil
}

// valueAt returns a value that shares no memory with the vector.
func valueAt(v *vec.Vector, i int) driver.Value {
	const secondsPerDay = 24 * 60 * 60
	if v.IsNull(i) {
		return nil
	}
	switch v.Type.Kind {
	case vec.Int:
		return intAccess.get(v, i)
	case vec.Float:
		return floatAccess.get(v, i)
	case vec.Bool:
		return boolAccess.get(v, i)
	case vec.Timestamp:
		return timeAccess.get(v, i)
	case vec.Date:
		return time.Unix(v.Ints[i]*secondsPerDay, 0).UTC()
	case vec.Numeric, vec.Interval:
		return string(vec.AppendText(nil, v, i))
	}
	return textAccess.get(v, i)
}

// goType returns the type of what valueAt gives for a kind.
func goType(k vec.Kind) reflect.Type {
	switch k {
	case vec.Int:
		return reflect.TypeFor[int64]()
	case vec.Float:
		return reflect.TypeFor[float64]()
	case vec.Bool:
		return reflect.TypeFor[bool]()
	case vec.Timestamp, vec.Date:
		return reflect.TypeFor[time.Time]()
	}
	return reflect.TypeFor[string]()
}
